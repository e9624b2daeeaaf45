"""Strided convolutions from features to fewer, wider frames.

SpeechBrain's block:  LeakyReLU(LN(Conv(x))), padded by reflection, with LN over bands and channels
ESPnet's block:       ReLU(Conv(x)), unpadded
"""

import tensorflow as tf

from deep_speech.layers.convolution import convolve
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.layers.basic import Dense, LayerNorm, leaky_relu
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import frame_mask, reflect


class Conv2d(Module):
    """Unpadded, from rows [B, T, F * inputs] to rows [B, T', F' * outputs]. Channels run fastest."""

    def __init__(self, scope: Scope, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__(scope)
        self.stride = stride
        self.filters = self.weight("filters", (kernel, kernel, inputs, outputs), fan_in_uniform)
        self.bias = self.weight("bias", (outputs,), 0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        channels, shape = self.filters.shape[2], tf.shape(rows)
        images = tf.reshape(self.cast(rows), [shape[0], shape[1], rows.shape[2] // channels, channels])
        images = convolve(images, self.cast(self.filters), (self.stride, self.stride))
        images = tf.nn.bias_add(images, self.cast(self.bias))
        return tf.reshape(images, [shape[0], tf.shape(images)[1], images.shape[2:].num_elements()])


class NormalizedBlock(Module):
    def __init__(self, scope: Scope, block: Convolution, inputs: int, bands: int, dropout: float) -> None:
        """`bands` are those of the output."""
        super().__init__(scope)
        self.block, self.dropout = block, dropout
        self.convolution = Conv2d(scope / "convolution", inputs, block.channels, block.kernel, block.stride)
        self.norm = LayerNorm(scope / "norm", bands * block.channels)
        if block.shortcut:
            self.shortcut = Conv2d(scope / "shortcut", inputs, block.channels, 1, block.stride)
            self.shortcut_norm = LayerNorm(scope / "shortcut_norm", bands * block.channels)

    def call(self, rows: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        margin, bands = self.block.kernel // 2, rows.shape[2] // self.convolution.filters.shape[2]
        outputs = self.convolution(reflect(rows, lengths, margin, bands) if margin else rows)
        outputs = noise.dropout(leaky_relu(self.cast(self.norm(outputs))), self.dropout)
        if self.block.shortcut:
            outputs = noise.dropout(
                outputs + self.cast(self.shortcut_norm(self.shortcut(rows))), self.dropout
            )
        return outputs


class PlainBlock(Module):
    def __init__(self, scope: Scope, block: Convolution, inputs: int) -> None:
        super().__init__(scope)
        self.block = block
        self.convolution = Conv2d(scope / "convolution", inputs, block.channels, block.kernel, block.stride)

    def call(self, rows: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        shortfall = tf.maximum(self.block.kernel - tf.shape(rows)[1], 0)
        rows = tf.ensure_shape(tf.pad(rows, [[0, 0], [0, shortfall], [0, 0]]), [None, None, rows.shape[2]])
        return tf.nn.relu(self.convolution(rows))


class FrontEnd(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, feature_size: int) -> None:
        super().__init__(scope)
        self.config, self.blocks = config, []
        bands, channels = feature_size, 1
        for index, block in enumerate(config.convolutions):
            place, bands = scope / "blocks" / index, config.bands_after(block, bands)
            self.blocks.append(
                PlainBlock(place, block, channels)
                if config.follows_espnet
                else NormalizedBlock(place, block, channels, bands, config.front_end_dropout)
            )
            channels = block.channels
        self.projection = Dense(scope / "projection", bands * channels, config.width)

    def call(self, features: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, T, F] to float32 [B, T', width], and its lengths."""
        rows = tf.where(frame_mask(lengths, features, tf.bool), features, 0.0)
        for block in self.blocks:
            rows = block(rows, lengths, noise)
            lengths = tf.maximum(self.config.after(block.block, lengths), 0)
        stream = tf.cast(self.projection(rows), tf.float32)
        return (stream * self.config.width**0.5 if self.config.follows_espnet else stream), lengths
