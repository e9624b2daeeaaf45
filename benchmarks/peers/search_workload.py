"""What the beam search peers share: the sizes, the random features and the timing.

Weights are random, so nothing would end a hypothesis. Every side is held to exactly STEPS steps.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SECONDS, STEPS, BANDS, CLASSES = 12, 40, 80, 5000


class Workload(NamedTuple):
    frames: int
    encoded_frames: int
    parameters: int
    beam_size: int
    ctc_weight: float

    @property
    def length_ratio(self) -> float:
        """The share of the encoder's frames that rounds down to STEPS."""
        return (STEPS + 0.5) / self.encoded_frames

    def features(self) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((1, self.frames, BANDS), dtype=np.float32)


WORKLOADS = {
    "conformer_small": Workload(1201, 301, 13_327_296, beam_size=10, ctc_weight=0.4),
    "gigaspeech_e_branchformer": Workload(751, 187, 148_923_152, beam_size=20, ctc_weight=0.2),
}


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=5, help="timed searches, after one to warm up")
    return parser


def report_search_time(search: Callable[[], int], runs: int, workload: Workload, parameters: int) -> None:
    """Times a search from features to hypotheses that returns its number of steps, and prints JSON."""
    assert parameters == workload.parameters, f"{parameters:,} parameters is not the reference network"
    seconds = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        steps = search()
        seconds.append(time.perf_counter() - started)
        assert steps == STEPS, f"the search took {steps} steps, not {STEPS}"
    print(json.dumps({"search_seconds": statistics.median(seconds[1:]), "first_search_seconds": seconds[0]}))
