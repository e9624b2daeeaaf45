"""CTC prefix beam search: the labellings whose alignments together are the most probable.

Each prefix carries the probability of its alignments that end in a blank, and of those that end in
its last label. With y the frame's probabilities, and `last` the prefix's last label:

    stays as it is:   ends_blank' = (ends_blank + ends_label) * y[blank]
                      ends_label' = ends_label * y[last]
    grows by c:       ends_label' = (ends_blank + ends_label) * y[c], or ends_blank * y[c] if c == last

What the word scorer adds for c is one more factor of that growth. Probabilities are rescaled at every frame,
which is cheaper than adding logarithms. A trained model leaves a handful of candidates in a frame, and for so
few, plain Python is quicker than arrays.
"""

import gc
import math
from bisect import insort
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter

import numpy as np

from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import Search
from deep_speech.words.scorer import NOTHING_SPELT, Spelt, WordScorer

# Words reorder the candidates, so a search with them tries this many times as many.
WORD_SLACK = 2
MIN_SHORTLIST = 32
MAX_GAIN = 200.0  # in either direction, so that no weight can overflow a probability


class _Prefix:
    """A node of a tree, so that a step's cost is free of the prefix's length."""

    __slots__ = ("factor", "label", "parent", "spelt")

    def __init__(self, parent: _Prefix | None, label: int, spelt: Spelt, factor: float) -> None:
        self.parent, self.label, self.spelt, self.factor = parent, label, spelt, factor

    def labels(self) -> list[int]:
        prefix, labels = self, []
        while prefix.parent:
            labels.append(prefix.label)
            prefix = prefix.parent
        return labels[::-1]


# By prefix, the best first: its total, and the parts of that which end in a blank and in a label.
_Beam = dict[_Prefix, tuple[float, float, float]]
# The same for a prefix. With a label, it stands for that child, whose factor is at most 1 but not yet known.
_Candidate = tuple[float, float, float, _Prefix, int | None]
_total = itemgetter(0)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The tree has no cycles, but its many nodes would have Python search the whole program for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def prefix_beam_search(
    log_probs: np.ndarray, blank: int, search: Search, words: WordScorer | None = None
) -> list[Hypothesis]:
    """The best hypotheses for one utterance's `log_probs` [frames, classes], the best first."""
    tree = _Tree(search, words)
    peaks = log_probs.max(axis=1, keepdims=True)
    beam = {_Prefix(None, blank, NOTHING_SPELT, 1.0): (1.0, 1.0, 0.0)}
    scale = float(np.nansum(peaks, dtype=np.float64))
    for labels, blank_prob, follows_silence in _spoken_frames(log_probs - peaks, blank, search, tree.budget):
        beam, best = tree.survivors(tree.candidates(beam, labels, blank_prob, follows_silence))
        scale += math.log(best)
    scores = {
        prefix: scale + math.log(total) + (words.finish(prefix.spelt) if words else 0)
        for prefix, (total, _, _) in beam.items()
    }
    ranked = sorted(scores.items(), key=itemgetter(1), reverse=True)
    return [Hypothesis(prefix.labels(), score) for prefix, score in ranked]


def _spoken_frames(
    log_probs: np.ndarray, blank: int, search: Search, budget: int
) -> Iterator[tuple[dict[int, float], float, bool]]:
    """The frames in which any label comes within the margin of the best class, which scores 0.

    For each: those labels' probabilities, the best first; the blank's; and whether frames were skipped.
    A frame of NaN, from a model that has diverged, has no such label.
    """
    near = log_probs > -search.beam_margin
    # Of a run of frames that leave no doubt about their class, the first says all.
    sure = np.where(near.sum(axis=1) == 1, near.argmax(axis=1), -1)
    is_news = (sure < 0) | (np.diff(sure, prepend=-1) != 0)
    log_probs, near = log_probs[is_news], near[is_news]
    near[:, blank] = False
    longest = max(budget + 1, MIN_SHORTLIST)
    for frame in np.flatnonzero(near.sum(axis=1) > longest):
        near[
            frame, np.argpartition(np.where(near[frame], log_probs[frame], -np.inf), -longest)[:-longest]
        ] = False
    frames, columns = np.nonzero(near)
    order = np.lexsort((-log_probs[near], frames))
    labels, probs = columns[order].tolist(), np.exp(log_probs[near][order], dtype=np.float64).tolist()
    spoken, counts = np.unique(frames, return_counts=True)
    blank_probs = np.exp(log_probs[spoken, blank], dtype=np.float64).tolist()
    first, skipped = 0, (np.diff(spoken, prepend=-1) > 1).tolist()
    for stop, blank_prob, follows_silence in zip(counts.cumsum().tolist(), blank_probs, skipped, strict=True):
        yield dict(zip(labels[first:stop], probs[first:stop], strict=True)), blank_prob, follows_silence
        first = stop


