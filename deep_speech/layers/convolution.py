"""Keeping two-dimensional convolutions on oneDNN's fast kernels."""

from collections.abc import Callable

import tensorflow as tf

from deep_speech.core.litert import is_for_litert


def never_alone(convolution: Callable[[tf.Tensor], tf.Tensor], images: tf.Tensor) -> tf.Tensor:
    """`convolution(images)` for [B, T, F, D]. A single image gets a blank companion.

    On AVX2 processors, TensorFlow 2.22 gives a batch of one to a reference kernel that is 500 times slower.
    """
    if is_for_litert():
        return convolution(images)
    count = tf.shape(images)[0]
    padded = tf.pad(images, [[0, tf.maximum(2 - count, 0)], [0, 0], [0, 0], [0, 0]])
    outputs = convolution(tf.ensure_shape(padded, [None, *images.shape[1:]]))
    return tf.ensure_shape(tf.slice(outputs, [0] * 4, [count, -1, -1, -1]), [None, *outputs.shape[1:]])


def convolve(images: tf.Tensor, filters: tf.Tensor, stride: int = 1) -> tf.Tensor:
    """Unpadded."""
    return never_alone(lambda batch: tf.nn.conv2d(batch, filters, stride, "VALID"), images)
