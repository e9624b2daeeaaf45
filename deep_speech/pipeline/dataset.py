"""The tf.data pipeline: planned batches to padded features, streamed from the audio files."""

import functools
import itertools
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from deep_speech.audio.augment import MASK_STYLES, distort
from deep_speech.audio.features import log_spectrogram_in_groups, normalize
from deep_speech.audio.statistics import Statistics
from deep_speech.audio.waveform import perturb
from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch, FeatureCache
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.manifest import Manifest
from deep_speech.pipeline.noise import NoiseRecordings
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.pieces import pieces_needed, pieces_of, seconds_that_fit, split_step
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.pipeline.utterances import NO_AUDIO, AudioSpans
from deep_speech.text.normalizers import get_labeller

PIECES_AHEAD = 2  # for each replica, both being loaded and ready
WAVEFORM_DRAWS, SPECTROGRAM_DRAWS, BATCH_DRAWS, STRETCH_DRAWS = 0, 1, 2, 3
_LENGTHS = tf.TensorSpec([None], tf.int32)
_NO_TOKENS = np.zeros(0, np.int32)


@dataclass
class StepInput:
    """One global batch. Its pieces are taken from the stream only as they are needed."""

    stream: Iterator[Batch]
    round_count: int
    replicas: int  # of this worker, whose pieces alone are in the stream
    audio_seconds: float  # a clean copy counts too
    mean_tokens: float  # in an utterance, without special classes
    waited: float = 0

    def rounds(self, between: Callable[[], None] = lambda: None) -> Iterator[list[Batch]]:
        """One piece for each replica at a time. `between` may raise to abandon the batch."""
        for _ in range(self.round_count):
            between()
            began = time.monotonic()
            pieces = list(itertools.islice(self.stream, self.replicas))
            self.waited += time.monotonic() - began
            yield pieces


