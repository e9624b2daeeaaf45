"""Which frames of a padded batch are real."""

import tensorflow as tf


def frame_mask(lengths: tf.Tensor, padded: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """[B, T, 1], one at the real frames of `padded` [B, T, ...]."""
    return tf.sequence_mask(lengths, tf.shape(padded)[1], dtype)[:, :, None]
