"""One time step of each recurrent cell, with its derivative written by hand.

The equations and gate orders are Keras's, so the stock layers' weights fit. `driven` is the input's
projection and `recurrent` the previous output's, both [batch, gates * units]. A state is a tuple of
[batch, units] tensors whose first member is the output.
"""

from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

Tensors = tuple[tf.Tensor, ...]

_NORM_EPSILON = 1e-5

# Fused kernels: (y, dy) -> dx for y = sigmoid(x) and y = tanh(x).
_sigmoid_grad = tf.raw_ops.SigmoidGrad
_tanh_grad = tf.raw_ops.TanhGrad


class Cell(Protocol):
    state_count: int
    saved_count: int
    # Whether only `driven + recurrent` matters, so that the two have one gradient.
    additive: bool

    def forward(self, driven: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        """The next state, and what `backward` needs."""

    def backward(self, saved: Tensors, d_state: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        """Gradients of `driven`, `recurrent` and the previous state, the last leaving out its projection."""


class GruCell:
    state_count, saved_count, additive = 1, 5, False

    def forward(self, driven: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        driven_keep, driven_reset, driven_new = tf.split(driven, 3, axis=1)
        recurrent_keep, recurrent_reset, recurrent_new = tf.split(recurrent, 3, axis=1)
        keep = tf.sigmoid(driven_keep + recurrent_keep)
        reset = tf.sigmoid(driven_reset + recurrent_reset)
        new = tf.tanh(driven_new + reset * recurrent_new)
        gap = state[0] - new
        return (new + keep * gap,), (keep, reset, new, gap, recurrent_new)

    def backward(self, saved: Tensors, d_state: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        keep, reset, new, gap, recurrent_new = saved
        (d_output,) = d_state
        d_kept = d_output * keep
        d_new = _tanh_grad(y=new, dy=d_output - d_kept)
        d_keep = _sigmoid_grad(y=keep, dy=d_output * gap)
        d_reset = _sigmoid_grad(y=reset, dy=d_new * recurrent_new)
        d_driven = tf.concat([d_keep, d_reset, d_new], axis=1)
        return d_driven, tf.concat([d_keep, d_reset, d_new * reset], axis=1), (d_kept,)


class LstmCell:
    state_count, saved_count, additive = 2, 6, True

    def forward(self, driven: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        admit, keep, new, emit = tf.split(driven + recurrent, 4, axis=1)
        admit, keep, new, emit = tf.sigmoid(admit), tf.sigmoid(keep), tf.tanh(new), tf.sigmoid(emit)
        memory = keep * state[1] + admit * new
        squashed = tf.tanh(memory)
        return (emit * squashed, memory), (admit, keep, new, emit, squashed, state[1])

    def backward(self, saved: Tensors, d_state: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        admit, keep, new, emit, squashed, old_memory = saved
        d_output, d_memory = d_state
        d_memory += _tanh_grad(y=squashed, dy=d_output * emit)
        d_gates = [
            _sigmoid_grad(y=admit, dy=d_memory * new),
            _sigmoid_grad(y=keep, dy=d_memory * old_memory),
            _tanh_grad(y=new, dy=d_memory * admit),
            _sigmoid_grad(y=emit, dy=d_output * squashed),
        ]
        d_sum = tf.concat(d_gates, axis=1)
        return d_sum, d_sum, (tf.zeros_like(d_output), d_memory * keep)


class PlainCell:
    state_count, saved_count, additive = 1, 1, True

    def forward(self, driven: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        output = tf.tanh(driven + recurrent)
        return (output,), (output,)

    def backward(self, saved: Tensors, d_state: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        d_sum = _tanh_grad(y=saved[0], dy=d_state[0])
        return d_sum, d_sum, (tf.zeros_like(d_sum),)


@dataclass
class SliGruCell:
    """The stabilised light GRU (Moumen and Parcollet, 2023), which Keras does not have.

    [new; keep] = driven + LayerNorm(recurrent), the normalisation without scale or offset
    output = sigmoid(keep) * previous + (1 - sigmoid(keep)) * ReLU(new) * dropout
    """

    dropout: tf.Tensor | float  # [batch, units]: one mask for the whole sequence

    state_count, saved_count, additive = 1, 5, False

    def forward(self, driven: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        centred = recurrent - _mean(recurrent)
        variance = _mean(tf.square(centred))
        # A zero state normalises to zero with any gain. 1 / sqrt(epsilon) would overflow float16 gradients.
        gain = tf.math.rsqrt(variance + _NORM_EPSILON) * tf.sign(variance)
        normal = centred * gain
        new, keep = tf.split(driven + normal, 2, axis=1)
        new, keep = tf.nn.relu(new) * self.dropout, tf.sigmoid(keep)
        gap = state[0] - new
        return (new + keep * gap,), (keep, new, gap, normal, gain)

    def backward(self, saved: Tensors, d_state: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        keep, new, gap, normal, gain = saved
        (d_output,) = d_state
        d_kept = d_output * keep
        d_new = tf.raw_ops.ReluGrad(gradients=(d_output - d_kept) * self.dropout, features=new)
        d_sum = tf.concat([d_new, _sigmoid_grad(y=keep, dy=d_output * gap)], axis=1)
        return d_sum, (d_sum - _mean(d_sum) - normal * _mean(d_sum * normal)) * gain, (d_kept,)


def _mean(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(rows, axis=1, keepdims=True)