class TrainingData:
    """The batches of an audited manifest. Only the audio of `own_replicas`, by default all, is read."""

    def __init__(
        self,
        manifest: Manifest,
        tokenizer: Tokenizer,
        recipe: Recipe,
        replicas: int,
        piece_bytes: float,
        statistics: Statistics | None = None,
        noise: Sequence[Path] = (),
        cache: FeatureCache | None = None,
        own_replicas: range | None = None,
    ) -> None:
        self._recipe, self._tokenizer, self._replicas = recipe, tokenizer, replicas
        self._statistics, self._cache = statistics, cache
        self._own = own_replicas or range(replicas)
        self._longest = recipe.model.longest_seconds or np.inf
        self._audio = AudioSpans(manifest, recipe.features.sample_rate)
        self._noise = NoiseRecordings(noise, recipe.features.sample_rate).stretch if noise else None
        self._transcripts, self._label = manifest["transcript"].array, get_labeller(recipe.tokens)
        self._durations = manifest["duration"].to_numpy()
        self._padded_durations = recipe.model.padded_seconds(self._durations)
        elements = self._elements(manifest) if recipe.batching.elements else None
        self.plan = BatchPlan(self._durations, recipe.batching, recipe.seed, elements)
        self.unreadable: dict[int, str] = {}  # rows whose last reading failed, and why
        self._piece_seconds = seconds_that_fit(recipe, tokenizer.size, piece_bytes)
        self._masks_first = MASK_STYLES[recipe.augmentation.mask_style].before_normalization
        self._read_row, self._nothing = self._source()

    def rounds_at_most(self) -> int:
        """How many times, at worst, a replica runs to get through one step of the first epoch."""
        sizes, longest = self.plan.shapes(0)
        pieces = pieces_needed(sizes, self._recipe.model.padded_seconds(longest), self._piece_seconds)
        in_steps = np.add.reduceat(pieces, np.arange(0, len(pieces), self._recipe.batching.joined))
        return -(-int(in_steps.max()) // self._replicas)

    def overflow(self) -> float:
        """The memory that the longest utterance takes, as a multiple of a piece's. It cannot be cut."""
        return float(self._padded_durations.max() / self._piece_seconds)

    def steps(self, first_step: int) -> Generator[StepInput, None, None]:
        """Global batches without end, from `first_step` on. The audio of earlier steps is not read."""
        planned = tf.data.Dataset.from_generator(
            lambda: (
                (piece, step)
                for step, pieces in self._planned(first_step)
                for piece in pieces_of(self._own, pieces, self._replicas)
            ),
            output_signature=(tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.int64)),
        )
        ahead = PIECES_AHEAD * len(self._own)
        dataset = planned.map(self._load, num_parallel_calls=ahead, deterministic=True).prefetch(ahead)
        options = tf.data.Options()
        options.autotune.enabled = (
            False  # nothing is left to tune, and its thread can delay the end by a minute
        )
        if self._nothing is not NO_AUDIO:  # computing features while reading needs TensorFlow's threads free
            options.threading.private_threadpool_size = ahead
        stream = iter(dataset.with_options(options))
        for _, pieces in self._planned(first_step):
            rows = np.concatenate(pieces)
            seconds = float(self._durations[rows].sum()) * self._recipe.augmentation.copies
            mean_tokens = float(np.mean([len(self._tokens(row)) for row in rows]))
            yield StepInput(stream, len(pieces) // self._replicas, len(self._own), seconds, mean_tokens)

    def _source(self) -> tuple[Callable[[int], np.ndarray], np.ndarray]:
        """What reads a row's samples [N] or its features [T, F], and what stands for an empty row."""
        if (cache := self._cache) is not None:
            return lambda row: cache.read(self._audio.span(row)), np.zeros((0, cache.size), np.float32)
        recipe, size = self._recipe, self._recipe.features.size
        gigabytes = self._durations.sum() * recipe.features.frames_per_second * size * 4 / 1e9
        if recipe.augmentation.changes_waveform or gigabytes > recipe.run.kept_features_gigabytes:
            return self._audio.read, NO_AUDIO
        signature = [tf.TensorSpec([None, None]), _LENGTHS]
        compute = tf.function(self._features, signature, autograph=False)

        @functools.cache
        def kept_features(row: int) -> np.ndarray:
            """Computed alone, so that its rounding does not depend on the batch that first asked for it."""
            with tf.device("CPU"):
                features, lengths = compute(*pad([self._audio.read(row)]))
            return features.numpy()[0, : lengths.numpy()[0]]

        return kept_features, np.zeros((0, size), np.float32)

    def _tokens(self, row: int) -> list[int]:
        return self._tokenizer.encode(self._label(self._transcripts[row]))

    def _elements(self, manifest: Manifest) -> np.ndarray:
        samples = (self._durations * self._recipe.features.sample_rate).round().astype(np.int64)
        if "tokens" in manifest:
            counts = manifest["tokens"].to_numpy(np.int64)
        else:
            counts = np.array([len(self._tokens(row)) for row in range(len(manifest))])
        return samples + counts * self._tokenizer.size

    def _planned(self, first_step: int) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Each step's number, and the rows of its pieces."""
        epoch, done = divmod(first_step, self.plan.steps_per_epoch)
        later = itertools.chain.from_iterable(map(self.plan.steps, itertools.count(epoch + 1)))
        for step, batches in enumerate(itertools.chain(self.plan.steps(epoch, done), later), first_step):
            yield step, split_step(batches, self._padded_durations, self._piece_seconds, self._replicas)

    @tf.autograph.experimental.do_not_convert
    def _load(self, rows: tf.Tensor, step: tf.Tensor) -> Batch:
        read = [
            tf.TensorSpec([None, None, *self._nothing.shape[1:]]),
            _LENGTHS,
            tf.TensorSpec([None, None], tf.int32),
            _LENGTHS,
        ]
        inputs, lengths, tokens, token_lengths = _in_numpy(self._read, [rows, step], read)
        if self._cache is not None:
            return Batch(inputs, lengths, tokens, token_lengths)
        features, lengths = (
            self._features(inputs, lengths) if self._nothing is NO_AUDIO else (inputs, lengths)
        )
        distorted = [tf.TensorSpec(features.shape), _LENGTHS]
        features, lengths = _in_numpy(self._distort, [features, lengths, rows, step], distorted)
        if self._masks_first:
            features = normalize(features, lengths, self._recipe.features, self._statistics)
        return Batch(features, lengths, tokens, token_lengths)

    def _features(self, audio: tf.Tensor, sample_counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Audio [B, N] to what the masks apply to, [B, T, F], and its lengths."""
        config = self._recipe.features
        logs, lengths = log_spectrogram_in_groups(audio, sample_counts, config)
        return (logs if self._masks_first else normalize(logs, lengths, config, self._statistics)), lengths

    def _read(self, rows: np.ndarray, step: int) -> tuple[np.ndarray, ...]:
        """Audio and tokens with their lengths. Clean copies, where they are kept, follow the augmented."""
        clean = [self._samples(row) for row in rows]
        audio = [self._perturb(samples, row, step) for samples, row in zip(clean, rows, strict=True)]
        tokens = [np.array(self._tokens(row), np.int32) for row in rows]
        if self._recipe.augmentation.keep_clean:
            audio, tokens = audio + clean, tokens + tokens
        # An idle replica still has to join in the sums, so it gets one row of length zero.
        return *pad(audio or [self._nothing]), *pad(tokens or [_NO_TOKENS])

    def _samples(self, row: int) -> np.ndarray:
        """Or its features, where those are cached or kept."""
        try:
            samples = self._read_row(row)
        except InputError as error:
            self.unreadable[int(row)] = str(error)
            return self._nothing
        self.unreadable.pop(int(row), None)
        return samples

    def _perturb(self, samples: np.ndarray, row: int, step: int) -> np.ndarray:
        rate, config = self._recipe.features.sample_rate, self._recipe.augmentation
        random, batch_random = self._random(step, row, WAVEFORM_DRAWS), self._random(step, 0, BATCH_DRAWS)
        perturbed = perturb(samples, rate, config, self._noise, random, batch_random)
        return perturbed if len(perturbed) <= self._longest * rate else samples  # never words without audio

    def _distort(
        self, features: np.ndarray, lengths: np.ndarray, rows: np.ndarray, step: int
    ) -> tuple[np.ndarray, ...]:
        config = self._recipe.augmentation
        utterances = [padded[:length] for padded, length in zip(features, lengths, strict=True)]
        for at, row in enumerate(rows):
            random = self._random(step, row, SPECTROGRAM_DRAWS)
            batch_random = self._random(step, 0, STRETCH_DRAWS)
            distorted = distort(utterances[at], self._durations[row], step, config, random, batch_random)
            if len(distorted) <= max(
                len(utterances[at]), self._longest * self._recipe.features.frames_per_second
            ):
                utterances[at] = distorted
        return pad(utterances)

    def _random(self, step: int, row: int, purpose: int) -> np.random.Generator:
        """Keyed on the utterance, so that its augmentation is the same however its batch is split."""
        return np.random.default_rng([self._recipe.seed, step, row, purpose])


def _in_numpy(
    function: Callable, inputs: list[tf.Tensor], outputs: Sequence[tf.TensorSpec]
) -> list[tf.Tensor]:
    results = tf.numpy_function(function, inputs, [spec.dtype for spec in outputs], stateful=False)
    return [tf.ensure_shape(result, spec.shape) for result, spec in zip(results, outputs, strict=True)]
