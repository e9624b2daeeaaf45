"""The branches of a layer that look at nearby frames. Each maps [B, T, width] to the same."""

import tensorflow as tf

from deep_speech.layers.normalization import MaskedBatchNorm
from seq2seq.config import Seq2SeqConfig
from seq2seq.encoders.mixers import Frames
from seq2seq.layers.basic import Dense, LayerNorm, gelu, swish
from seq2seq.layers.gradients import multiply
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.sequences import reflect


class Depthwise(Module):
    """Each channel's own convolution in time, padded at each utterance's own ends."""

    def __init__(
        self, scope: Scope, channels: int, size: int, mirrored: bool = False, bias: float = 0
    ) -> None:
        super().__init__(scope)
        self.mirrored = mirrored
        self.taps = self.weight("taps", (size, channels), fan_in_uniform)
        self.bias = self.weight("bias", (channels,), bias)

    def call(self, inputs: tf.Tensor, frames: Frames) -> tf.Tensor:
        inputs, margin = self.cast(inputs), self.taps.shape[0] // 2
        if self.mirrored:
            padded = reflect(inputs, frames.lengths, margin)
        else:
            padded = tf.pad(inputs * self.cast(frames.mask), [[0, 0], [margin, margin], [0, 0]])
        # With time as the image's width instead of its height, the taps' gradient is 40 times slower.
        filters = tf.reshape(self.cast(self.taps), [-1, 1, self.taps.shape[1], 1])
        outputs = tf.nn.depthwise_conv2d(tf.expand_dims(padded, 2), filters, [1, 1, 1, 1], "VALID")
        return tf.nn.bias_add(tf.squeeze(outputs, 2), self.cast(self.bias))


class ConvolutionModule(Module):
    """The Conformer's: a gated linear unit, a depthwise convolution, a norm, Swish, a dense layer."""

    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        width = config.width
        self.expand = Dense(scope / "expand", width, 2 * width)
        self.depthwise = Depthwise(scope / "depthwise", width, config.kernel_size)
        if config.follows_espnet:
            self.norm = MaskedBatchNorm(momentum=0.9, dtype=scope.policy, name=(scope / "norm").name)
            self.norm.build((None, None, width))
        else:
            self.norm = LayerNorm(scope / "norm", width)
        self.out = Dense(scope / "out", width, width)

    def call(self, inputs: tf.Tensor, frames: Frames) -> tf.Tensor:
        values, gates = tf.split(self.expand(inputs), 2, axis=-1)
        hidden = self.depthwise(multiply(values, tf.sigmoid(gates)), frames)
        if isinstance(self.norm, MaskedBatchNorm):
            return self.out(swish(self.norm(hidden, frames.mask, training=frames.noise.training)))
        return self.out(swish(self.cast(self.norm(hidden))))


class GatingMlp(Module):
    """The Branchformer's cgMLP: half of GELU(W x) is gated by a convolution of the other half."""

    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        half, self.dropout = config.gating_size // 2, config.dropout
        self.expand = Dense(scope / "expand", config.width, 2 * half)
        self.norm = LayerNorm(scope / "norm", half, config.norm_epsilon(1e-5))
        self.depthwise = Depthwise(
            scope / "depthwise", half, config.kernel_size, not config.follows_espnet, bias=1
        )
        self.out = Dense(scope / "out", half, config.width)

    def call(self, inputs: tf.Tensor, frames: Frames) -> tf.Tensor:
        values, gates = tf.split(gelu(self.expand(inputs)), 2, axis=-1)
        gated = multiply(values, self.depthwise(self.norm(gates), frames))
        return self.out(frames.noise.dropout(gated, self.dropout))
