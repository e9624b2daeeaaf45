"""A trained model that turns audio into text."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np
import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.audio.pauses import cut_at_pauses
from deep_speech.audio.reading import from_array, read_audio
from deep_speech.core.folder import StoredModel
from deep_speech.core.recipe import Batching, Recipe
from deep_speech.core.settings import changed
from deep_speech.core.tensors import Arrays, assign_all
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.text.vocabulary import Vocabulary

DEFAULT_BATCH_SIZE = 32
BATCH_SECONDS = 200
# Audio is held this far ahead, so that it can be sorted into batches with little padding.
WINDOW_SECONDS = 1800


class Recognizer:
    """Always computes in float32, so that a text does not depend on its batch or on the processor."""

    def __init__(self, recipe: Recipe, vocabulary: Vocabulary) -> None:
        self.recipe, self.vocabulary = recipe, vocabulary
        self.sample_rate = recipe.features.sample_rate
        self.model = recipe.model.build(recipe.features.size, vocabulary, "float32", seed=None)
        self.features = tf.function(
            lambda audio, counts: extract(audio, counts, recipe.features),
            [tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)],
            autograph=False,
        )

    @classmethod
    def from_stored(cls, stored: StoredModel, source: str | os.PathLike) -> Self:
        recognizer = cls(stored.recipe, Vocabulary(stored.symbols))
        recognizer.set_weights(stored.weights, os.fspath(source))
        return recognizer

    def set_weights(self, weights: Arrays, source: str) -> None:
        assign_all({weight.path: weight for weight in self.model.weights}, weights, source)

    def transcribe(
        self,
        audio: str | os.PathLike | np.ndarray,
        sample_rate: int | None = None,
        beam_size: int | None = None,
    ) -> str:
        """The text of a file, or of an array of samples at `sample_rate` (by default the model's)."""
        if isinstance(audio, str | os.PathLike):
            samples = read_audio(os.path.expanduser(audio), self.sample_rate)
        else:
            samples = from_array(audio, sample_rate or self.sample_rate, self.sample_rate)
        return next(self.transcribe_each([samples], beam_size))

    def transcribe_each(
        self,
        recordings: Iterable[np.ndarray],
        beam_size: int | None = None,
        batch_size: int | None = None,
        on_batch: Callable[[float], None] = lambda seconds: None,
    ) -> Iterator[str]:
        """The text of each recording, in order. They are mono float32 samples at the model's rate.

        `on_batch` is told the seconds of audio in each batch, once it is decoded.
        """
        recipe = self.recipe if beam_size is None else changed(self.recipe, {"search.beam_size": beam_size})
        batching = Batching(size=batch_size or DEFAULT_BATCH_SIZE, seconds=BATCH_SECONDS)
        for window in self._windows(recordings):
            parts = [part for recording in window for part in recording]
            texts = [""] * len(parts)
            durations = np.array([len(part) for part in parts]) / self.sample_rate
            for rows in BatchPlan(durations, batching, seed=0).batches(epoch=0):
                features, lengths = self.features(*pad([parts[row] for row in rows]))
                hypotheses = self.model.hypotheses(features, lengths, recipe.search)
                for row, (best, *_) in zip(rows, hypotheses, strict=True):
                    texts[row] = self.vocabulary.decode(best.tokens)
                on_batch(durations[rows].sum())
            in_order = iter(texts)
            for recording in window:
                yield " ".join(word for _ in recording for word in next(in_order).split())

    def _windows(self, recordings: Iterable[np.ndarray]) -> Iterator[list[list[np.ndarray]]]:
        window, samples = [], 0
        for recording in recordings:
            window.append(cut_at_pauses(recording, self.sample_rate))
            samples += len(recording)
            if samples >= WINDOW_SECONDS * self.sample_rate:
                yield window
                window, samples = [], 0
        if window:
            yield window
