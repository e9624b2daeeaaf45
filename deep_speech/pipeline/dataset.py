"""The tf.data pipeline: planned batches to padded features, streamed from the audio files."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from deep_speech.audio.statistics import Statistics
from deep_speech.core.model import Batch, FeatureCache
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.manifest import Manifest
from deep_speech.pipeline.loading import PieceLoader
from deep_speech.pipeline.pieces import pieces_needed, pieces_of, seconds_that_fit, split_step
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.text.normalizers import get_labeller

PIECES_AHEAD = 3  # for each replica, both being loaded and ready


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
        self._cache = cache
        self._loader = PieceLoader(manifest, self._tokens, recipe, statistics, noise, cache)
        self._own = own_replicas or range(replicas)
        self._transcripts, self._label = manifest["transcript"].array, get_labeller(recipe.tokens)
        self._durations = manifest["duration"].to_numpy()
        self._padded_durations = recipe.model.padded_seconds(self._durations)
        elements = self._elements(manifest) if recipe.batching.elements else None
        self.plan = BatchPlan(self._durations, recipe.batching, recipe.seed, elements)
        self.unreadable, self.forget_features = self._loader.unreadable, self._loader.forget_features
        self._piece_seconds = seconds_that_fit(recipe, tokenizer.size, piece_bytes)

    def rounds_at_most(self) -> int:
        """How many times, at worst, a replica runs to get through one step of the first epoch."""
        sizes, longest = self.plan.shapes(0)
        pieces = pieces_needed(sizes, self._recipe.model.padded_seconds(longest), self._piece_seconds)
        in_steps = np.add.reduceat(pieces, np.arange(0, len(pieces), self._recipe.batching.joined))
        return -(-int(in_steps.max()) // self._replicas)

    def overflow(self) -> float:
        """The memory that the longest utterance takes, as a multiple of a piece's. It cannot be cut."""
        return float(self._padded_durations.max() / self._piece_seconds)

    def steps(self, first_step: int) -> Generator[StepInput]:
        """Global batches without end, from `first_step` on. The audio of earlier steps is not read."""
        planned = _endless(
            (piece.astype(np.int64), np.int64(step))
            for step, pieces in self._planned(first_step)
            for piece in pieces_of(self._own, pieces, self._replicas)
        )
        ahead = PIECES_AHEAD * len(self._own)
        dataset = planned.map(self._loader.load, num_parallel_calls=ahead, deterministic=True).prefetch(ahead)
        options = tf.data.Options()
        # Nothing is left to tune, and the tuner's thread can delay the end by a minute.
        options.autotune.enabled = False
        if self._cache is not None:  # one that computes as it reads needs TensorFlow's own threads free
            options.threading.private_threadpool_size = ahead
        else:  # the operations are too small to share out
            options.threading.max_intra_op_parallelism = 1
        stream = iter(dataset.with_options(options))
        for _, pieces in self._planned(first_step):
            rows = np.concatenate(pieces)
            seconds = float(self._durations[rows].sum()) * self._recipe.augmentation.copies
            mean_tokens = float(np.mean([len(self._tokens(row)) for row in rows]))
            yield StepInput(stream, len(pieces) // self._replicas, len(self._own), seconds, mean_tokens)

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


def _endless(pieces: Iterator[tuple[np.ndarray, np.int64]]) -> tf.data.Dataset:
    """`Dataset.from_generator` would make glibc map each array over 128 kB anew, in the whole process."""

    @tf.autograph.experimental.do_not_convert
    def take(_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows, step = tf.numpy_function(lambda: next(pieces), [], [tf.int64, tf.int64], stateful=True)
        return tf.ensure_shape(rows, [None]), tf.ensure_shape(step, [])

    return tf.data.Dataset.counter().map(take)
