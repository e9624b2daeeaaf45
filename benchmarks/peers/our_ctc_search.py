"""Times the toolkit's own CTC beam search with an n-gram LM."""

import argparse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from ctc_search_workload import Decode, report_search_time

from deep_speech.core.recipe import Search
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.inference.search_defaults import CTC_WEIGHTS
from deep_speech.words.ngram import NgramModel

BATCH = 10  # as the recogniser's, at the default beam


def load(symbols: list[str], options: argparse.Namespace) -> Decode:
    (lm := NgramModel(Path(options.lm))).load()
    classes = SimpleNamespace(
        size=len(symbols), blank=symbols.index(""), decode=lambda labels: "".join(symbols[n] for n in labels)
    )
    weights = {"lm_weight": options.lm_weight, "word_bonus": options.word_bonus}
    search = Search(beam_size=options.beam, **CTC_WEIGHTS | weights)

    def decode(utterances: list[np.ndarray]) -> list[str]:
        texts = []
        for first in range(0, len(utterances), BATCH):
            batch = utterances[first : first + BATCH]
            lengths = [len(frames) for frames in batch]
            padded = np.stack([np.pad(frames, [(0, max(lengths) - len(frames)), (0, 0)]) for frames in batch])
            found = ctc_hypotheses(padded, lengths, classes, search, lm)
            texts += [classes.decode(best.tokens) for best, *_ in found]
        return texts

    return decode


if __name__ == "__main__":
    report_search_time(load, __doc__)
