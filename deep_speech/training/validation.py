"""Scoring the dev set during training, and keeping the best model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from deep_speech.core.folder import BEST, REPORTS, WEIGHTS
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import Arrays
from deep_speech.inference.evaluation import evaluate, split_name, write_evaluation
from deep_speech.inference.recognizer import Recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.scoring.rates import Scores
from deep_speech.training.corpus import Corpus


class Validator:
    """Loads the weights as a user would, so it reports the WER that the user will get."""

    def __init__(self, recipe: Recipe, corpus: Corpus, folder: Path, device: str) -> None:
        self._recipe, self._corpus, self._folder, self._device = recipe, corpus, folder, device
        with tf.device(device):
            self._recognizer = Recognizer(recipe, corpus.tokenizer)
        # The scores are stored with the weights, so no crash or deleted file can set the two apart.
        has_best = (folder / BEST / WEIGHTS).exists()
        self.best: dict[str, Any] | None = StoredModel.read(folder / BEST).evaluation if has_best else None

    @property
    def reached(self) -> bool:
        threshold = self._recipe.run.wer_threshold
        return threshold is not None and self.best is not None and self.best["wer"] <= threshold

    def score(self, weights: Arrays, on_progress: Callable[[float], None]) -> Scores:
        with tf.device(self._device):
            self._recognizer.set_weights(weights, "training")
            return evaluate(self._recognizer, self._corpus.dev, on_progress=on_progress)

    def keep_if_best(self, weights: Arrays, scores: Scores, step: int, seconds: float) -> bool:
        if self.best and (scores.wer, scores.cer) > (self.best["wer"], self.best["cer"]):
            return False
        evaluation = scores.summary() | {"best_step": step, "best_seconds": round(seconds, 3)}
        name = "dev" if self._corpus.is_held_out else split_name(self._corpus.dev)
        write_evaluation(scores, self._corpus.dev, self._folder / REPORTS, name)
        self.keep(weights, evaluation)
        return True

    def keep(self, weights: Arrays, evaluation: dict[str, Any] | None) -> None:
        StoredModel(self._recipe, self._corpus.tokenizer, weights, evaluation).write(self._folder / BEST)
        self.best = evaluation
