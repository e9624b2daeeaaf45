"""Times ESPnet's GigaSpeech E-Branchformer and its batched beam search, on the CPU."""

import torch
from espnet.nets.batch_beam_search import BatchBeamSearch
from espnet.nets.scorers.ctc import CTCPrefixScorer
from espnet2.asr.ctc import CTC
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.asr.encoder.e_branchformer_encoder import EBranchformerEncoder
from search_workload import BANDS, CLASSES, STEPS, WORKLOADS, make_parser, report_search_time

WORKLOAD = WORKLOADS["gigaspeech_e_branchformer"]
WIDTH, END = 512, CLASSES - 1


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()

    torch.manual_seed(0)
    encoder = EBranchformerEncoder(
        BANDS,
        WIDTH,
        attention_heads=8,
        num_blocks=17,
        linear_units=1024,
        cgmlp_linear_units=3072,
        merge_conv_kernel=31,
        use_ffn=True,
        macaron_ffn=True,
    )
    decoder, ctc = TransformerDecoder(CLASSES, WIDTH, attention_heads=8), CTC(CLASSES, WIDTH)
    # ESPnet's inference casts the whole model, which spares it autocast's conversions.
    dtype = getattr(torch, options.precision)
    model = torch.nn.ModuleList([encoder, decoder, ctc]).to(dtype).eval()
    searcher = BatchBeamSearch(
        scorers={"decoder": decoder, "ctc": CTCPrefixScorer(ctc, END)},
        weights={"decoder": 1 - WORKLOAD.ctc_weight, "ctc": WORKLOAD.ctc_weight},
        beam_size=WORKLOAD.beam_size,
        vocab_size=CLASSES,
        sos=END,
        eos=END,
        pre_beam_score_key="full",
    )
    features, lengths = torch.from_numpy(WORKLOAD.features()).to(dtype), torch.tensor([WORKLOAD.frames])

    @torch.inference_mode()
    def search() -> int:
        memory = encoder(features, lengths)[0][0]
        # Negative ratios are numbers of steps. The last step adds an end to whatever it chose.
        best = searcher(memory, maxlenratio=-STEPS, minlenratio=1 - STEPS)[0]
        return len(best.yseq[1:-1])

    report_search_time(search, options.runs, WORKLOAD, sum(weight.numel() for weight in model.parameters()))


if __name__ == "__main__":
    main()
