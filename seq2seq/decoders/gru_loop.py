"""The part of the GRU decoder that has to run one token at a time.

As in `deep_speech.layers.scan`, the backward pass is written by hand, so that each kernel's gradient is
one product after the loop. Products use the kernels' type; states and attention are float32.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from deep_speech.layers.cells import GruCell, Tensors
from deep_speech.layers.products import Product, kernel_gradient, times
from deep_speech.layers.scan import Arrays, Steps, as_float32
from seq2seq.decoders.location import Frames, Look

_CELL = GruCell()


class Kernels(NamedTuple):
    context: tf.Tensor  # [A, 3 * A]
    recurrent: tf.Tensor  # [A, 3 * A]
    recurrent_bias: tf.Tensor  # [3 * A]
    query: tf.Tensor  # [A, A]


class Stepper:
    """The GRU's share of one step. Make it before the loop, as it prepares the kernels."""

    def __init__(self, kernels: Kernels) -> None:
        self._from_context, self._to_query = _in_float32(kernels.context), _in_float32(kernels.query)
        self._from_state, self._bias = times(kernels.recurrent), kernels.recurrent_bias

    def __call__(
        self, driven: tf.Tensor, context: tf.Tensor, state: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        """The next state [rows, A], its query, and what the cell saves. `driven` is the token's share."""
        driven = as_float32(driven) + self._from_context(context)
        recurrent = as_float32(tf.nn.bias_add(self._from_state(tf.cast(state, self._bias.dtype)), self._bias))
        (state,), saved = _CELL.forward(driven, recurrent, (state,))
        return state, self._to_query(state), saved


class _Pass(NamedTuple):
    states: tf.Tensor  # [U, B, A]
    contexts: tf.Tensor  # [U, B, A]
    saved: Arrays  # a Look, then the cell's tensors


def teacher_forced(
    driven: tf.Tensor, dropout: tf.Tensor, kernels: Kernels, frames: Frames, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """States and contexts [U, B, A], for the tokens' share of the gates [U, B, 3 * A].

    `dropout` [U, B, A] multiplies the context that each step reads.
    """
    if not training:
        return _forward(driven, dropout, kernels, frames, keep=False)[:2]
    inputs = (driven, dropout, kernels, frames)

    @tf.custom_gradient
    def differentiable(*flat: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., list]]:
        driven, dropout, kernels, frames = tf.nest.pack_sequence_as(inputs, flat)
        forward = _forward(driven, dropout, kernels, frames, keep=True)

        def gradients(d_states: tf.Tensor, d_contexts: tf.Tensor) -> list[tf.Tensor | None]:
            d_driven, d_kernels, d_frames = _backward(d_states, d_contexts, forward, dropout, kernels, frames)
            return [d_driven, None, *d_kernels, *d_frames]

        return (forward.states, forward.contexts), gradients

    return differentiable(*tf.nest.flatten(inputs))


def _forward(driven: tf.Tensor, dropout: tf.Tensor, kernels: Kernels, frames: Frames, keep: bool) -> _Pass:
    steps, advance = Steps(tf.shape(driven)[0]), Stepper(kernels)
    driven_at, dropout_at = steps.unstack(driven), steps.unstack(dropout)

    def step(u: tf.Tensor, state: tf.Tensor, context: tf.Tensor, weights: tf.Tensor, arrays: Arrays) -> tuple:
        next_state, query, saved = advance(driven_at.read(u), context * dropout_at.read(u), state)
        look = frames.look(tf.expand_dims(query, 1), weights)
        next_context = tf.squeeze(tf.matmul(look.weights, frames.values), 1)
        carried = shaped_like((next_state, next_context, look.weights), (state, context, weights))
        return *carried, _write(arrays, u, (next_state, next_context, *look, *saved))

    zeros = tf.zeros_like(frames.values[:, 0])
    count = 2 + (len(Look._fields) + _CELL.saved_count if keep else 0)
    arrays = tuple(steps.array(tf.float32) for _ in range(count))
    *_, arrays = steps.loop(step, (zeros, zeros, frames.even_weights(), arrays))
    return _Pass(_stack(arrays[0], zeros.shape[1]), _stack(arrays[1], zeros.shape[1]), arrays[2:])


def _backward(
    d_states: tf.Tensor,
    d_contexts: tf.Tensor,
    forward: _Pass,
    dropout: tf.Tensor,
    kernels: Kernels,
    frames: Frames,
) -> tuple[tf.Tensor, Kernels, Frames]:
    steps, dtype, size = Steps(tf.shape(d_states)[0]), kernels.query.dtype, kernels.query.shape[0]
    d_state_at, d_context_at, dropout_at = map(steps.unstack, (d_states, d_contexts, dropout))
    back_to_context, back_to_state, back_from_query = (
        _in_float32(kernel, transposed=True) for kernel in (kernels.context, kernels.recurrent, kernels.query)
    )

    def step(u: tf.Tensor, carried: Tensors, totals: Tensors, arrays: Arrays) -> tuple:
        saved = tuple(array.read(u) for array in forward.saved)
        d_context = carried[1] + d_context_at.read(u)
        d_weights = tf.matmul(tf.expand_dims(d_context, 1), frames.values, transpose_b=True)
        d_keys, d_score, d_features, d_kernels = frames.backward(Look(*saved[:3]), d_weights)
        d_query = d_kernels[:, -1]
        d_state = carried[0] + d_state_at.read(u) + back_from_query(d_query)
        d_driven, d_recurrent, (d_state,) = _CELL.backward(saved[3:], (d_state,))
        earlier = (
            d_state + back_to_state(d_recurrent),
            back_to_context(d_driven) * dropout_at.read(u),
        )
        sums = (totals[0] + d_keys, totals[1] + d_score, totals[2] + d_kernels)
        arrays = _write(arrays, u, (d_driven, d_recurrent, d_query, d_context, d_features))
        return shaped_like(earlier, carried), shaped_like(sums, totals), arrays

    channels = frames.filters.shape[1]
    zeros = tf.zeros_like(frames.values[:, 0])
    totals = (
        tf.zeros_like(frames.keys),
        tf.zeros([size]),
        tf.zeros([tf.shape(zeros)[0], channels + 1, size]),
    )
    start = ((zeros, zeros), totals, tuple(steps.array(tf.float32) for _ in range(5)))
    _, (d_keys, d_score, d_kernels), arrays = steps.loop(step, start, backwards=True)

    d_driven, d_recurrent = (tf.cast(_stack(array, 3 * size), dtype) for array in arrays[:2])
    d_queries, d_contexts = (_stack(array, size) for array in arrays[2:4])
    states = tf.cast(forward.states, dtype)
    weights = forward.saved[0].stack()  # [U, B, 1, T]
    previous = tf.concat([frames.even_weights()[None], weights[:-1]], 0)
    d_values = tf.matmul(tf.transpose(tf.squeeze(weights, 2), [1, 2, 0]), tf.transpose(d_contexts, [1, 0, 2]))
    return (
        d_driven,
        Kernels(
            context=kernel_gradient(tf.cast(forward.contexts[:-1] * dropout[1:], dtype), d_driven[1:]),
            recurrent=kernel_gradient(states[:-1], d_recurrent[1:]),
            recurrent_bias=tf.raw_ops.BiasAddGrad(out_backprop=d_recurrent),
            query=kernel_gradient(states, tf.cast(d_queries, dtype)),
        ),
        Frames(
            keys=d_keys,
            values=d_values,
            valid=None,
            filters=frames.filters_gradient(previous, arrays[4].stack()),
            location_kernel=tf.reduce_sum(d_kernels[:, :-1], 0),
            score=d_score,
        ),
    )


def _in_float32(kernel: tf.Tensor, transposed: bool = False) -> Product:
    """From float32 rows to float32 rows, whatever the kernel's type."""
    project = times(kernel, transposed)
    return lambda rows: as_float32(project(tf.cast(rows, kernel.dtype)))


def _write(arrays: Arrays, place: tf.Tensor, values: Tensors) -> Arrays:
    """Values beyond the last array are not kept."""
    return tuple(array.write(place, value) for array, value in zip(arrays, values, strict=False))


def _stack(array: tf.TensorArray, size: int) -> tf.Tensor:
    return tf.ensure_shape(array.stack(), [None, None, size])


def shaped_like[Parts: tuple](values: Parts, models: Tensors) -> Parts:
    """A graph loop needs each static shape to come round unchanged."""
    for value, model in zip(values, models, strict=True):
        value.set_shape(model.shape)
    return values
