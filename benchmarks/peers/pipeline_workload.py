"""What the input pipelines share: 80 log-mel bands of FLAC files, in batches of like length; the timing."""

import argparse
import csv
import json
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import soundfile

BANDS, BATCH_SIZE, FRAMES_PER_SECOND = 80, 16, 100
# PyTorch's loaders are fastest with a process for each core, or with none on a single core.
WORKERS = cores if (cores := len(os.sched_getaffinity(0))) > 1 else 0
multiprocessing.set_start_method("fork", force=True)  # their datasets hold functions that do not pickle


class Utterance(NamedTuple):
    seconds: float
    path: str
    text: str


def read_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--passes", type=int, default=5, help="timed, after one to warm up")
    return parser.parse_args()


def read_utterances(manifest: Path) -> list[Utterance]:
    """From the shortest to the longest."""
    with manifest.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    paths = [str(manifest.parent / row["wav_filename"]) for row in rows]
    seconds = [soundfile.info(path).duration for path in paths]
    return sorted(map(Utterance, seconds, paths, (row["transcript"] for row in rows), strict=True))


def planned_batches(utterances: int, options: argparse.Namespace) -> list[range]:
    """Of all passes as one stream, so that a loader never drains between them."""
    batches = [range(utterances)[first : first + BATCH_SIZE] for first in range(0, utterances, BATCH_SIZE)]
    return batches * (2 + options.passes)


def report_pipeline_time(next_frames: Callable[[], int], options: argparse.Namespace) -> None:
    """Times passes over the manifest. `next_frames` takes a batch, and counts its frames less padding."""
    utterances = read_utterances(options.manifest)
    audio_seconds, seconds, cpu_seconds = sum(utterance.seconds for utterance in utterances), [], []
    for _ in range(1 + options.passes):
        started, cpu_started = time.perf_counter(), time.process_time()
        frames = sum(next_frames() for _ in range(0, len(utterances), BATCH_SIZE))
        seconds.append(time.perf_counter() - started)
        cpu_seconds.append(time.process_time() - cpu_started)
        assert abs(frames / FRAMES_PER_SECOND / audio_seconds - 1) < 0.01, "a pass must hold all the audio"
    timings = {"seconds": statistics.median(seconds[1:]), "cpu_seconds": statistics.median(cpu_seconds[1:])}
    print(json.dumps(timings | {"audio_seconds": audio_seconds}))