class _Tree:
    def __init__(self, search: Search, words: WordScorer | None) -> None:
        self._floor = math.exp(-search.beam_margin)
        self.budget = search.beam_size * (WORD_SLACK if words else 1)
        self._words, self._size, self._recombine = words, search.beam_size, bool(words and search.recombine)
        # A prefix that left the beam and comes back must be the same node, or its children would not merge.
        self._children: dict[tuple[_Prefix, int], _Prefix] = {}

    def candidates(
        self, beam: _Beam, labels: dict[int, float], blank_prob: float, follows_silence: bool
    ) -> list[_Candidate]:
        """What one frame makes of a beam whose best total is 1."""
        candidates: list[_Candidate] = []
        floor, children, shortlist = self._floor, self._children, list(labels.items())
        # Where the beam has room, nearly every candidate will be reached.
        words = self._words if 2 * len(beam) > self._size else None
        for rank, (prefix, (total, ends_blank, ends_label)) in enumerate(beam.items(), start=1):
            last = prefix.label
            if follows_silence:
                ends_blank, ends_label = total, 0.0
            if last in labels:
                # Where a prefix grows into one that the beam already holds, the two are one candidate.
                if (parent := prefix.parent) and parent in beam:
                    parent_total, parent_ends_blank, _ = beam[parent]
                    needs_blank = parent.label == last and not follows_silence
                    ends_label += prefix.factor * (parent_ends_blank if needs_blank else parent_total)
                ends_label *= labels[last]
            else:
                ends_label = 0.0
            candidates.append((total * blank_prob + ends_label, total * blank_prob, ends_label, prefix, None))
            can_wait = words.never_rewarded(prefix.spelt) if words else ()
            # Past this, better prefixes and better labels make `budget` better candidates.
            for label, prob in shortlist[: self.budget // rank + 1]:
                if total * prob < floor:
                    break
                if grown := prob * (ends_blank if label == last else total):
                    if not (child := children.get((prefix, label))) and label in can_wait:
                        candidates.append((grown, 0.0, grown, prefix, label))  # most are never reached
                    elif child not in beam:
                        candidates.append(_grown(grown, child or self._child(prefix, label)))
        return candidates

    def survivors(self, waiting: list[_Candidate]) -> tuple[_Beam, float]:
        """The next beam, and the best total, by which it is divided."""
        waiting.reverse()  # so that of equals, the first is taken first
        waiting.sort(key=_total)
        beam: _Beam = {}
        best, floor, futures = 0.0, 0.0, set()
        while waiting and len(beam) < self._size:
            total, ends_blank, ends_label, prefix, label = waiting.pop()
            if total <= floor:
                break
            if label is not None:
                insort(waiting, _grown(total, self._child(prefix, label)), key=_total)
                continue
            if not beam:
                best, floor = total, total * self._floor
            if self._recombine:
                # What follows will add the same to both, so a prefix cannot overtake a better one like it.
                if (future := (prefix.spelt, prefix.label, ends_blank > ends_label)) in futures:
                    continue
                futures.add(future)
            beam[prefix] = (total / best, ends_blank / best, ends_label / best)
        return beam, best

    def _child(self, parent: _Prefix, label: int) -> _Prefix:
        spelt, factor = parent.spelt, 1.0
        if self._words:
            spelt, gain = self._words.spell(spelt, self._words.spellings[label])
            factor = math.exp(gain if -MAX_GAIN < gain < MAX_GAIN else math.copysign(MAX_GAIN, gain))
        child = self._children[parent, label] = _Prefix(parent, label, spelt, factor)
        return child


def _grown(before_words: float, child: _Prefix) -> _Candidate:
    total = before_words * child.factor
    return total, 0.0, total, child, None
