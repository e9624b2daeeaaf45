"""Whether the loader delivers audio faster than the step uses it. Each is timed without the other."""

import itertools
import os
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from deep_speech.core.model import Batch
from deep_speech.core.recipe import Batching
from deep_speech.pipeline.dataset import PIECES_AHEAD, TrainingData
from deep_speech.pipeline.statistics import measure_statistics
from deep_speech.selftest.findings import Finding
from deep_speech.selftest.sample import Sample
from deep_speech.training.devices import Devices
from deep_speech.training.step import TrainingStep
from deep_speech.training.workers import Workers

KEPT_ROUNDS, PASSES = 16, 3
STATISTICS_ROWS = 32
RATE = 1e-4  # low enough for a model without its warm-up


class Round(NamedTuple):
    pieces: list[Batch]  # one for each replica of this worker
    step: int
    audio_seconds: float  # over all workers
    mean_tokens: float


class Loader:
    def __init__(self, sample: Sample, devices: Devices) -> None:
        self._sample, self._devices = sample, devices
        self._statistics = measure_statistics(sample.corpus.train.head(STATISTICS_ROWS), sample.recipe)

    def short_pieces(self) -> list[Batch]:
        """Two of the shortest utterances for each replica of every worker."""
        count, sample = self._devices.replicas, self._sample
        shortest = sample.corpus.train.nsmallest(2 * count, "duration").reset_index(drop=True)
        sample = replace(
            sample,
            recipe=replace(sample.recipe, batching=Batching(size=2)),
            corpus=replace(sample.corpus, train=shortest),
        )
        with closing(_rounds(self._data(sample, replicas=1))) as rounds:
            return [each.pieces[0] for each in itertools.islice(rounds, count)]

    def timed(self, seconds: float) -> tuple[float, list[Round]]:
        """Audio seconds a second over one pass, or as much of it as the time allows, and the first rounds."""
        sample, devices = self._sample, self._devices
        # Any other order begins with the shortest or the longest.
        batching = replace(sample.recipe.batching, order="random", sortagrad=False)
        sample = replace(sample, recipe=replace(sample.recipe, batching=batching))
        data = self._data(sample, devices.replicas, devices.own_replicas)
        _drop_from_page_cache(sample.corpus.train["path"].unique())
        with closing(_rounds(data)) as rounds:
            kept = list(itertools.islice(rounds, PIECES_AHEAD))  # these load together, with the start-up
            began, audio = time.monotonic(), 0.0
            for count, each in enumerate(rounds, start=1):
                audio, elapsed = audio + each.audio_seconds, time.monotonic() - began
                kept += [each] * (len(kept) < KEPT_ROUNDS)
                is_over = elapsed > seconds or each.step + 1 >= data.plan.steps_per_epoch
                if is_over and count >= 2 * PIECES_AHEAD:
                    break
        return audio / elapsed, kept[: min(devices.workers.gather(len(kept)))]

    def _data(self, sample: Sample, replicas: int, own: range | None = None) -> TrainingData:
        corpus = sample.corpus
        return TrainingData(
            corpus.train,
            corpus.tokenizer,
            sample.recipe,
            replicas,
            self._devices.piece_bytes,
            self._statistics,
            sample.noise,
            corpus.cache,
            own,
        )


def time_step(step: TrainingStep, rounds: list[Round], seconds: float, workers: Workers) -> float:
    """Audio seconds a second in the best of a few passes, since kernels are tuned at a shape's first use."""
    deadline, rates = time.monotonic() + seconds, []

    def in_time() -> Iterator[Round]:
        for each in rounds:
            used.append(each.audio_seconds)
            yield each
            if workers.from_chief(lambda: time.monotonic() > deadline):
                return

    for _ in range(PASSES):
        began = time.monotonic()
        used: list[float] = []
        for (number, tokens), group in itertools.groupby(in_time(), lambda it: (it.step, it.mean_tokens)):
            step((each.pieces for each in group), number, RATE, mean_tokens=tokens)
        rates.append(sum(used) / (time.monotonic() - began))
        if workers.from_chief(lambda: time.monotonic() > deadline):
            break
    return max(rates)


def check_loader(loading: float, stepping: float, sample: Sample) -> Finding:
    figures = {"loader_audio_seconds_per_second": loading, "step_audio_seconds_per_second": stepping}
    detail = f"The loader delivers {loading:,.1f} s of audio a second, and the step uses {stepping:,.1f} s."
    if sample.corpus.cache is not None and not sample.recipe.data.feature_cache:
        why = "This loader runs the frozen encoder on the training devices, so they do not stand idle."
        return Finding("not applicable", f"{detail} {why}", figures)
    if loading >= stepping:
        return Finding("passed", detail, figures)
    mend = (
        "Put the data on a local disk, give the job more cores, or store the audio as WAV or FLAC at "
        f"{sample.recipe.features.sample_rate} Hz, one utterance to a file."
    )
    return Finding(
        "failed", f"{detail} The devices would wait {1 - loading / stepping:.0%} of the time. {mend}", figures
    )


def _rounds(data: TrainingData) -> Generator[Round]:
    with closing(data.steps(0)) as steps:
        for number, step in enumerate(steps):
            for pieces in step.rounds():
                yield Round(pieces, number, step.audio_seconds / step.round_count, step.mean_tokens)


def _drop_from_page_cache(paths: Iterable[str]) -> None:
    """Checking the sample has put it there, where a large corpus will not fit."""
    for path in paths:
        with suppress(OSError, AttributeError), open(path, "rb") as file:  # macOS has no such call
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
