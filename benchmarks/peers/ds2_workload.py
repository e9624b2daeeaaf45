"""What the DeepSpeech2 step peers share: the network's sizes, the random batch and the timing."""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable

import numpy as np

PARAMETERS = 62_723_133
BINS, CLASSES, FILTERS, UNITS, LAYERS = 161, 29, 32, 800, 5
CONVOLUTIONS = [((41, 11), (2, 2), (20, 5)), ((21, 11), (2, 1), (10, 5))]  # kernel, stride, padding
CONVOLVED_WIDTH = 81 * FILTERS
NORM_MOMENTUM, NORM_EPSILON = 0.997, 1e-5
LEARNING_RATE = 5e-4
LABELS_PER_SECOND = 12


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--batch", type=int, default=8, help="utterances in the batch")
    parser.add_argument("--seconds", type=int, default=6, help="length of each utterance")
    parser.add_argument("--steps", type=int, default=5, help="timed steps, after one to warm up")
    return parser


def random_batch(batch: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    """Features [batch, frames, bins], and labels [batch, labels] that leave out the blank."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((batch, 100 * seconds - 1, BINS), dtype=np.float32)
    return features, rng.integers(CLASSES - 1, size=(batch, LABELS_PER_SECOND * seconds))


def report_step_time(
    train_step: Callable[[], float], steps: int, parameters: int, expected: int = PARAMETERS
) -> None:
    """Times a step that returns its loss, and prints one line of JSON."""
    assert parameters == expected, f"{parameters:,} trainable parameters is not the reference network"
    seconds = []
    for _ in range(1 + steps):
        started = time.perf_counter()
        loss = train_step()
        seconds.append(time.perf_counter() - started)
        assert math.isfinite(loss), "the loss is not finite, so the timing means nothing"
    timings = {"step_seconds": statistics.median(seconds[1:]), "first_step_seconds": seconds[0]}
    print(json.dumps(timings | {"parameters": parameters}))
