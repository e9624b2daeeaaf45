"""Location-aware attention (Chorowski et al., 2015), with its derivative written by hand.

    energy[t] = score . tanh(keys[t] + query + (filters * previous weights)[t] @ location_kernel)
    weights = softmax(energy) over the real frames
    context = sum of weights[t] * values[t]

K hypotheses share each utterance's keys and values. A is the inner size and C the number of filters.
The time goes into passes over [B, K, T, A], so the query rides in the product that spreads the
C location features over A, as the coefficient of one more feature that is always 1. All is float32.
"""

from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from deep_speech.layers.convolution import convolve
from deep_speech.layers.scan import Steps
from seq2seq.config import Seq2SeqConfig
from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.sequences import frame_mask

# A wide beam is scored a few hypotheses at a time, in blocks of about this many values.
BLOCK_VALUES = 2**20
_FORBIDDEN = -1e30


class Look(NamedTuple):
    """One step's attention, and what its derivative needs."""

    weights: tf.Tensor  # [B, K, T]
    features: tf.Tensor  # [B, K, T, C + 1]
    hidden: tf.Tensor  # [B, K, T, A]


class Frames(NamedTuple):
    """What attention reads at every step."""

    keys: tf.Tensor  # [B, T, A], with the biases of all three terms
    values: tf.Tensor  # [B, T, A]
    valid: tf.Tensor  # [B, 1, T], boolean
    filters: tf.Tensor  # [width, C]
    location_kernel: tf.Tensor  # [C, A]
    score: tf.Tensor  # [A]

    def even_weights(self) -> tf.Tensor:
        """[B, 1, T]"""
        valid = tf.cast(self.valid, tf.float32)
        return valid / tf.reduce_sum(valid, -1, keepdims=True)

    def look(self, queries: tf.Tensor, previous: tf.Tensor) -> Look:
        """For queries [B, K, A] and the weights [B, K, T] of the step before."""
        shape, (channels, size) = tf.shape(previous), self.location_kernel.shape
        features = convolve(self._padded(previous)[:, None, :, None], self.filters[None, :, None])
        features = tf.reshape(features, [shape[0], shape[1], shape[2], channels])
        features = tf.concat([features, tf.ones_like(previous)[..., None]], 3)
        kernels = tf.tile(self.location_kernel[None, None], [shape[0], shape[1], 1, 1])
        hidden = tf.matmul(features, tf.concat([kernels, queries[:, :, None]], 2))
        hidden = tf.tanh(hidden + self.keys[:, None])
        energies = tf.reshape(tf.matmul(tf.reshape(hidden, [-1, size]), self.score[:, None]), shape)
        return Look(tf.nn.softmax(tf.where(self.valid, energies, _FORBIDDEN)), features, hidden)

    def weights(self, queries: tf.Tensor, previous: tf.Tensor) -> tf.Tensor:
        """`look(...).weights`, in memory that does not grow with K."""
        count = previous.shape[1]
        if count == 1:
            return self.look(queries, previous).weights
        stride = tf.maximum(BLOCK_VALUES // tf.maximum(tf.size(self.keys), 1), 1)
        blocks = Steps((count + stride - 1) // stride)

        def attend(index: tf.Tensor, done: tf.TensorArray) -> tuple[tf.TensorArray]:
            block = slice(index * stride, (index + 1) * stride)
            weights = self.look(queries[:, block], previous[:, block]).weights
            return (done.write(index, tf.transpose(weights, [1, 0, 2])),)

        # Joined after the loop: a tensor that grows in a nested loop stalls the graph optimiser for seconds.
        (done,) = blocks.loop(attend, (tf.TensorArray(tf.float32, blocks.count, infer_shape=False),))
        return tf.reshape(tf.transpose(done.concat(), [1, 0, 2]), tf.shape(previous))

    def backward(self, look: Look, d_weights: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For K = 1, gradients of keys, score, the filters' outputs, and [location_kernel; query] by row."""
        d_energies = look.weights * (d_weights - tf.reduce_sum(look.weights * d_weights, -1, keepdims=True))
        d_energies = tf.reshape(d_energies, [-1, 1])
        hidden = tf.reshape(look.hidden, [-1, self.score.shape[0]])
        d_score = tf.matmul(d_energies, hidden, transpose_a=True)[0]
        d_sums = tf.raw_ops.TanhGrad(y=hidden, dy=tf.matmul(d_energies, self.score[None]))
        d_features = tf.matmul(d_sums, self.location_kernel, transpose_b=True)  # [B * T, C]
        d_keys = tf.reshape(d_sums, tf.shape(self.keys))
        d_kernels = tf.matmul(tf.squeeze(look.features, 1), d_keys, transpose_a=True)  # [B, C + 1, A]
        return d_keys, d_score, d_features, d_kernels

    def filters_gradient(self, previous: tf.Tensor, d_features: tf.Tensor) -> tf.Tensor:
        """Summed over every step: previous [..., T], and the d_features of `backward` in the same order."""
        # A convolution whose channels are the rows. The stock gradient of a wide filter is far slower.
        d_features = tf.reshape(d_features, [-1, tf.shape(previous)[-1], self.filters.shape[1]])
        image, kernel = tf.transpose(self._padded(previous)), tf.transpose(d_features, [1, 0, 2])
        return tf.reshape(convolve(image[None, None], kernel[None]), self.filters.shape)

    def _padded(self, weights: tf.Tensor) -> tf.Tensor:
        """[..., T] to [rows, T + width - 1], through which no gradient flows."""
        reach = self.filters.shape[0] // 2
        rows = tf.reshape(tf.stop_gradient(weights), [-1, tf.shape(weights)[-1]])
        return tf.pad(rows, [[0, 0], [reach, reach]])


class LocationAttention(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        size, channels = config.decoder_size, config.location_channels
        in_float32 = replace(scope, precision="float32")  # for the weights that are read as they are
        self.key = Dense(scope / "key", config.width, size, start=fan_in_uniform)
        self.value = Dense(scope / "value", config.width, size, start=fan_in_uniform)
        self.query = Dense(in_float32 / "query", size, size, start=fan_in_uniform)
        self.location = Dense(in_float32 / "location", channels, size, start=fan_in_uniform)
        self.filters = self.weight("filters", (2 * config.location_reach + 1, channels), fan_in_uniform)
        self.score = self.weight("score", (size,), lambda random, _: fan_in_uniform(random, (size, 1))[:, 0])

    def call(self, memory: tf.Tensor, lengths: tf.Tensor) -> Frames:
        memory = tf.where(frame_mask(lengths, memory, tf.bool), memory, 0.0)
        keys = tf.cast(self.key(memory), tf.float32) + tf.add(self.query.bias, self.location.bias)
        # The weights sum to 1, so projecting the frames equals projecting their weighted sum.
        values = tf.cast(self.value(memory), tf.float32)
        # An empty row attends to one frame of zeros.
        valid = tf.sequence_mask(tf.maximum(lengths, 1), tf.shape(memory)[1])[:, None]
        weights = (self.filters, self.location.kernel, self.score)
        return Frames(keys, values, valid, *(tf.convert_to_tensor(weight.value) for weight in weights))
