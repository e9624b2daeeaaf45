"""Common operations with their gradients written out.

TensorFlow's own gradients allow for broadcasting, which takes more passes over the values and several
times the graph. The size of the graph decides how long the first training step takes.
"""

from collections.abc import Callable

import tensorflow as tf


@tf.custom_gradient
def multiply(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Of two tensors with one shape."""
    return first * second, lambda gradient: (gradient * second, gradient * first)


@tf.custom_gradient
def swish(values: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    gates = tf.sigmoid(values)
    return values * gates, lambda gradient: gradient * (gates + tf.raw_ops.SigmoidGrad(y=gates, dy=values))


@tf.custom_gradient
def gelu(values: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """The exact form, through erf, which is three times as quick as `tf.nn.gelu`'s erfc."""
    # LiteRT has no erf, and finds its own GELU only in this arrangement.
    twice_below = tf.math.erf(values * 0.7071067811865476) + 1

    def backward(gradient: tf.Tensor) -> tf.Tensor:
        density = 0.3989422804014327 * tf.exp(-0.5 * tf.square(values))
        return gradient * (0.5 * twice_below + values * density)

    return values * 0.5 * twice_below, backward


def layer_norm(values: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: float) -> tf.Tensor:
    """Over the last axis of [..., D], with `scale` and `offset` [D]."""
    return tf.custom_gradient(lambda x, a, b: _layer_norm(x, a, b, epsilon))(values, scale, offset)


def _layer_norm(
    values: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor, epsilon: float
) -> tuple[tf.Tensor, Callable]:
    last = tf.constant(-1)

    def mean(rows: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.Mean(input=rows, axis=last, keep_dims=True)

    centred = values - mean(values)
    factor = tf.math.rsqrt(mean(tf.square(centred)) + epsilon)
    standard = centred * factor

    def backward(gradient: tf.Tensor) -> tuple[tf.Tensor, ...]:
        scaled = gradient * scale
        inner = (scaled - mean(scaled) - standard * mean(scaled * standard)) * factor
        return inner, _sum_rows(gradient * standard), _sum_rows(gradient)

    return tf.nn.bias_add(standard * scale, offset), backward


def _sum_rows(values: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.BiasAddGrad(out_backprop=values)
