"""Whether two systems differ by more than chance, on the same utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deep_speech.scoring.intervals import Interval, difference_interval, swap_test
from deep_speech.scoring.rates import Scores, error_rate, score

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Comparison:
    first: Scores
    second: Scores
    difference: float  # the second's WER less the first's, so it is negative if the second is better
    interval: Interval | None  # of the difference; None for a single utterance
    p_value: float

    def summary(self) -> dict[str, Any]:
        second = self.second.summary()
        return self.first.summary() | {
            "wer2": second["wer"],
            "wer2_interval": second["wer_interval"],
            "cer2": second["cer"],
            "missing2": second["missing"],
            "difference": self.difference,
            "difference_interval": list(self.interval) if self.interval else None,
            "p_value": self.p_value,
        }

    def verdict(self, first: str, second: str) -> str:
        """A sentence or two, given the names of the systems."""
        if self.first.word_errors == self.second.word_errors:
            return f"{first} and {second} make the same number of errors."
        worse, better = (first, second) if self.difference < 0 else (second, first)
        text = f"{better} has a WER {100 * abs(self.difference):.2f} points below that of {worse}"
        if self.interval:
            low, high = sorted(100 * end if self.difference > 0 else -100 * end for end in self.interval)
            text += f" (95% interval {low:z.2f} to {high:z.2f})"
        meaning = "Chance is unlikely to explain it" if self.p_value < SIGNIFICANCE else "That may be chance"
        return f"{text}. {meaning}: p = {self.p_value:.2g}, over {self.first.groups.unit}."


def compare_scores(first: Scores, second: Scores) -> Comparison:
    """Both must score the same references, in the same order."""
    groups = first.groups
    pairs = zip(first.utterance_errors, second.utterance_errors, strict=True)
    differences = list(groups.totals(after - before for before, after in pairs))
    return Comparison(
        first,
        second,
        difference=error_rate(sum(differences), first.words),
        interval=difference_interval(differences, groups.totals(first.utterance_words)),
        p_value=swap_test(differences),
    )


def compare(
    refs: Sequence[str],
    hyps: Sequence[str | None],
    hyps2: Sequence[str | None],
    normalizer: str = "basic",
    speakers: Sequence[str] | None = None,
) -> Comparison:
    """A paired test between two systems' hypotheses for the same references."""
    return compare_scores(score(refs, hyps, normalizer, speakers), score(refs, hyps2, normalizer, speakers))
