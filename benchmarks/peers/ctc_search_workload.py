"""What the peers of the CTC search share: the flags, the stored log-probabilities and the timing."""

import argparse
import json
import time
from collections.abc import Callable

import numpy as np

# Decodes utterances [frames, classes], and gives their texts.
Decode = Callable[[list[np.ndarray]], list[str]]


def report_search_time(load: Callable[[list[str], argparse.Namespace], Decode], description: str) -> None:
    """`load` takes the symbols and the flags, and is not timed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--log_probabilities", required=True, help="an .npz of `symbols` and numbered rows")
    parser.add_argument("--lm", required=True, help="an ARPA file in lower case")
    parser.add_argument("--beam", type=int, default=32)
    parser.add_argument("--lm_weight", type=float, default=0.3)
    parser.add_argument("--word_bonus", type=float, default=0.5)
    options = parser.parse_args()
    with np.load(options.log_probabilities) as stored:
        symbols = stored["symbols"].tolist()
        # The blank, which is last, and no other mark.
        kept = [label for label, symbol in enumerate(symbols) if symbol] + [-1]
        utterances = [np.ascontiguousarray(stored[str(row)][:, kept]) for row in range(len(stored) - 1)]
    decode = load([symbols[label] for label in kept], options)
    started = time.perf_counter()
    texts = decode(utterances)
    print(json.dumps({"seconds": time.perf_counter() - started, "texts": texts}))
