"""Tensors with a row for each of an utterance's K hypotheses. A slot that scores `IMPOSSIBLE` is empty."""

import tensorflow as tf

IMPOSSIBLE = float("-inf")


def only(allowed: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    return tf.where(allowed, scores, tf.constant(IMPOSSIBLE, scores.dtype))


def take(values: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
    """From values [B, K, ...], the rows `slots` [B, K] of each utterance."""
    return tf.gather(values, slots, batch_dims=1)


def with_columns(scores: tf.Tensor, columns: tf.Tensor | int, values: tf.Tensor) -> tf.Tensor:
    """Scores [B, K, V] with `values` at each row's `columns`: one for all rows, [B, K] or [B, K, C].

    It is several times quicker than `tf.where` with a mask, and can work in place.
    """
    shape = tf.shape(scores)
    rows = tf.range(shape[0] * shape[1])[:, None]
    places = rows * shape[2] + (
        columns if isinstance(columns, int) else tf.reshape(columns, [tf.size(rows), -1])
    )
    flat = tf.reshape(scores, [-1])
    flat = tf.tensor_scatter_nd_update(flat, tf.reshape(places, [-1, 1]), tf.reshape(values, [-1]))
    return tf.reshape(flat, shape)
