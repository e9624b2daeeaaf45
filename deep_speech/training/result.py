"""How a run ended."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    model_dir: Path
    best: dict[str, Any] | None  # the evaluation of the model that was kept; None before the first
    ranked_by: tuple[str, ...]  # the figures that chose it
    global_step: int
    reached: bool
    stalled: bool  # it stopped early, as the evaluations no longer improved
    skipped: int
    seconds: float
    signal_number: int | None  # of the signal that stopped the run
    tests: dict[str, dict[str, Any]] = field(default_factory=dict)  # by name, the scores of each test set
    is_chief: bool = True  # of several workers, the one that tests, exports and reports

    @property
    def wer(self) -> float | None:
        return self.best.get("wer") if self.best else None

    @property
    def wer_interval(self) -> list[float] | None:
        """At 95%. A model that an earlier release kept has none."""
        return self.best.get("wer_interval") if self.best else None

    @property
    def exit_status(self) -> int:
        return 128 + self.signal_number if self.signal_number else 0

    def summary(self) -> dict[str, Any]:
        """The closing line of JSON."""
        summary = (self.best or dict.fromkeys(self.ranked_by) | {"utterances": 0}) | {
            "global_step": self.global_step,
            "reached": self.reached,
            "skipped": self.skipped,
            "seconds": round(self.seconds, 3),
            "model_dir": str(self.model_dir),
        }
        return summary | ({"tests": self.tests} if self.tests else {})
