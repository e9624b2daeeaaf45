"""The best model of a run."""

from collections.abc import Callable
from pathlib import Path

from deep_speech.core.folder import BEST, WEIGHTS
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import Arrays
from deep_speech.inference.stored import StoredModel
from deep_speech.training.task import Evaluation, Figures, Task
from deep_speech.training.workers import Workers


class BestModel:
    """Its figures are stored with its weights, so no crash or deleted file can set the two apart."""

    def __init__(
        self, task: Task, recipe: Recipe, folder: Path, clock: Callable[[], float], workers: Workers
    ) -> None:
        self._task, self._folder, self._clock = task, folder / BEST, clock
        self._threshold, self._writes = recipe.run.wer_threshold, workers.is_chief
        self.figures = workers.from_chief(self._stored_figures)

    @property
    def reached(self) -> bool:
        rate = (self.figures or {}).get(self._task.ranked_by[0])
        return self._threshold is not None and rate is not None and rate <= self._threshold

    def offer(self, weights: Arrays, evaluation: Evaluation, step: int, averaged: list[int]) -> bool:
        """Keeps these weights unless they are worse. A mean of epochs wins any tie on the first figure."""
        keys = self._task.ranked_by[: 1 if averaged else None]
        if self.figures and not [evaluation.figures[key] for key in keys] <= [
            self.figures[key] for key in keys
        ]:
            return False
        if self._writes:
            evaluation.write_reports()
        origin = {"best_step": step, "best_seconds": round(self._clock(), 3)}
        self.keep(weights, evaluation.figures | origin | ({"averaged_steps": averaged} if averaged else {}))
        return True

    def keep(self, weights: Arrays, figures: Figures | None) -> None:
        if self._writes:
            self._task.stored(weights, figures).write(self._folder)
        self.figures = figures

    def _stored_figures(self) -> Figures | None:
        return StoredModel.read(self._folder).evaluation if (self._folder / WEIGHTS).exists() else None
