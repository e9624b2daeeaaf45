"""Attention over long sequences, a few heads at a time.

One head's scores over 1,500 frames fit a processor's cache, and a whole batch's do not. They are computed
again for the gradient, as keeping them would take more memory than the rest of the encoder.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

SHORT_FRAMES = 500  # up to this length, an utterance's heads go together


def attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
    """softmax(queries keysᵀ + bias) values. All are [B, H, T, D] but the bias, which is [B, 1, 1, T]."""
    heads = queries.shape[1]
    biases = [] if bias is None else [tf.tile(tf.cast(bias, queries.dtype), [1, heads, 1, 1])]

    @tf.custom_gradient
    def blend(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        (outputs,) = _in_blocks(_forward, [*inputs, *biases], results=1)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            return _in_blocks(_backward, [upstream, outputs, *inputs, *biases], results=3)

        return outputs, gradient

    return blend(queries, keys, values)


def _weights(queries: tf.Tensor, keys: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
    scores = tf.matmul(queries, keys, transpose_b=True)
    return tf.nn.softmax(scores if bias is None else scores + bias)


def _forward(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, bias: tf.Tensor | None = None
) -> list[tf.Tensor]:
    return [tf.matmul(_weights(queries, keys, bias), values)]


def _backward(
    upstream: tf.Tensor,
    outputs: tf.Tensor,
    queries: tf.Tensor,
    keys: tf.Tensor,
    values: tf.Tensor,
    bias: tf.Tensor | None = None,
) -> list[tf.Tensor]:
    weights = _weights(queries, keys, bias)
    means = tf.reduce_sum(upstream * outputs, axis=-1, keepdims=True)
    # As one more column the means are subtracted inside the product, which saves a pass over the scores.
    rows, columns = tf.concat([upstream, -means], -1), tf.concat([values, tf.ones_like(means)], -1)
    scores = weights * tf.matmul(rows, columns, transpose_b=True)
    return [
        tf.matmul(scores, keys),
        tf.matmul(scores, queries, transpose_a=True),
        tf.matmul(weights, upstream, transpose_a=True),
    ]


def _in_blocks(function: Callable, parts: Sequence[tf.Tensor], results: int) -> list[tf.Tensor]:
    """Maps over the heads of `parts` [B, H, ...]. Each result is shaped like the first of them."""
    first, shape = parts[0], tf.shape(parts[0])

    def over(axes: int, at_once: int) -> list[tf.Tensor]:
        """The first `axes` are joined into the one that is mapped over."""
        blocks = [tf.reshape(part, tf.concat([[-1], tf.shape(part)[axes:]], 0)) for part in parts]
        mapped = tf.map_fn(
            lambda block: function(*block),
            blocks,
            fn_output_signature=[first.dtype] * results,
            parallel_iterations=at_once,
        )
        return [tf.reshape(result, shape) for result in mapped]

    # A single head goes as plain matrices, whose products are quicker than those of a batch of one.
    mapped = tf.cond(shape[2] <= SHORT_FRAMES, lambda: over(1, 1), lambda: over(2, 2))
    return [tf.ensure_shape(result, first.shape) for result in mapped]
