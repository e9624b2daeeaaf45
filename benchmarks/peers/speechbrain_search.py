"""Times SpeechBrain's small Conformer and its joint beam search, on the CPU."""

import torch
from search_workload import WORKLOADS, make_parser, report_search_time
from speechbrain.decoders import S2STransformerBeamSearcher
from speechbrain.decoders.scorer import CTCScorer, ScorerBuilder
from speechbrain_conformer import BLANK, END, START, make_conformer

WORKLOAD = WORKLOADS["conformer_small"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    options = parser.parse_args()

    model = make_conformer(WORKLOAD.frames).eval()
    front_end, body, classifier, ctc = model
    searcher = S2STransformerBeamSearcher(
        [body, classifier],
        bos_index=START,
        eos_index=END,
        min_decode_ratio=WORKLOAD.length_ratio,
        max_decode_ratio=WORKLOAD.length_ratio,
        beam_size=WORKLOAD.beam_size,
        using_eos_threshold=False,
        return_topk=True,
        scorer=ScorerBuilder({"ctc": WORKLOAD.ctc_weight}, [CTCScorer(ctc, BLANK, END)]),
    )
    features, whole = torch.from_numpy(WORKLOAD.features()), torch.ones(1)

    @torch.inference_mode()
    def search() -> int:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            tokens, *_ = searcher(body.encode(front_end(features), whole), whole)
        return tokens.shape[2]

    report_search_time(search, options.runs, WORKLOAD, sum(weight.numel() for weight in model.parameters()))


if __name__ == "__main__":
    main()
