"""Cutting long audio into parts that a model trained on utterances can take."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deep_speech.audio.activity import LEVEL_SECONDS, sounding

LONGEST_WHOLE_SECONDS = 40
LONGEST_PART_SECONDS = 30
PAUSE_SECONDS = 0.3
LEAST_SOUND_SECONDS = 0.6  # in a phrase, so that a breath is not one


class Part(NamedTuple):
    first: int  # its first sample in the recording
    samples: np.ndarray

    def span(self, sample_rate: int) -> tuple[float, float]:
        return round(self.first / sample_rate, 3), round((self.first + len(self.samples)) / sample_rate, 3)


def stream_parts(
    blocks: Iterable[np.ndarray],
    sample_rate: int,
    longest_seconds: float | None = None,
    by_phrase: bool = False,
) -> Iterator[Part]:
    """At least one part, and every sample once. `longest_seconds` is the most that the model takes.

    Each cut is made in the middle of the quietest stretch in the second half of the longest part.
    `by_phrase` cuts a recording that is too long to stay whole at all its clear pauses too.
    The cuts do not depend on how the recording is divided into blocks.
    """
    whole = round(min(longest_seconds or np.inf, LONGEST_WHOLE_SECONDS) * sample_rate)
    longest = min(whole, LONGEST_PART_SECONDS * sample_rate)
    shortest_rest = longest // 6  # in a scrap of breath at the end, a decoder would hear words
    pause = max(min(round(PAUSE_SECONDS * sample_rate), longest // 8), 1)
    blocks, first, held = iter(blocks), 0, np.zeros(0, np.float32)
    while True:
        held = filled(held, blocks, whole + shortest_rest)
        if len(held) <= whole:
            yield from (
                _phrases(Part(first, held), sample_rate) if by_phrase and first else [Part(first, held)]
            )
            return
        earliest, latest = longest // 2, min(longest, len(held) - shortest_rest)
        cut = earliest + _quietest(held[earliest:latest], pause)
        part = Part(first, held[:cut].copy())  # a view would keep the whole block alive
        yield from _phrases(part, sample_rate) if by_phrase else [part]
        first, held = first + cut, held[cut:]


def filled(held: np.ndarray, blocks: Iterator[np.ndarray], count: int) -> np.ndarray:
    """`held`, and after it as many blocks as bring it to `count` samples, or all that are left."""
    pieces, size = [held] if len(held) else [], len(held)
    while size < count and (block := next(blocks, None)) is not None:
        pieces.append(block)
        size += len(block)
    return pieces[0] if len(pieces) == 1 else np.concatenate([held[:0], *pieces])


def cut_at_pauses(
    samples: np.ndarray, sample_rate: int, longest_seconds: float | None = None
) -> list[np.ndarray]:
    """The samples of `stream_parts`, for a recording that is in memory."""
    return [part.samples for part in stream_parts([samples], sample_rate, longest_seconds)]


def halves(part: Part, sample_rate: int) -> list[Part]:
    """Cut at the quietest stretch of the middle half."""
    first, samples = part
    quarter = len(samples) // 4
    cut = quarter + _quietest(samples[quarter:-quarter], round(PAUSE_SECONDS * sample_rate))
    return [Part(first, samples[:cut]), Part(first + cut, samples[cut:])]


def _quietest(samples: np.ndarray, size: int) -> int:
    """The middle of the quietest stretch of that many samples."""
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    return int(np.argmin(energy[size:] - energy[:-size])) + size // 2


def _phrases(part: Part, sample_rate: int) -> list[Part]:
    heard = np.flatnonzero(sounding(part.samples, sample_rate))
    hop, least = round(LEVEL_SECONDS * sample_rate), LEAST_SOUND_SECONDS / LEVEL_SECONDS
    cuts, passed = [0], 0
    for after in np.flatnonzero(np.diff(heard) > PAUSE_SECONDS / LEVEL_SECONDS) + 1:
        if min(after - passed, len(heard) - after) >= least:
            cuts.append(int(heard[after - 1] + 1 + heard[after]) * hop // 2)
            passed = int(after)
    return [Part(part.first + a, part.samples[a:b]) for a, b in pairwise([*cuts, len(part.samples)])]
