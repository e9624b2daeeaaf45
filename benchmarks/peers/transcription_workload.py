"""What the transcription peers share: the flags, the audio and the timing."""

import argparse
import json
import time
from collections.abc import Callable, Sequence

import numpy as np

SAMPLE_RATE = 16000
WARM_UP_UTTERANCES = 2


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", required=True)
    parser.add_argument("--audio", required=True, help="an .npz of utterances, the shortest first")
    parser.add_argument("--batch", type=int, help="utterances in a batch")
    return parser


def in_batches(
    transcribe: Callable[[list[np.ndarray]], Sequence[str]], size: int
) -> Callable[[list[np.ndarray]], list[str]]:
    return lambda clips: [
        text for first in range(0, len(clips), size) for text in transcribe(clips[first : first + size])
    ]


def report_transcription_time(transcribe: Callable[[list[np.ndarray]], list[str]], audio: str) -> None:
    """Times one pass from samples to texts, after a short one to warm up, and prints one line of JSON."""
    clips = list(np.load(audio).values())
    transcribe(clips[:WARM_UP_UTTERANCES])
    started, cpu_started = time.perf_counter(), time.process_time()
    texts = transcribe(clips)
    timings = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
    print(json.dumps(timings | {"texts": texts}))
