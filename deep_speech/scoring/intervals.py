"""How far an error rate would move on another sample of the same kind of speech.

A rate is a sum of errors over a sum of words, and the groups that add to both are what is drawn again.
Groups with equal counts are interchangeable, so a resample is one multinomial draw over the distinct
pairs of counts. Time and memory thus follow their number, and the order of the groups changes nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

Z = NormalDist().inv_cdf(0.975)
SEED = 0
RESAMPLES = 2_000
SWAPS = 20_000
_CELLS_AT_ONCE = 1 << 17


class Interval(NamedTuple):
    """At 95% confidence."""

    low: float
    high: float


def rate_interval(errors: Iterable[int], words: Iterable[int]) -> Interval:
    """From each group's counts. Never narrower than if words went wrong independently.

    The bootstrap alone would claim certainty of a set with no errors, or with a single utterance.
    """
    groups = Counter(zip(errors, words, strict=True))
    all_errors, all_words = (sum(pair[at] * count for pair, count in groups.items()) for at in (0, 1))
    trials = max(all_errors, all_words, 1)  # insertions can outnumber the words
    low, high = (share * trials / max(all_words, 1) for share in wilson_interval(all_errors, trials))
    drawn = _bootstrap(groups) or Interval(low, high)
    return Interval(min(low, drawn.low), max(high, drawn.high))


def difference_interval(differences: Iterable[int], words: Iterable[int]) -> Interval | None:
    """From each group's difference in errors between two systems. A single group gives none."""
    return _bootstrap(Counter(zip(differences, words, strict=True)))


def swap_test(differences: Iterable[int]) -> float:
    """The two-sided p-value: how often the totals differ as much if each group swaps systems at random."""
    signed = Counter(differences)
    observed = abs(sum(difference * count for difference, count in signed.items()))
    if not observed:
        return 1.0
    magnitudes = {size: signed[size] + signed[-size] for size in sorted(set(map(abs, signed)) - {0})}
    sizes, counts = np.array(list(magnitudes.items())).T  # [K]
    random = np.random.default_rng(SEED)
    as_large = 1  # the observed assignment is one of those possible
    for draws in _blocks(SWAPS, len(sizes)):
        kept = random.binomial(counts, 0.5, (draws, len(sizes)))
        as_large += int(np.count_nonzero(np.abs((2 * kept - counts) @ sizes) >= observed))
    return as_large / (SWAPS + 1)


def wilson_interval(hits: int, trials: int) -> Interval:
    """Of a share of independent trials."""
    spread = Z * math.sqrt(hits * (trials - hits) / trials + Z**2 / 4)
    low, high = ((hits + Z**2 / 2 + side * spread) / (trials + Z**2) for side in (-1, 1))
    return Interval(low if hits else 0.0, high if hits < trials else 1.0)


def _bootstrap(groups: Counter[tuple[int, int]]) -> Interval | None:
    if (total := groups.total()) < 2:
        return None
    distinct = sorted(groups)
    pairs, counts = np.array(distinct), np.array([groups[pair] for pair in distinct])  # [K, 2], [K]
    random = np.random.default_rng(SEED)
    drawn = (random.multinomial(total, counts / total, draws) for draws in _blocks(RESAMPLES, len(pairs)))
    errors, words = np.concatenate([times @ pairs for times in drawn]).T  # [RESAMPLES]
    rates = np.sort(errors / np.maximum(words, 1))
    outside = int(RESAMPLES * _tail_share(pairs[:, 1].astype(float), counts))
    return Interval(float(rates[outside]), float(rates[-1 - outside]))


def _tail_share(words: np.ndarray, counts: np.ndarray) -> float:
    """2.5% for many groups, and less for few, whose resamples vary too little: the expanded percentile."""
    # Unequal groups count as fewer: Kish's effective number.
    groups = max((words * counts).sum() ** 2 / max((words**2 * counts).sum(), 1), 2)
    freedom = groups - 1
    # Student's t, by its Cornish-Fisher series.
    t = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    return NormalDist().cdf(-t * math.sqrt(groups / freedom))


def _blocks(draws: int, width: int) -> Iterator[int]:
    size = max(_CELLS_AT_ONCE // width, 1)
    return (min(size, draws - done) for done in range(0, draws, size))
