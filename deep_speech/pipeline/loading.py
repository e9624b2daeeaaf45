"""One piece of a batch, from its rows to padded features and tokens."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from deep_speech.audio.augment import MASK_STYLES, distort
from deep_speech.audio.features import log_spectrogram, normalize
from deep_speech.audio.statistics import Statistics
from deep_speech.audio.waveform import perturb
from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch, FeatureCache
from deep_speech.core.recipe import Recipe
from deep_speech.corpora.manifest import Manifest
from deep_speech.pipeline.noise import NoiseRecordings
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.utterances import NO_AUDIO, AudioSpans

WAVEFORM_DRAWS, SPECTROGRAM_DRAWS, BATCH_DRAWS, STRETCH_DRAWS = 0, 1, 2, 3
# Audio and its spectra take many times the memory of the features, so they exist for a few rows at a time.
SECONDS_IN_GROUP = 25
GROUPS_AT_ONCE = 2  # so that no core idles while one long piece holds the others up
_LENGTHS = tf.TensorSpec([None], tf.int32)
_NO_TOKENS = np.zeros(0, np.int32)


class PieceLoader:
    """Clean copies, where they are kept, follow the augmented utterances."""

    def __init__(
        self,
        manifest: Manifest,
        tokens_of: Callable[[int], list[int]],
        recipe: Recipe,
        statistics: Statistics | None,
        noise: Sequence[Path],
        cache: FeatureCache | None,
    ) -> None:
        self._recipe, self._tokens_of, self._statistics, self._cache = recipe, tokens_of, statistics, cache
        self._longest = recipe.model.longest_seconds or np.inf
        self._durations = manifest["duration"].to_numpy()
        self._audio = AudioSpans(manifest, recipe.features.sample_rate)
        self._noise = NoiseRecordings(noise, recipe.features.sample_rate).stretch if noise else None
        self._nothing = NO_AUDIO if cache is None else np.zeros((0, cache.size), np.float32)
        self._masks_first = MASK_STYLES[recipe.augmentation.mask_style].before_normalization
        values = self._durations.sum() * recipe.features.frames_per_second * recipe.features.size
        fits = values * NO_AUDIO.itemsize <= recipe.run.kept_features_gigabytes * 1e9
        self._keeps = fits and not recipe.augmentation.changes_waveform
        self._kept: dict[int, np.ndarray] = {}  # by row, the features [T, F] that masks apply to
        self.unreadable: dict[int, str] = {}  # rows whose last reading failed, and why

    @tf.autograph.experimental.do_not_convert
    def load(self, rows: tf.Tensor, step: tf.Tensor) -> Batch:
        config = self._recipe.features
        size = config.size if self._cache is None else self._cache.size
        specs = [tf.TensorSpec([None, None, size]), _LENGTHS, tf.TensorSpec([None, None], tf.int32), _LENGTHS]
        if self._cache is not None:
            return Batch(*_in_numpy(self._read_cached, [rows], specs))
        batch = Batch(*_in_numpy(self._assemble, [*self._compute(rows, step), rows, step], specs))
        if self._masks_first:
            return batch._replace(features=normalize(batch.features, batch.lengths, config, self._statistics))
        return batch

    def forget_features(self) -> None:
        """Only once no more batches are wanted: one that is being loaded would lack its kept rows."""
        self._kept.clear()

    def _compute(self, rows: tf.Tensor, step: tf.Tensor) -> list[tf.Tensor]:
        """The frames [N, F] of the rows that are not kept, and of each its place, room and length [B, 3]."""
        config = self._recipe.features
        (groups,) = _in_numpy(self._groups, [rows], [tf.TensorSpec([None, None], tf.int32)])

        def add_group(group: tf.Tensor, frames: tf.TensorArray, layout: tf.TensorArray) -> tuple:
            specs = [tf.TensorSpec([None, None]), _LENGTHS, _LENGTHS]
            audio, sample_counts, places = _in_numpy(self._read, [rows, step, groups[group]], specs)
            features, lengths = log_spectrogram(audio, sample_counts, config)
            if not self._masks_first:
                features = normalize(features, lengths, config, self._statistics)
            rooms = tf.fill(tf.shape(lengths), tf.shape(features)[1])
            return (
                group + 1,
                frames.write(group, tf.reshape(features, [-1, config.size])),
                layout.write(group, tf.stack([places, rooms, lengths], axis=1)),
            )

        count = tf.shape(groups)[0]
        empty = [  # with one element to spare, as there may be no group
            tf.TensorArray(dtype, count + 1, infer_shape=False).write(count, tf.zeros([0, width], dtype))
            for dtype, width in ((tf.float32, config.size), (tf.int32, 3))
        ]
        _, *arrays = tf.while_loop(
            lambda group, *_: group < count, add_group, (0, *empty), parallel_iterations=GROUPS_AT_ONCE
        )
        return [array.concat() for array in arrays]

    def _groups(self, rows: np.ndarray) -> np.ndarray:
        """The places in `rows` that are to be read [groups, size], filled up with -1."""
        places = np.array([at for at, row in enumerate(rows) if row not in self._kept], np.int32)
        # What is kept is computed alone, so that its rounding does not depend on the batch that asked first.
        size = 1 if self._keeps else max(int(SECONDS_IN_GROUP / self._durations[rows].max(initial=1)), 1)
        return np.pad(places, (0, -len(places) % size), constant_values=-1).reshape(-1, size)

    def _read(self, rows: np.ndarray, step: int, group: np.ndarray) -> tuple[np.ndarray, ...]:
        """The audio of one group, its lengths, and the utterances' places in the batch."""
        places = group[group >= 0]
        clean = [self._samples(row) for row in rows[places]]
        audio = [self._perturb(samples, row, step) for samples, row in zip(clean, rows[places], strict=True)]
        if self._recipe.augmentation.keep_clean and not self._keeps:
            audio, places = audio + clean, np.concatenate([places, places + len(rows)])
        return *pad(audio), places

    def _assemble(
        self, frames: np.ndarray, layout: np.ndarray, rows: np.ndarray, step: int
    ) -> tuple[np.ndarray, ...]:
        places, rooms, lengths = layout.T
        spans = zip(places, np.cumsum(rooms) - rooms, lengths, strict=True)
        computed = {at: frames[start : start + length] for at, start, length in spans}
        if self._keeps:
            self._kept.update({rows[at]: each.copy() for at, each in computed.items() if len(each)})
            once = [self._kept.get(row, frames[:0]) for row in rows]
            utterances = once * self._recipe.augmentation.copies
        else:
            utterances = [computed[at] for at in range(len(computed))]
        for at, row in enumerate(rows):
            utterances[at] = self._distort(utterances[at], row, step)
        # An idle replica still has to join in the sums, so it gets one row of length zero.
        return *pad(utterances or [frames[:0]]), *self._tokens(
            np.tile(rows, self._recipe.augmentation.copies)
        )

    def _read_cached(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Cached features are never augmented."""
        return *pad([self._samples(row) for row in rows] or [self._nothing]), *self._tokens(rows)

    def _tokens(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return pad([np.array(self._tokens_of(row), np.int32) for row in rows] or [_NO_TOKENS])

    def _samples(self, row: int) -> np.ndarray:
        """Or the cached features."""
        try:
            samples = (
                self._audio.read(row) if self._cache is None else self._cache.read(self._audio.span(row))
            )
        except InputError as error:
            self.unreadable[int(row)] = str(error)
            return self._nothing
        self.unreadable.pop(int(row), None)
        return samples

    def _perturb(self, samples: np.ndarray, row: int, step: int) -> np.ndarray:
        rate, config = self._recipe.features.sample_rate, self._recipe.augmentation
        if not config.changes_waveform:
            return samples
        random, batch_random = self._random(step, row, WAVEFORM_DRAWS), self._random(step, 0, BATCH_DRAWS)
        perturbed = perturb(samples, rate, config, self._noise, random, batch_random)
        return perturbed if len(perturbed) <= self._longest * rate else samples  # never words without audio

    def _distort(self, features: np.ndarray, row: int, step: int) -> np.ndarray:
        draws = self._random(step, row, SPECTROGRAM_DRAWS), self._random(step, 0, STRETCH_DRAWS)
        distorted = distort(features, self._durations[row], step, self._recipe.augmentation, *draws)
        most = max(len(features), self._longest * self._recipe.features.frames_per_second)
        return distorted if len(distorted) <= most else features

    def _random(self, step: int, row: int, purpose: int) -> np.random.Generator:
        """Keyed on the utterance, so that its augmentation is the same however its batch is split."""
        return np.random.default_rng([self._recipe.seed, step, row, purpose])


def _in_numpy(
    function: Callable, inputs: list[tf.Tensor], outputs: Sequence[tf.TensorSpec]
) -> list[tf.Tensor]:
    results = tf.numpy_function(function, inputs, [spec.dtype for spec in outputs], stateful=False)
    return [tf.ensure_shape(result, spec.shape) for result, spec in zip(results, outputs, strict=True)]
