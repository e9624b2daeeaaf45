"""Tensors with a row for each of an utterance's K hypotheses. A slot that scores `IMPOSSIBLE` is empty."""

import tensorflow as tf

IMPOSSIBLE = float("-inf")


def only(allowed: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, scores, tf.constant(IMPOSSIBLE, scores.dtype))


def take(values: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
    """From values [B, K, ...], the rows `slots` [B, K] of each utterance."""
    return tf.gather(values, slots, batch_dims=1)


def with_column(scores: tf.Tensor, columns: tf.Tensor | int, values: tf.Tensor) -> tf.Tensor:
    """Scores [B, K, V] with one class of each row set to `values` [B, K]. It can work in place."""
    shape = tf.shape(scores)
    places = tf.range(shape[0] * shape[1]) * shape[2] + tf.reshape(columns, [-1])
    flat = tf.tensor_scatter_nd_update(tf.reshape(scores, [-1]), places[:, None], tf.reshape(values, [-1]))
    return tf.reshape(flat, shape)
