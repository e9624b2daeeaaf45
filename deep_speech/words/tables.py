"""The tables of a back-off model, over numbered words. Their numbers are logarithms to base 10.

    p(w | h) = what is listed for hw, or else backoff(h) + p(w | h without its first word)

where backoff(h) is 0 unless it is listed. Every length is looked up, since pruning may keep an n-gram and
drop its beginning or its end.

An n-gram's key is the XOR of a random 64-bit code for each of its words, drawn anew for each distance from
its end. So two different n-grams share a key with a chance of 2^-64. Among 100 million of one order, one
look-up in 10^11 finds a stranger, and one such model in 3,700 has a single n-gram hidden by another.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from deep_speech.words.arpa import UNKNOWN

UNLISTED_UNKNOWN = -100  # by custom. It is finite, so that it can be subtracted again.
KEYS_IN_BUCKET = 8  # at most, on average


class Ngrams(NamedTuple):
    """Some n-grams of one order."""

    words: np.ndarray  # [n-grams, order]
    probabilities: np.ndarray  # [n-grams]
    backoffs: np.ndarray  # [n-grams]


class BackoffTables:
    def __init__(self, size: int, counts: Sequence[int], sections: Iterator[Iterable[Ngrams]]) -> None:
        """For words numbered below `size`. Each section has as many n-grams as `counts` says."""
        probabilities, backoffs = np.full(size, -np.inf, np.float32), np.zeros(size, np.float32)
        for unigrams in next(sections):
            words = unigrams.words[:, 0]
            probabilities[words], backoffs[words] = unigrams.probabilities, unigrams.backoffs
        probabilities[UNKNOWN] = max(probabilities[UNKNOWN], UNLISTED_UNKNOWN)
        codes = np.random.default_rng(0).integers(1 << 64, size=(len(counts), size), dtype=np.uint64)
        # A memoryview gives up one item several times sooner than an array.
        self._probabilities, self._backoffs = probabilities.data, backoffs.data
        self._codes = [row.data for row in codes]
        self._tables = [
            _Table(section, counts[order - 1], codes[:order], has_backoffs=order < len(counts))
            for order, section in enumerate(sections, start=2)
        ]

    def score(self, context: Sequence[int], word: int) -> float:
        """`context` is shorter than the model's order."""
        codes, shorter = self._codes, None
        score, key, context_key = self._probabilities[word], codes[0][word], 0
        for distance, before in enumerate(reversed(context)):
            table = self._tables[distance]
            key ^= codes[distance + 1][before]
            context_key ^= codes[distance][before]
            if (place := table.find(key)) is not None:
                score = table.probabilities[place]
            elif shorter is None:
                score += self._backoffs[before]
            elif (place := shorter.find(context_key)) is not None:
                score += shorter.backoffs[place]
            shorter = table
        return score


class _Table:
    """The n-grams of one order, sorted by key. A key's first bits name the bucket to search."""

    def __init__(self, section: Iterable[Ngrams], count: int, codes: np.ndarray, has_backoffs: bool) -> None:
        keys = np.zeros(count, np.uint64)
        values = np.empty((1 + has_backoffs, count), np.float32)  # probabilities, then back-offs
        first = 0
        for words, *columns in section:
            rows = slice(first, first + len(words))
            for distance, by_word in enumerate(codes):
                keys[rows] ^= by_word[words[:, -1 - distance]]
            values[:, rows] = columns[: len(values)]
            first = rows.stop
        ranking = _sort(keys)
        for column in values:
            column[:] = column[ranking]
        del ranking
        bits = max(1, (count // KEYS_IN_BUCKET).bit_length())
        self._keys, self._shift = keys.data, 64 - bits
        starts = np.searchsorted(keys, np.arange(1 << bits, dtype=np.uint64) << self._shift)
        self._starts = np.append(starts, count).astype(np.min_scalar_type(count)).data
        self.probabilities = values[0].data
        if has_backoffs:
            self.backoffs = values[1].data

    def find(self, key: int) -> int | None:
        bucket = key >> self._shift
        stop = self._starts[bucket + 1]
        place = bisect_left(self._keys, key, self._starts[bucket], stop)
        return place if place < stop and self._keys[place] == key else None


def _sort(keys: np.ndarray) -> np.ndarray:
    """Sorts in place, and says where each key was. Of an n-gram that is listed twice, the first row leads."""
    ranking = keys.argsort()  # a stable sort is several times slower
    keys.sort()
    repeats = 1 + np.flatnonzero(keys[1:] == keys[:-1])
    np.minimum.at(ranking, np.searchsorted(keys, keys[repeats]), ranking[repeats])
    return ranking
