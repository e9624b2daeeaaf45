"""How the encoder knows the order of its frames: a wide convolution, and in WavLM a bias on attention."""

import math

import numpy as np
import tensorflow as tf

from seq2seq.layers.basic import Dense, gelu
from seq2seq.layers.module import Module, Scope
from seq2seq.pretrained.wav2vec2.architecture import Architecture
from seq2seq.pretrained.weights import BaseWeights, assign

CONVOLUTION = "encoder.pos_conv_embed.conv"
# The lengths and the directions of the normalised kernel, as older and newer PyTorch name them.
SPELLINGS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)
RUN_TAPS = 16


class PositionalConvolution(Module):
    """A grouped convolution over G groups of C channels, as one batch of matrix products.

    Its taps are cut into R runs. Each window of one run's width is multiplied by every run, and an output
    is the sum of the R products that line up with it. Whole windows would copy the input 128 times.
    """

    def __init__(self, scope: Scope, sizes: Architecture) -> None:
        super().__init__(scope)
        self.taps, self.groups = sizes.num_conv_pos_embeddings, sizes.num_conv_pos_embedding_groups
        self.channels, self.run = sizes.hidden_size // self.groups, math.gcd(self.taps, RUN_TAPS)
        self.runs = self.taps // self.run
        shape = (self.groups, self.run * self.channels, self.runs * self.channels)
        self.kernel = self.weight("kernel", shape, 0, multiplied=True)
        self.bias = self.weight("bias", (sizes.hidden_size,), 0)

    def load(self, weights: BaseWeights) -> None:
        groups, channels = self.groups, self.channels
        length, direction = SPELLINGS[f"{CONVOLUTION}.{SPELLINGS[0][0]}" not in weights]
        kernel = weights.take(f"{CONVOLUTION}.{direction}", groups * channels, channels, self.taps)
        norms = np.sqrt(np.square(kernel).sum((0, 1), np.float64)).astype(np.float32)
        kernel = kernel * (weights.take(f"{CONVOLUTION}.{length}", 1, 1, self.taps) / norms)
        kernel = kernel.reshape(groups, channels, channels, self.runs, self.run)  # [G, out, in, R, run]
        assign(self.kernel, kernel.transpose(0, 4, 2, 3, 1).reshape(self.kernel.shape))
        assign(self.bias, weights.take(f"{CONVOLUTION}.bias", groups * channels))

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """[B, T, D], zero at the padding, to float32 [B, T, D]."""
        groups, channels, run = self.groups, self.channels, self.run
        rows, frames, _ = tf.unstack(tf.shape(inputs))
        grouped = tf.transpose(tf.reshape(self.cast(inputs), [rows, frames, groups, channels]), [2, 0, 1, 3])
        grouped = tf.reshape(
            tf.pad(grouped, [[0, 0], [0, 0], [run, run], [0, 0]]), [groups * rows, -1, channels]
        )
        last = frames + run  # the first window and this one hold only zeros, and stand for all beyond them
        windows = tf.gather(grouped, tf.range(last + 1)[:, None] + tf.range(run), axis=1)
        products = tf.matmul(tf.reshape(windows, [groups, -1, run * channels]), self.cast(self.kernel))
        products = tf.reshape(products, [groups * rows, -1, channels])  # [G * B, windows * R, C]
        starts = tf.range(frames) + run - self.taps // 2
        sums = tf.add_n(
            [
                tf.gather(products, tf.clip_by_value(starts + run * part, 0, last) * self.runs + part, axis=1)
                for part in range(self.runs)
            ]
        )
        sums = tf.transpose(
            tf.reshape(tf.cast(sums, tf.float32), [groups, rows, frames, channels]), [1, 2, 0, 3]
        )
        return gelu(tf.reshape(sums, [rows, frames, groups * channels]) + self.bias.value)


class DistanceBias(Module):
    """WavLM's bias for each head and distance. Far distances share buckets, on a logarithmic scale."""

    def __init__(self, scope: Scope, sizes: Architecture) -> None:
        super().__init__(scope)
        self.table = self.weight("table", (sizes.num_buckets, sizes.num_attention_heads), 0)
        self.reach = sizes.max_bucket_distance
        side = sizes.num_buckets // 2
        exact = side // 2
        offsets = np.arange(-self.reach, self.reach + 1)  # from the query to the key
        # In float32, as in training, since a distance may lie on the edge of a bucket.
        growth = np.log(np.maximum(abs(offsets), exact).astype(np.float32) / exact) / math.log(
            self.reach / exact
        )
        far = np.minimum(exact + (growth * (side - exact)).astype(int), side - 1)
        self._buckets = np.where(abs(offsets) < exact, abs(offsets), far) + side * (offsets > 0)

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        """[H, T, T] for T frames."""
        offsets = tf.clip_by_value(tf.range(frames) - tf.range(frames)[:, None], -self.reach, self.reach)
        by_offset = tf.gather(self.table.value, self._buckets.astype(np.int32))
        return self.cast(tf.transpose(tf.gather(by_offset, offsets + self.reach), [2, 0, 1]))


class Gate(Module):
    """How much of the distance bias each head takes at each query."""

    def __init__(self, scope: Scope, sizes: Architecture) -> None:
        super().__init__(scope)
        self.projection = Dense(scope / "projection", sizes.hidden_size // sizes.num_attention_heads, 8)
        self.gain = self.weight("gain", (1, sizes.num_attention_heads, 1, 1), 1)

    def call(self, heads: tf.Tensor) -> tf.Tensor:
        """The attention's input, split into [B, H, T, D], to [B, H, T, 1]."""
        halves = tf.split(tf.cast(self.projection(heads), tf.float32), 2, axis=3)
        first, second = (tf.sigmoid(tf.reduce_sum(half, 3, keepdims=True)) for half in halves)
        return self.cast(first * (second * self.gain.value - 1) + 2)
