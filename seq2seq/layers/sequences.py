"""Padded sequences and beams of hypotheses."""

import tensorflow as tf

from deep_speech.core.scorer import State


def frame_mask(lengths: tf.Tensor, padded: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """[B, T, 1], one at the real frames of `padded` [B, T, ...]."""
    return tf.sequence_mask(lengths, tf.shape(padded)[1], dtype)[:, :, None]


def reflect_in_time(padded: tf.Tensor, lengths: tf.Tensor, margin: int) -> tf.Tensor:
    """[B, T, ...] to [B, T + 2 * margin, ...], mirrored at each utterance's own ends. Padding is not read."""
    last = tf.maximum(lengths - 1, 0)[:, None]
    period = tf.maximum(2 * last, 1)
    places = tf.range(-margin, tf.shape(padded)[1] + margin) % period
    return tf.gather(padded, tf.minimum(places, period - places), batch_dims=1)


def follow_parents(state: State, parents: tf.Tensor) -> State:
    """`Scorer.select` for a nest of tensors [B * K, ...]."""
    rows = tf.reshape(parents + tf.range(tf.shape(parents)[0])[:, None] * tf.shape(parents)[1], [-1])
    return tf.nest.map_structure(lambda part: tf.gather(part, rows), state)
