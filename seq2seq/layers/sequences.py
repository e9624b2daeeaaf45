"""Padded sequences and beams of hypotheses."""

import numpy as np
import tensorflow as tf

from deep_speech.core.masks import frame_mask
from deep_speech.core.scorer import State

__all__ = ["follow_parents", "frame_mask", "reflect"]


def reflect(padded: tf.Tensor, lengths: tf.Tensor, margin: int, bands: int | None = None) -> tf.Tensor:
    """[B, T, D] to [B, T + 2 * margin, D'], mirrored at each utterance's own ends. Padding is not read.

    A frame that is made of `bands` is mirrored at its two ends too.
    """
    rows, frames, _ = tf.unstack(tf.shape(padded))
    last = tf.maximum(lengths - 1, 0)[:, None]
    period = tf.maximum(2 * last, 1)
    places = tf.range(-margin, frames + margin) % period
    places = tf.minimum(places, period - places) + frames * tf.range(rows)[:, None]  # [B, T + 2 * margin]
    columns = np.pad(np.arange(bands), margin, "reflect").tolist() if bands else [0]
    bands = bands or 1
    channels = padded.shape[2] // bands
    gathered = tf.gather(tf.reshape(padded, [-1, channels]), places[:, :, None] * bands + columns)
    return tf.reshape(gathered, [rows, frames + 2 * margin, len(columns) * channels])


def follow_parents(state: State, parents: tf.Tensor) -> State:
    """`Scorer.select` for a nest of tensors [B * K, ...]."""
    rows = tf.reshape(parents + tf.range(tf.shape(parents)[0])[:, None] * tf.shape(parents)[1], [-1])
    return tf.nest.map_structure(lambda part: tf.gather(part, rows), state)
