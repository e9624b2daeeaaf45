"""Times SpeechBrain's small Conformer and its joint beam search, on the CPU."""

import torch
from search_workload import BANDS, CLASSES, WORKLOADS, make_parser, report_search_time
from speechbrain.decoders import S2STransformerBeamSearcher
from speechbrain.decoders.scorer import CTCScorer, ScorerBuilder
from speechbrain.lobes.models.convolution import ConvolutionFrontEnd
from speechbrain.lobes.models.transformer.TransformerASR import TransformerASR
from speechbrain.nnet.linear import Linear

WORKLOAD = WORKLOADS["conformer_small"]
WIDTH, BLANK, START, END = 144, 0, 1, 2


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    options = parser.parse_args()

    torch.manual_seed(0)
    front_end = ConvolutionFrontEnd(
        (1, WORKLOAD.frames, BANDS),
        num_blocks=2,
        num_layers_per_block=1,
        out_channels=(64, 32),
        kernel_sizes=(3, 3),
        strides=(2, 2),
        residuals=(False, False),
    )
    body = TransformerASR(
        CLASSES,
        input_size=640,
        d_model=WIDTH,
        nhead=4,
        num_encoder_layers=12,
        num_decoder_layers=4,
        d_ffn=1024,
        activation=torch.nn.GELU,
        encoder_module="conformer",
        attention_type="RelPosMHAXL",
        normalize_before=True,
        causal=False,
    )
    classifier, ctc = (Linear(CLASSES, input_size=WIDTH) for _ in range(2))
    model = torch.nn.ModuleList([front_end, body, classifier, ctc]).eval()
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
