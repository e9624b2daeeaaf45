"""What the peers of the CTC search share: the stored log-probabilities and the timing."""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

# Decodes utterances [frames, classes] with a beam, and gives their texts.
Decode = Callable[[list[np.ndarray], int], list[str]]


def report_search_times(load: Callable[[list[str], str, dict], Decode]) -> None:
    """`load` takes the symbols, the ARPA file and the settings. Each beam loads anew, so no cache is warm."""
    settings, cache, lm, beams = sys.argv[1:]
    with np.load(cache) as stored:
        symbols = stored["symbols"].tolist()
        kept = [label for label, symbol in enumerate(symbols) if symbol] + [
            -1
        ]  # the blank, and no other mark
        symbols = [symbols[label] for label in kept]
        utterances = [np.ascontiguousarray(stored[str(row)][:, kept]) for row in range(len(stored) - 1)]
    searches = []
    for beam in json.loads(beams):
        started = time.process_time()
        decode = load(symbols, lm, json.loads(settings))
        loaded = time.process_time()
        searches.append((decode(utterances, beam), time.process_time() - loaded))
    print(json.dumps({"searches": searches, "load_seconds": loaded - started}))
