"""How often the WER's 95% interval holds the true rate, on simulated sets.

python benchmarks/interval_coverage.py
"""

import numpy as np

from deep_speech.scoring.intervals import rate_interval

TRUE_RATE, SPREAD, UTTERANCES, SETS = 0.15, 0.5, 15, 1000


def coverage(speakers: int, spread: float, by_speaker: bool) -> float:
    """Speakers' own rates are log-normal around the true one, with `spread` as the logarithm's deviation."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(SETS):
        words = random.integers(3, 20, (speakers, UTTERANCES))
        errors = random.poisson(words * TRUE_RATE * random.lognormal(-(spread**2) / 2, spread, (speakers, 1)))
        counts = (each.sum(axis=1) if by_speaker else each.ravel() for each in (errors, words))
        low, high = rate_interval(*(each.tolist() for each in counts))
        covered += low <= TRUE_RATE <= high
    return covered / SETS


if __name__ == "__main__":
    for speakers, spread, by_speaker in [
        (8, SPREAD, True),
        (40, SPREAD, True),
        (8, SPREAD, False),
        (8, 0, False),
    ]:
        unit = "speakers" if by_speaker else "utterances"
        print(
            f"{speakers} speakers, spread {spread}, by {unit}: {coverage(speakers, spread, by_speaker):.1%}"
        )
