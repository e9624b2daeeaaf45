"""A trained model that turns audio into text."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.audio.pauses import Part
from deep_speech.audio.reading import from_array, stream_audio
from deep_speech.audio.statistics import Statistics
from deep_speech.core.model import Hypothesis, LanguageModel, Model, Trainable
from deep_speech.core.recipe import Recipe, Search
from deep_speech.core.settings import changed
from deep_speech.core.tensors import Arrays, assign_all
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.aligning import Alignment, check_text
from deep_speech.inference.batches import checked
from deep_speech.inference.hearing import Heard, Timer, can_time_words, heard_no_speech
from deep_speech.inference.long_audio import align_stream, transcribe_streams
from deep_speech.inference.precision import decoding_precision
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.inference.timed import Transcription, Word
from deep_speech.inference.token_times import TokenTimes
from deep_speech.inference.transcripts import TRUNCATION, Transcript, distinct
from deep_speech.inference.word_times import timed_words
from deep_speech.pipeline.padding import pad
from deep_speech.text.tokenizers import spellings

logger = logging.getLogger(__name__)

Audio = str | os.PathLike | np.ndarray


class Recognizer:
    """Builds its own model, in `precision`, unless it is lent one."""

    def __init__(
        self,
        recipe: Recipe,
        tokenizer: Tokenizer,
        statistics: Statistics | None = None,
        lm: StoredLm | None = None,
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
        if not isinstance(stored := self._stored_lm, StoredModel):
            return cast(LanguageModel | None, stored)
        lm = stored.recipe.model.build(stored.recipe.features.size, stored.tokenizer, "float32", seed=None)
        _assign(lm, stored.weights, f"the language model {stored.recipe.name}")
        return cast(LanguageModel, lm)

    @property
    def times_words(self) -> bool:
        return can_time_words(self.model)

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        beam_size: int | None = None,
        *,
        skip_silence: bool = True,
    ) -> str:
        """The text of a file, or of an array of samples at `sample_rate` (by default the model's)."""
        recordings = [self._blocks(audio, sample_rate)]
        return next(self._transcriptions(recordings, beam_size, timed=False, skip_silence=skip_silence)).text

    def transcribe_timed(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        beam_size: int | None = None,
        *,
        skip_silence: bool = True,
    ) -> Transcription:
        """The same `text`, with `segments` and, where the model `times_words`, with `words`."""
        recordings = [self._blocks(audio, sample_rate)]
        return next(self._transcriptions(recordings, beam_size, timed=True, skip_silence=skip_silence))

    def transcribe_each(
        self, recordings: Iterable[np.ndarray], beam_size: int | None = None, batch_size: int | None = None
    ) -> Iterator[str]:
        """The text of each recording, in order. They are mono float32 samples at the model's rate."""
        streams = ([samples] for samples in recordings)
        return (
            each.text for each in self._transcriptions(streams, beam_size, timed=False, batch_size=batch_size)
        )

    def align(self, audio: Audio, text: str, sample_rate: int | None = None) -> Alignment:
        """The times of the words of `text`, and where it does not match the audio."""
        check_text(text, "The text")
        return align_stream(self, lambda: self._blocks(audio, sample_rate), text)

    def decode_each(
        self,
        recordings: Iterable[np.ndarray],
        search: Search | None = None,
        batch_size: int | None = None,
        nbest: int = 1,
        on_batch: Callable[[float], None] = lambda seconds: None,
    ) -> Iterator[list[Transcript]]:
        """For each recording from one to `nbest` different texts, the best first.

        The model gets every sample, silence included. `on_batch` is told the seconds of audio in each
        batch, once it is decoded.
        """
        results = transcribe_streams(
            self,
            ([samples] for samples in recordings),
            search or self.recipe.search,
            timed=False,
            skip_silence=False,
            retry=False,
            batch_size=batch_size,
            nbest=nbest,
            on_progress=on_batch,
        )
        return (checked(result).nbest for result in results)

    def decode_features(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search
    ) -> list[list[Transcript]]:
        return [self._transcripts(found, 1) for found, _ in self._search(features, lengths, search, False)]

    def hear(self, parts: Sequence[Part], search: Search, nbest: int, timed: bool) -> list[Heard]:
        """Decodes one batch."""
        features, lengths = self.features(*pad([part.samples for part in parts]))
        results = self._search(features, lengths, search, timed)
        return [
            Heard(
                part.span(self.sample_rate),
                self._transcripts(found, nbest),
                self._words(found[0].tokens, times, part),
                heard_no_speech(found[0]),
            )
            for part, (found, times) in zip(parts, results, strict=True)
        ]

    def force(self, parts: Sequence[Part], tokens: Sequence[list[int]]) -> list[list[Word] | None]:
        """For one batch, the words that the tokens spell, or None where they are too many for it."""
        features, lengths = self.features(*pad([part.samples for part in parts]))
        results: list[list[Word] | None] = [None] * len(parts)
        why_not = self.recipe.model.why_untrainable
        if rows := [
            row for row, size in enumerate(lengths.numpy()) if size and not why_not(size, tokens[row])
        ]:
            batch = tf.gather(features, rows), tf.gather(lengths, rows), [tokens[row] for row in rows]
            for row, times in zip(rows, self._timer.force(*batch), strict=True):
                results[row] = self._words(tokens[row], times, parts[row])
        return results

    def _blocks(self, audio: Audio, sample_rate: int | None) -> Iterable[np.ndarray]:
        if isinstance(audio, str | os.PathLike):
            return stream_audio(os.path.expanduser(audio), self.sample_rate)
        return [from_array(audio, sample_rate or self.sample_rate, self.sample_rate)]

    def _transcriptions(
        self, recordings: Iterable[Iterable[np.ndarray]], beam_size: int | None, **options: Any
    ) -> Iterator[Transcription]:
        recipe = self.recipe if beam_size is None else changed(self.recipe, {"search.beam_size": beam_size})
        for outcome in transcribe_streams(self, recordings, recipe.search, **options):
            if (result := checked(outcome)).truncated:
                logger.warning(f"A recording {TRUNCATION}.")
            yield result

    def _features(self, audio: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Features [B, T, F], and lengths [B] that are zero where there is nothing to recognise."""
        config = self.recipe.features
        features, lengths = extract(audio, counts, config, self._statistics)
        # Centred windows make frames of any scrap, in which a decoder would hear words.
        return features, tf.where(counts >= config.window + config.stride, lengths, 0)

    def _search(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, timed: bool
    ) -> list[tuple[list[Hypothesis], TokenTimes | None]]:
        results: list[tuple[list[Hypothesis], TokenTimes | None]] = [([Hypothesis([])], None)] * len(lengths)
        if (rows := np.flatnonzero(lengths)).size:
            lm = self.lm if search.lm_weight else None
            batch = tf.gather(features, rows), tf.gather(lengths, rows), search, lm
            found, times = (
                self._timer.search(*batch) if timed else (self.model.hypotheses(*batch), [None] * rows.size)
            )
            for row, result in zip(rows, zip(found, times, strict=True), strict=True):
                results[row] = result
        return results

    def _transcripts(self, hypotheses: list[Hypothesis], nbest: int) -> list[Transcript]:
        transcripts = (
            Transcript(" ".join(self.tokenizer.decode(tokens).split()), score, truncated)
            for tokens, score, truncated, *_ in hypotheses
        )
        return distinct(transcripts, nbest)

    def _words(self, tokens: list[int], times: TokenTimes | None, part: Part) -> list[Word] | None:
        if times is None:
            return None
        return timed_words([self._spellings[token] for token in tokens], times, part, self.sample_rate)

    @cached_property
    def _timer(self) -> Timer:
        return Timer(self.model, self.tokenizer, self.recipe.model.ctc_only)

    @cached_property
    def _spellings(self) -> list[bytes]:
        return spellings(self.tokenizer)


def _assign(model: Trainable, weights: Arrays, source: str) -> None:
    assign_all({weight.path: weight for weight in model.weights}, weights, source)
