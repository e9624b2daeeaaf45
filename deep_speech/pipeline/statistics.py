"""One pass over a sample of the training set, for the statistics of global normalisation."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from deep_speech.audio.features import log_spectrogram
from deep_speech.audio.statistics import Statistics
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Batching, Recipe
from deep_speech.corpora.manifest import Manifest
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.pipeline.utterances import NO_AUDIO, AudioSpans

# Frames of one recording are alike, so the error falls with the number of utterances, not with their length.
SAMPLE_UTTERANCES = 2000
SAMPLE_SECONDS = 8 * 3600
BATCHING = Batching(size=32, seconds=60)
THREADS = 4
LEAST_DEVIATION = 0.01  # a band that never varies in training may still do so later


def measure_statistics(manifest: Manifest, recipe: Recipe) -> Statistics | None:
    """Each band's mean and deviation over real, unaugmented frames. None where the recipe needs none."""
    if recipe.features.normalization != "global":
        return None
    sample = _sample(manifest, recipe.seed)
    audio = AudioSpans(sample, recipe.features.sample_rate)
    spectrogram = tf.function(
        lambda samples, counts: log_spectrogram(samples, counts, recipe.features), autograph=False
    ).get_concrete_function(tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32))

    def read(row: int) -> np.ndarray:
        try:
            return audio.read(row)
        except InputError:  # training reports the row when it gets there
            return NO_AUDIO

    def moments(rows: np.ndarray) -> np.ndarray:
        """[3, F]: the count of frames, their sum and the sum of their squares."""
        logs, lengths = map(np.asarray, spectrogram(*map(tf.constant, pad([read(row) for row in rows]))))
        frames = logs[np.arange(logs.shape[1]) < lengths[:, None]].astype(np.float64)
        return np.stack([np.full(frames.shape[1], len(frames)), frames.sum(0), np.square(frames).sum(0)])

    batches = BatchPlan(sample["duration"].to_numpy(), BATCHING, seed=0).batches(epoch=0)
    with ThreadPoolExecutor(THREADS) as pool:
        count, total, squares = np.sum(list(pool.map(moments, batches)), axis=0)
    if not count.all():
        raise InputError(
            f"None of the {len(sample)} training rows tried holds any sound that can be read, "
            f"such as {sample['path'].iloc[0]}. Check the audio files."
        )
    mean = total / count
    deviation = np.sqrt(np.maximum(squares / count - mean**2, LEAST_DEVIATION**2))
    return Statistics(mean.astype(np.float32), deviation.astype(np.float32))


def _sample(manifest: Manifest, seed: int) -> Manifest:
    count = min(len(manifest), SAMPLE_UTTERANCES)
    drawn = manifest.iloc[np.random.default_rng(seed).choice(len(manifest), count, replace=False)]
    return drawn[drawn["duration"].cumsum() <= SAMPLE_SECONDS]
