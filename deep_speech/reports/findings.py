"""What went wrong in a set of scored utterances. Every list is bounded, however large the set."""

import heapq
import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from deep_speech.scoring.alignment import CORRECT, DELETION, INSERTION, SUBSTITUTION
from deep_speech.scoring.intervals import Interval, rate_interval, wilson_interval
from deep_speech.scoring.origins import Groups, Origin, choose_groups
from deep_speech.scoring.rates import Scores, error_rate

MAX_GROUPS = 12
MAX_CONFUSIONS = 8
MAX_UTTERANCES = 20
MAX_STEPS = 200  # of one alignment
STEPS_BEFORE_FIRST_ERROR = 10  # where an alignment has to be cut
LENGTH_EDGES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)  # seconds, or else words
ERRORS = (SUBSTITUTION, DELETION, INSERTION)


class Step(NamedTuple):
    kind: str
    said: str
    heard: str


class Slice(NamedTuple):
    """Some of the utterances."""

    name: str
    utterances: int
    words: int
    errors: dict[str, int]  # by kind
    interval: Interval

    @property
    def rate(self) -> float:
        return error_rate(sum(self.errors.values()), self.words)


class Breakdown(NamedTuple):
    by: str
    slices: list[Slice]
    total: int  # of slices, shown or not


class Utterance(NamedTuple):
    id: str
    origin: Origin
    errors: int
    words: int
    runs: list[tuple[str, list[Step]]]  # consecutive steps of one kind
    steps_left_out: tuple[int, int]  # before and after


class Findings:
    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self._alignments = list(scores.alignments())
        self._origins = scores.origins or [Origin()] * scores.utterances
        self.errors = self._count_errors(range(scores.utterances))
        self.wrong_utterances = scores.utterances - scores.utterance_errors.count(0)

    def by_source(self) -> Breakdown | None:
        """The speakers that are most surely bad. Recordings or folders stand in where none is named."""
        groups = _sources(self._origins)
        if not groups.labels:
            return None
        members = _members(groups.labels)

        def lowest_likely_rate(name: str) -> float:
            errors, words = map(sum, self._counts(members[name]))
            return wilson_interval(errors, max(errors, words, 1)).low

        slices = [
            self._slice(name, members[name])
            for name in heapq.nlargest(MAX_GROUPS, members, lowest_likely_rate)
        ]
        slices.sort(key=lambda each: -each.rate)
        return Breakdown(groups.unit.removesuffix("s"), slices, len(members))

    def by_length(self, unit: str) -> Breakdown:
        """By duration where that is known, or else by the number of `unit` in the reference."""
        if is_timed := any(origin.duration is not None for origin in self._origins):
            lengths: Sequence[float | None] = [origin.duration for origin in self._origins]
            names = [f"{low}–{high} s" for low, high in pairwise((0, *LENGTH_EDGES))]
        else:
            lengths = self.scores.utterance_words
            spans = pairwise((0, *LENGTH_EDGES))
            names = [str(low) if high == low + 1 else f"{low}–{high - 1}" for low, high in spans]
        names += [f"{LENGTH_EDGES[-1]}{' s' * is_timed} or more", "unknown"]
        members = _members(
            names[-1 if each is None else bisect_right(LENGTH_EDGES, each)] for each in lengths
        )
        slices = [self._slice(name, members[name]) for name in names if name in members]
        return Breakdown("duration" if is_timed else f"length in {unit}", slices, len(slices))

    def confusions(self) -> dict[str, list[tuple[Step, int]]]:
        """The commonest errors of each kind, and how often each was made."""
        counts: dict[str, Counter[Step]] = {kind: Counter() for kind in ERRORS}
        for row, errors in enumerate(self.scores.utterance_errors):
            for step in self._steps(row) if errors else ():
                if step.kind != CORRECT:
                    counts[step.kind][step] += 1
        return {kind: counts[kind].most_common(MAX_CONFUSIONS) for kind in ERRORS}

    def worst(self) -> list[Utterance]:
        """Those with the most errors; of two with as many, the shorter."""
        errors, words = self.scores.utterance_errors, self.scores.utterance_words
        rows = heapq.nlargest(MAX_UTTERANCES, range(len(errors)), lambda row: (errors[row], -words[row]))
        return [self._utterance(row) for row in rows if errors[row]]

    def _utterance(self, row: int) -> Utterance:
        steps, scores = list(self._steps(row)), self.scores
        first_error = len(steps) - len(self._alignments[row].lstrip(CORRECT))
        start = max(min(first_error - STEPS_BEFORE_FIRST_ERROR, len(steps) - MAX_STEPS), 0)
        shown = steps[start : start + MAX_STEPS]
        return Utterance(
            scores.ids[row],
            self._origins[row],
            scores.utterance_errors[row],
            scores.utterance_words[row],
            [(kind, list(run)) for kind, run in groupby(shown, lambda step: step.kind)],
            (start, len(steps) - start - len(shown)),
        )

    def _steps(self, row: int) -> Iterator[Step]:
        said, heard = iter(self.scores.references[row].split()), iter(self.scores.hypotheses[row].split())
        for kind in self._alignments[row]:
            yield Step(kind, "" if kind == INSERTION else next(said), "" if kind == DELETION else next(heard))

    def _slice(self, name: str, rows: list[int]) -> Slice:
        errors, words = self._counts(rows)
        groups = choose_groups([self._origins[row] for row in rows])
        interval = rate_interval(groups.totals(errors), groups.totals(words))
        return Slice(name, len(rows), sum(words), self._count_errors(rows), interval)

    def _counts(self, rows: list[int]) -> tuple[list[int], list[int]]:
        errors, words = self.scores.utterance_errors, self.scores.utterance_words
        return [errors[row] for row in rows], [words[row] for row in rows]

    def _count_errors(self, rows: Iterable[int]) -> dict[str, int]:
        steps = "".join(self._alignments[row] for row in rows)
        return {kind: steps.count(kind) for kind in ERRORS}


def _members(labels: Iterable[str]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for row, label in enumerate(labels):
        members[label].append(row)
    return dict(members)


def _sources(origins: Sequence[Origin]) -> Groups:
    """Paths are cut to their last two parts, since a page gets passed on."""
    candidates = {
        "speakers": (origin.speaker for origin in origins),
        "recordings": ("/".join(origin.path.split(os.sep)[-2:]) for origin in origins),
        "folders": ("/".join(origin.path.split(os.sep)[-3:-1]) for origin in origins),
    }
    for unit, names in candidates.items():
        labels = [name or "(unknown)" for name in names]
        if 1 < len(set(labels)) < len(labels):
            return Groups(unit, labels)
    return Groups()
