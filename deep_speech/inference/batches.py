"""Running the parts of any number of recordings in batches, with a bounded amount of audio in memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from deep_speech.audio.pauses import LONGEST_PART_SECONDS, Part, stream_parts
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Batching, ModelConfig
from deep_speech.pipeline.plan import BatchPlan

DEFAULT_BATCH_SIZE = 32
# A search's caches and CTC scores grow with audio times beam, so wider beams than this get smaller batches.
FULL_BATCH_BEAM = 10
# Audio is held this far ahead, so that it can be sorted into batches with little padding.
WINDOW_SECONDS = 900


class HasSamples(Protocol):
    @property
    def samples(self) -> np.ndarray: ...


def parts_for(model: ModelConfig, blocks: Iterable[np.ndarray], sample_rate: int) -> Iterator[Part]:
    """A model that knows only its own corpus may never have heard one sentence follow another."""
    return stream_parts(blocks, sample_rate, model.longest_seconds, by_phrase=not model.bases)


def longest_part_seconds(model: ModelConfig) -> float:
    return min(model.longest_seconds or np.inf, LONGEST_PART_SECONDS)


def batching_for(model: ModelConfig, beam_size: int, batch_size: int | None) -> Batching:
    share = min(1, FULL_BATCH_BEAM / beam_size)
    size = batch_size or max(1, int(share * DEFAULT_BATCH_SIZE))
    return Batching(size=size, seconds=share * model.decoding_seconds)


def run_in_batches[Item: HasSamples, Result](
    recordings: Iterable[Iterable[Item]],
    run: Callable[[list[Item]], list[Result]],
    batching: Batching,
    sample_rate: int,
    on_batch: Callable[[float], None],
) -> Iterator[list[Result] | InputError]:
    """For each recording the results of its parts, in order, or the error that reading it ended with."""
    window: list[tuple[Item, list[Result]]] = []  # each part, and where its result goes
    finished: list[list[Result] | InputError] = []

    def flush() -> Iterator[list[Result] | InputError]:
        durations = np.array([len(part.samples) for part, _ in window]) / sample_rate
        results: dict[int, Result] = {}
        for rows in BatchPlan(durations, batching, seed=0).batches(epoch=0) if window else ():
            results.update(zip(rows, run([window[row][0] for row in rows]), strict=True))
            on_batch(durations[rows].sum())
        for row, (_, destination) in enumerate(window):
            destination.append(results[row])
        window.clear()
        yield from finished
        finished.clear()

    held = 0
    for recording in recordings:
        own: list[Result] = []
        outcome: list[Result] | InputError = own
        for part in _or_error(recording):
            if isinstance(part, InputError):
                outcome = part
                break
            if held >= WINDOW_SECONDS * sample_rate:
                yield from flush()
                held = 0
            window.append((part, own))
            held += len(part.samples)
        finished.append(outcome)
    yield from flush()


def checked[Result](outcome: Result | InputError) -> Result:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _or_error[Item: HasSamples](parts: Iterable[Item]) -> Iterator[Item | InputError]:
    try:
        yield from parts
    except InputError as error:
        yield error
