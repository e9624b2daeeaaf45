"""A trained model that turns audio into text."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Self, cast

import numpy as np
import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.audio.pauses import cut_at_pauses
from deep_speech.audio.reading import from_array, read_audio
from deep_speech.audio.statistics import Statistics
from deep_speech.core.model import LanguageModel, Model, Trainable
from deep_speech.core.recipe import Batching, Recipe, Search
from deep_speech.core.settings import changed
from deep_speech.core.tensors import Arrays, assign_all
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.precision import decoding_precision
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.transcripts import TRUNCATION, Transcript, distinct, joined
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.plan import BatchPlan

logger = logging.getLogger(__name__)

DEFAULT_BATCH_SIZE = 32
BATCH_SECONDS = 200
# A search's caches and CTC scores grow with audio times beam, so wider beams than this get smaller batches.
FULL_BATCH_BEAM = 10
# Audio is held this far ahead, so that it can be sorted into batches with little padding.
WINDOW_SECONDS = 1800


class Recognizer:
    """Builds its own model, in `precision`, unless it is lent one."""

    def __init__(
        self,
        recipe: Recipe,
        tokenizer: Tokenizer,
        statistics: Statistics | None = None,
        lm: StoredModel | None = None,
        precision: str = "auto",
        model: Model | None = None,
    ) -> None:
        self.recipe, self.tokenizer, self._statistics, self._stored_lm = recipe, tokenizer, statistics, lm
        self.sample_rate = recipe.features.sample_rate
        self.model = model or recipe.model.build(
            recipe.features.size, tokenizer, decoding_precision(recipe, precision), seed=None
        )
        signature = [tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)]
        self.features = tf.function(self._features, signature, autograph=False)

    @classmethod
    def from_stored(cls, stored: StoredModel, source: str | os.PathLike, precision: str = "auto") -> Self:
        recognizer = cls(stored.recipe, stored.tokenizer, stored.statistics, stored.lm, precision)
        recognizer.set_weights(stored.weights, os.fspath(source))
        return recognizer

    def set_weights(self, weights: Arrays, source: str) -> None:
        _assign(self.model, weights, source)

    @cached_property
    def lm(self) -> LanguageModel | None:
        """Built when a search first gives it weight, which validation may never do."""
        if (stored := self._stored_lm) is None:
            return None
        lm = stored.recipe.model.build(stored.recipe.features.size, stored.tokenizer, "float32", seed=None)
        _assign(lm, stored.weights, f"the language model {stored.recipe.name}")
        return cast(LanguageModel, lm)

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
        self, recordings: Iterable[np.ndarray], beam_size: int | None = None, batch_size: int | None = None
    ) -> Iterator[str]:
        """The text of each recording, in order. They are mono float32 samples at the model's rate."""
        recipe = self.recipe if beam_size is None else changed(self.recipe, {"search.beam_size": beam_size})
        for (best,) in self.decode_each(recordings, recipe.search, batch_size):
            if best.truncated:
                logger.warning(f"A recording {TRUNCATION}.")
            yield best.text

    def decode_each(
        self,
        recordings: Iterable[np.ndarray],
        search: Search | None = None,
        batch_size: int | None = None,
        nbest: int = 1,
        on_batch: Callable[[float], None] = lambda seconds: None,
    ) -> Iterator[list[Transcript]]:
        """For each recording from one to `nbest` different texts, the best first.

        `on_batch` is told the seconds of audio in each batch, once it is decoded.
        """
        search = search or self.recipe.search
        share = min(1, FULL_BATCH_BEAM / search.beam_size)
        size = batch_size or max(1, int(share * DEFAULT_BATCH_SIZE))
        batching = Batching(size=size, seconds=share * BATCH_SECONDS)
        for window in self._windows(recordings):
            parts = [part for recording in window for part in recording]
            results: dict[int, list[Transcript]] = {}
            durations = np.array([len(part) for part in parts]) / self.sample_rate
            for rows in BatchPlan(durations, batching, seed=0).batches(epoch=0):
                results.update(
                    zip(rows, self._decode([parts[row] for row in rows], search, nbest), strict=True)
                )
                on_batch(durations[rows].sum())
            in_order = (results[row] for row in range(len(parts)))
            for recording in window:
                yield joined([next(in_order) for _ in recording], nbest)

    def _features(self, audio: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Features [B, T, F], and lengths [B] that are zero where there is nothing to recognise."""
        config = self.recipe.features
        features, lengths = extract(audio, counts, config, self._statistics)
        # Centred windows make frames of any scrap, in which a decoder would hear words.
        return features, tf.where(counts >= config.window + config.stride, lengths, 0)

    def _decode(self, parts: list[np.ndarray], search: Search, nbest: int) -> list[list[Transcript]]:
        features, lengths = self.features(*pad(parts))
        return self.decode_features(features, lengths, search, nbest)

    def decode_features(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, nbest: int = 1
    ) -> list[list[Transcript]]:
        results = [[Transcript("")] for _ in range(len(lengths))]
        if (heard := np.flatnonzero(lengths)).size:
            lm = self.lm if search.lm_weight else None
            found = self.model.hypotheses(tf.gather(features, heard), tf.gather(lengths, heard), search, lm)
            for row, hypotheses in zip(heard, found, strict=True):
                transcripts = (
                    Transcript(" ".join(self.tokenizer.decode(tokens).split()), score, truncated)
                    for tokens, score, truncated, *_ in hypotheses
                )
                results[row] = distinct(transcripts, nbest)
        return results

    def _windows(self, recordings: Iterable[np.ndarray]) -> Iterator[list[list[np.ndarray]]]:
        window, samples = [], 0
        for recording in recordings:
            window.append(cut_at_pauses(recording, self.sample_rate, self.recipe.model.longest_seconds))
            samples += len(recording)
            if samples >= WINDOW_SECONDS * self.sample_rate:
                yield window
                window, samples = [], 0
        if window:
            yield window


def _assign(model: Trainable, weights: Arrays, source: str) -> None:
    assign_all({weight.path: weight for weight in model.weights}, weights, source)
