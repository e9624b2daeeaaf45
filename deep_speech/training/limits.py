"""How far a run is through its epochs, its minutes and its patience."""

import math

from deep_speech.core.recipe import Run
from deep_speech.training.checkpoint import Progress
from deep_speech.training.schedules import Stage, is_stalled
from deep_speech.training.task import Task


class Limits:
    """It never looks at a clock itself, so all workers that are told the same time decide the same."""

    def __init__(self, run: Run, task: Task, progress: Progress) -> None:
        self._run, self._task, self._progress = run, task, progress
        self.last_step = run.epochs * task.steps_per_epoch
        self.seconds = 60 * (run.max_minutes or math.inf)
        self.seconds_spoken_for = 0.0  # those that have gone, and those that closing the run will take

    def share_done(self) -> float:
        """Of the epochs or of the minutes, whichever will run out first."""
        return max(self._progress.step / self.last_step, self.seconds_spoken_for / self.seconds)

    def stage(self) -> Stage:
        step, start_up = self._progress.step, self._progress.start_up_share
        by_clock = (self.share_done() - start_up) / max(1 - start_up, 1e-9)
        epochs = step // self._task.steps_per_epoch / max(self._run.epochs - 1, 1)
        return Stage(max((step + 1) / self.last_step, by_clock), epochs)

    def is_stalled(self) -> bool:
        # A rate of 100% hides all the progress of a new CTC layer.
        ceiling = 1 if self._task.ranked_by[0] in ("wer", "cer") else math.inf
        return is_stalled(list(self._progress.figures.values()), self._run.patience, ceiling)

    def are_met(self) -> bool:
        # One step always runs, so that even the shortest run leaves a model.
        return self._progress.step > 0 and (self.share_done() >= 1 or self.is_stalled())
