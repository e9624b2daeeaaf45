"""Estimating an n-gram model by interpolated, modified Kneser-Ney smoothing (Chen and Goodman, 1998).

    p(w | h) = (c(hw) - D(c(hw))) / c(h·) + backoff(h) · p(w | h without its first word)

where backoff(h) is the share that the discounts D free, and below the unigrams lies the uniform distribution.
At the highest order c counts occurrences. At the others it counts the different words seen before an n-gram,
unless that begins the sentence.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deep_speech.text.sentences import no_words_in
from deep_speech.words import arpa
from deep_speech.words.arpa import END, MARKS, START, UNKNOWN

# For counts of 1, 2, and 3 or more, where a text is too small or too regular to estimate them.
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
ROWS_AT_ONCE = 1 << 16


class _Ngrams(NamedTuple):
    """The different n-grams of one order. `history` and `shorter` are places in the order below."""

    history: np.ndarray  # without the last word
    shorter: np.ndarray  # without the first word
    last: np.ndarray
    occurrences: np.ndarray


@dataclass(frozen=True)
class Estimate:
    vocabulary: list[str]
    sentences: int
    words: int
    ngrams: list[_Ngrams]  # by order, like the two below
    probabilities: list[np.ndarray]
    backoffs: list[np.ndarray]  # the highest order has none

    @property
    def counts(self) -> list[int]:
        return [len(ngrams.last) for ngrams in self.ngrams]

    def write(self, path: Path | str) -> None:
        arpa.write_arpa(Path(path), self.counts, map(self._section, range(len(self.ngrams))))

    def _section(self, level: int) -> Iterator[str]:
        vocabulary = np.array(self.vocabulary, object)
        for first in range(0, self.counts[level], ROWS_AT_ONCE):
            rows = places = np.arange(first, min(first + ROWS_AT_ONCE, self.counts[level]))
            words: list[np.ndarray] = []
            for ngrams in self.ngrams[level::-1]:
                words, places = [vocabulary[ngrams.last[places]], *words], ngrams.history[places]
            columns = [_logarithms(self.probabilities[level][rows]), map(" ".join, zip(*words, strict=True))]
            if level < len(self.backoffs):
                columns.append(_logarithms(self.backoffs[level][rows]))
            yield "\n".join(map("\t".join, zip(*columns, strict=True))) + "\n"


def estimate(sentences: Iterable[str], order: int) -> Estimate:
    """From sentences whose words are parted by spaces."""
    vocabulary, text = _numbered(sentences)
    ngrams = _count(text, len(vocabulary), order)
    probabilities, backoffs = [np.array([1 / (len(vocabulary) - 1)])], []  # any word but the start
    for level, these in enumerate(ngrams):
        counts = these.occurrences
        if level + 1 < order:
            preceded = np.bincount(ngrams[level + 1].shorter, minlength=len(counts))
            counts = np.where(preceded > 0, preceded, counts)  # nothing precedes the start
        counts = np.where(these.last == START, 0, counts)
        discounts = _discounts(counts)[np.minimum(counts, 3)]
        totals, freed = (
            np.bincount(these.history, each, len(probabilities[-1])) for each in (counts, discounts)
        )
        backoffs.append(np.divide(freed, totals, out=np.ones(len(totals)), where=totals > 0))
        own = (counts - discounts) / totals[these.history]
        probabilities.append(own + backoffs[-1][these.history] * probabilities[-1][these.shorter])
    probabilities[1][START] = 10.0**arpa.NEVER
    sentence_count = int(ngrams[0].occurrences[START])
    words = len(text) - 2 * sentence_count
    return Estimate(vocabulary, sentence_count, words, ngrams, probabilities[1:], backoffs[1:])


def _numbered(sentences: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The vocabulary, and the whole text as places in it, with a start and an end round each sentence."""
    numbers = defaultdict(count(len(MARKS)).__next__, {"<UNK>": UNKNOWN})
    numbers.update(dict.fromkeys(MARKS, UNKNOWN))  # in the text, a mark is no word and no border
    text = array("i")
    for sentence in sentences:
        text.extend([START, *map(numbers.__getitem__, sentence.split()), END])
    vocabulary = [*MARKS, *(word for word, number in numbers.items() if number != UNKNOWN)]
    if len(vocabulary) == len(MARKS):
        raise no_words_in("--text")
    return vocabulary, np.frombuffer(text, np.intc)


def _count(text: np.ndarray, size: int, order: int) -> list[_Ngrams]:
    nothing = np.zeros(size, np.int32)
    ngrams = [_Ngrams(nothing, nothing, np.arange(size), np.bincount(text, minlength=size))]
    ending = text  # by position, the n-gram that ends there, or -1 where the sentence is still too short
    for _ in range(1, order):
        positions = (1 + np.flatnonzero((ending[:-1] >= 0) & (text[1:] != START))).astype(np.int32)
        keys, places = np.unique(
            ending[positions - 1].astype(np.int64) * size + text[positions], return_inverse=True
        )
        shorter = np.empty(len(keys), np.int32)
        shorter[places] = ending[positions]
        history, last, occurrences = (
            part.astype(np.int32) for part in (*divmod(keys, size), np.bincount(places))
        )
        ngrams.append(_Ngrams(history, shorter, last, occurrences))
        ending = np.full(len(text), -1, np.int32)
        ending[positions] = places
    return ngrams


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 0, 1, 2, and 3 or more."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]  # how many n-grams have each count
    if seen.all():
        ranks = np.arange(1, 4)
        discounts = ranks - (ranks + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
        if (discounts > 0).all():
            return np.array([0, *discounts])
    return np.array([0, *FALLBACK_DISCOUNTS])


def _logarithms(values: np.ndarray) -> Iterable[str]:
    # Rounding may take a probability above 1, which readers refuse.
    return map("{:.7g}".format, np.minimum(np.log10(values), 0).tolist())
