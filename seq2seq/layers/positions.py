"""Position signals."""

import numpy as np
import tensorflow as tf


def sinusoids(positions: tf.Tensor, size: int) -> tf.Tensor:
    """Positions [...] to float32 [..., size]: sines in the even channels and cosines in the odd."""
    angles = _angles(positions, size)
    return _interleave(tf.sin(angles), tf.cos(angles))


def rotate(heads: tf.Tensor) -> tf.Tensor:
    """Turns each pair of neighbouring channels of [B, H, T, D] by an angle that grows with time."""
    angles = _angles(tf.range(tf.shape(heads)[2]), heads.shape[-1])
    cosines, sines = (
        tf.cast(_interleave(part, part), heads.dtype) for part in (tf.cos(angles), tf.sin(angles))
    )
    # (x, y) -> (-y, x) as a product, which is far quicker than strided slices.
    quarter_turn = np.kron(np.eye(heads.shape[-1] // 2), [[0, 1], [-1, 0]])
    return heads * cosines + tf.matmul(heads, tf.constant(quarter_turn, heads.dtype)) * sines


def _angles(positions: tf.Tensor, size: int) -> tf.Tensor:
    rates = np.exp(np.arange(0, size, 2, dtype=np.float32) * np.float32(-np.log(10000) / size))
    return tf.cast(positions, tf.float32)[..., None] * rates


def _interleave(even: tf.Tensor, odd: tf.Tensor) -> tf.Tensor:
    size = 2 * even.shape[-1]
    joined = tf.reshape(tf.stack([even, odd], -1), tf.concat([tf.shape(even)[:-1], [size]], 0))
    joined.set_shape([*even.shape[:-1], size])
    return joined
