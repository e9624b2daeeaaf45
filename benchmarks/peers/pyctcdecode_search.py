"""Times pyctcdecode's beam search with KenLM."""

import argparse

from ctc_search_workload import Decode, report_search_time
from pyctcdecode import build_ctcdecoder


def load(symbols: list[str], options: argparse.Namespace) -> Decode:
    letters = [symbol.lower() for symbol in symbols]
    decoder = build_ctcdecoder(letters, options.lm, alpha=options.lm_weight, beta=options.word_bonus)
    return lambda utterances: [decoder.decode(frames, beam_width=options.beam) for frames in utterances]


if __name__ == "__main__":
    report_search_time(load, __doc__)
