"""How long steps and evaluations take, so that a run can end within its minutes."""

import statistics
from collections import deque

RECENT_STEPS = 100
SAFETY = 1.5
EXIT_SECONDS = 2


class Pace:
    def __init__(self, dev_tokens: float, closing_evaluations: int) -> None:
        self._dev_tokens, self._closing_evaluations = dev_tokens, closing_evaluations
        self._steps: deque[tuple[float, float]] = deque(maxlen=RECENT_STEPS)  # seconds, tokens
        self._is_warm = False
        self._evaluation_seconds: float | None = None

    @property
    def step_seconds(self) -> float:
        return statistics.fmean(seconds for seconds, _ in self._steps) if self._steps else 0

    def note_step(self, seconds: float, tokens: float) -> None:
        if self._is_warm:  # the first step is mostly tracing
            self._steps.append((seconds, tokens))
        self._is_warm = True

    def note_evaluation(self, seconds: float) -> None:
        self._evaluation_seconds = seconds

    def closing_seconds(self) -> float:
        """The time to keep in hand for one more step and the last evaluations."""
        evaluation = self._evaluation_seconds
        if evaluation is None:  # a forward pass in float32 takes about half as long as training
            busy, tokens = (sum(step[part] for step in self._steps) for part in (0, 1))
            evaluation = self._dev_tokens * busy / max(tokens, 1) / 2
        return SAFETY * (self.step_seconds + self._closing_evaluations * evaluation) + EXIT_SECONDS
