"""Which utterances meet in which batch: a pure function of their sizes, the seed and the epoch."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from deep_speech.core.recipe import Batching


class Epoch(NamedTuple):
    """Batch i is `rows[starts[i] : ends[i]]`."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class BatchPlan:
    """Utterances sorted by duration and cut into buckets, each holding some batches of one size."""

    def __init__(
        self, durations: np.ndarray, config: Batching, seed: int, elements: np.ndarray | None = None
    ) -> None:
        """`elements` is what each utterance counts towards `config.elements`, where that is the budget."""
        self._durations, self._config, self._seed = durations, config, seed
        self._ascending = np.argsort(durations, kind="stable")
        if config.elements:
            assert elements is not None
            firsts, sizes = _element_buckets(elements[self._ascending], config.elements, config.size)
        elif config.buckets and config.seconds:
            firsts, sizes = _log_normal_buckets(
                durations[self._ascending], config.buckets, config.seconds, config.size
            )
        else:
            firsts, sizes = _neighbour_buckets(durations[self._ascending], config)
        lasts = np.append(firsts, len(durations))[1:]
        counts = -(-(lasts - firsts) // sizes)  # batches in each bucket
        self._mixed = np.stack([firsts, lasts], axis=1)[counts > 1]
        place_in_bucket = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self._starts = np.repeat(firsts, counts) + place_in_bucket * np.repeat(sizes, counts)
        self._ends = np.append(self._starts, len(durations))[1:]
        self.steps_per_epoch = -(-len(self._starts) // config.joined)

    def batches(self, epoch: int) -> list[np.ndarray]:
        """The row numbers of each batch of an epoch, counted from 0."""
        return [rows for step in self.steps(epoch) for rows in step]

    def steps(self, epoch: int, first: int = 0) -> Iterator[list[np.ndarray]]:
        """The batches that join into each step of an epoch, from its step `first` on."""
        rows, starts, ends = self._arrange(epoch)
        joined = self._config.joined
        for step in range(first * joined, len(starts), joined):
            yield [rows[starts[at] : ends[at]] for at in range(step, min(step + joined, len(starts)))]

    def shapes(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each batch of an epoch, how many utterances it has and the duration of the longest."""
        rows, starts, ends = self._arrange(epoch)
        longest = np.maximum.reduceat(self._durations[rows], self._starts)
        return ends - starts, longest[np.searchsorted(self._starts, starts)]

    def _arrange(self, epoch: int) -> Epoch:
        if self._config.order == "descending":
            return Epoch(self._ascending, self._starts[::-1], self._ends[::-1])
        if self._config.order == "ascending" or (self._config.sortagrad and epoch == 0):
            return Epoch(self._ascending, self._starts, self._ends)
        random = np.random.default_rng([self._seed, epoch])
        rows = self._ascending.copy()
        for first, last in self._mixed.tolist():
            random.shuffle(rows[first:last])
        order = random.permutation(len(self._starts))
        return Epoch(rows, self._starts[order], self._ends[order])


# Each of these takes utterances in ascending order, and gives where each bucket begins and its batch size.


def _neighbour_buckets(durations: np.ndarray, config: Batching) -> tuple[np.ndarray, np.ndarray]:
    """Buckets of `bucket_batches` batches, as large as fit the budget whichever utterances they get."""
    total = len(durations)

    def fits(first: np.ndarray | int, size: np.ndarray | int) -> np.ndarray:
        longest = durations[np.minimum(first + size * config.bucket_batches, total) - 1]
        return (first + size <= total) & (size * longest <= (config.seconds or np.inf))

    firsts, sizes = [np.zeros(0, int)], [np.zeros(0, int)]
    first = 0
    while first < total:  # once for each size, since sizes only fall
        size = max(1, int(np.count_nonzero(fits(first, np.arange(1, min(config.size, total) + 1)))))
        run = np.arange(first, total, size * config.bucket_batches)
        if size > 1:
            run = run[fits(run, size)]
        firsts.append(run)
        sizes.append(np.full(len(run), size))
        first = run[-1] + size * config.bucket_batches
    return np.concatenate(firsts), np.concatenate(sizes)


def _log_normal_buckets(
    durations: np.ndarray, count: int, seconds: float, cap: int
) -> tuple[np.ndarray, np.ndarray]:
    """Upper edges at the quantiles of a log-normal, scaled to end at the budget. Longer rows go alone."""
    quantiles = np.exp([NormalDist().inv_cdf(edge / (count + 1)) for edge in range(1, count + 1)])
    edges = seconds * (quantiles / quantiles[-1])
    sizes = np.minimum((seconds / edges).astype(int), cap)
    return np.append(0, np.searchsorted(durations, edges, side="right")), np.append(sizes, 1)


def _element_buckets(elements: np.ndarray, budget: int, cap: int) -> tuple[np.ndarray, np.ndarray]:
    """One batch each, which ends with the utterance whose elements times the batch size exceed the budget."""
    cap = min(cap, len(elements), budget // max(int(elements.min(initial=budget)), 1) + 1)
    counts = np.arange(1, cap + 1)
    bounds = [0]
    while bounds[-1] < len(elements):
        following = elements[bounds[-1] : bounds[-1] + cap]
        is_last = following * counts[: len(following)] > budget
        is_last[-1] = True
        bounds.append(bounds[-1] + int(is_last.argmax()) + 1)
    return np.array(bounds[:-1], int), np.diff(bounds)
