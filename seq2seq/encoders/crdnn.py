"""The CRDNN encoder: convolutions, recurrent layers, dense layers.

each convolution block:  x <- dropout(MaxPool(twice LeakyReLU(LayerNorm(Conv(x))))), pooling 2 bands
x <- MaxPool(x) in time, flattened band by band
each recurrent layer:    x <- [forward(x); backward(x)], then a dense layer with `rnn_projection`
each dense block:        x <- dropout(LeakyReLU(BatchNorm(Dense(x))))
"""

import tensorflow as tf

from deep_speech.layers.cells import SliGruCell
from deep_speech.layers.normalization import MaskedBatchNorm
from deep_speech.layers.recurrent import Recurrent
from deep_speech.layers.scan import Scan
from seq2seq.config import BAND_POOLING, Convolution, Seq2SeqConfig
from seq2seq.encoders.front_end import NormalizedBlock
from seq2seq.layers.basic import Dense, leaky_relu
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.layers.orthogonal import orthogonal
from seq2seq.layers.sequences import frame_mask


class ConvolutionBlock(Module):
    """Rows [B, T, bands * inputs] to rows [B, T, bands // 2 * channels]. Dropout removes whole bands."""

    def __init__(self, scope: Scope, sizes: Convolution, inputs: int, bands: int, dropout: float) -> None:
        super().__init__(scope)
        self.bands, self.channels, self.dropout = bands, sizes.channels, dropout
        unstrided = Convolution(sizes.channels, sizes.kernel, stride=1)
        self.first = NormalizedBlock(scope / 0, unstrided, inputs, bands, dropout=0)
        self.second = NormalizedBlock(scope / 1, unstrided, sizes.channels, bands, dropout=0)

    def call(self, rows: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        rows = self.second(self.first(rows, lengths, noise), lengths, noise)
        shape, bands = tf.shape(rows), self.bands // BAND_POOLING
        images = tf.reshape(rows, [shape[0], shape[1], self.bands, self.channels])
        images = tf.nn.max_pool2d(images, (1, BAND_POOLING), (1, BAND_POOLING), "VALID")
        rows = tf.reshape(images, [shape[0], shape[1], bands * self.channels])
        if noise.training and self.dropout:
            kept = noise.dropout(tf.ones([shape[0], 1, bands], rows.dtype), self.dropout)
            rows *= tf.repeat(kept, self.channels, axis=2)
        return rows


class Lstm(Module):
    """Inputs [T, B, D] and mask [T, B, 1] to both directions' outputs [T, B, 2 * units]."""

    def __init__(self, scope: Scope, inputs: int, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        self.directions = Recurrent(
            "lstm",
            config.rnn_size,
            bidirectional=True,
            random_start=scope.random is not None,
            second_bias=True,
            dtype=scope.policy,
            name=scope.name,
        )
        self.directions.build((None, None, inputs))
        self._on_gpu = "GPU" in self.directions.weights[0].value.device

    def call(self, inputs: tf.Tensor, valid: tf.Tensor, noise: Noise) -> tf.Tensor:
        # Only training takes cuDNN, so that every inference graph can be exported.
        use_stock = self._on_gpu and noise.training
        return tf.concat(self.directions(inputs, valid, training=noise.training, use_stock=use_stock), -1)


class SliGru(Module):
    """Called like `Lstm`. The two directions share their weights, and so their projected inputs."""

    def __init__(self, scope: Scope, inputs: int, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        self.dropout, units = config.dropout, config.rnn_size
        self.gates = Dense(scope / "gates", inputs, 2 * units, bias=False, start=fan_in_uniform)
        self.norm = _batch_norm(scope / "norm", 2 * units, momentum=0.95)
        self.recurrent_kernel = self.weight("recurrent_kernel", (units, 2 * units), orthogonal)

    def call(self, inputs: tf.Tensor, valid: tf.Tensor, noise: Noise) -> tf.Tensor:
        driven = self.norm(self.gates(inputs), valid, training=noise.training)
        kernel = tf.convert_to_tensor(self.cast(self.recurrent_kernel))
        ones = tf.ones([tf.shape(valid)[1], kernel.shape[0]])
        scans = [
            Scan(SliGruCell(noise.dropout(ones, self.dropout)), valid, backwards)
            for backwards in (False, True)
        ]
        return tf.concat([scan(driven, kernel, None, noise.training) for scan in scans], -1)


class DenseBlock(Module):
    def __init__(self, scope: Scope, inputs: int, outputs: int) -> None:
        super().__init__(scope)
        self.dense = Dense(scope, inputs, outputs, start=fan_in_uniform)
        self.norm = _batch_norm(scope / "norm", outputs, momentum=0.9)

    def call(self, inputs: tf.Tensor, valid: tf.Tensor, noise: Noise) -> tf.Tensor:
        return leaky_relu(self.norm(self.dense(inputs), valid, training=noise.training))


class Crdnn(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, feature_size: int) -> None:
        super().__init__(scope)
        self.config = config
        self.blocks, self.recurrents, self.projections, self.dense_blocks = [], [], [], []
        bands, channels = feature_size, 1
        for index, sizes in enumerate(config.convolutions):
            place = scope / "blocks" / index
            self.blocks.append(ConvolutionBlock(place, sizes, channels, bands, config.front_end_dropout))
            bands, channels = config.bands_after(sizes, bands), sizes.channels
        size = bands * channels
        for index in range(config.encoder_layers):
            kind = Lstm if config.rnn_type == "lstm" else SliGru
            self.recurrents.append(kind(scope / "recurrent" / index, size, config))
            size = 2 * config.rnn_size
            if config.rnn_projection:
                self.projections.append(
                    Dense(scope / "projections" / index, size, config.width, start=fan_in_uniform)
                )
                size = config.width
        for index in range(config.dense_blocks):
            self.dense_blocks.append(DenseBlock(scope / "dense" / index, size, config.width))
            size = config.width

    def call(self, features: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """Features [B, T, F] to float32 [B, T', width], zero where padded, and their lengths."""
        config = self.config
        rows = tf.where(frame_mask(lengths, features, tf.bool), features, 0.0)
        shortfall = tf.maximum(config.time_pooling - tf.shape(rows)[1], 0)  # so that T' is at least 1
        rows = tf.ensure_shape(tf.pad(rows, [[0, 0], [0, shortfall], [0, 0]]), [None, None, rows.shape[2]])
        for block in self.blocks:
            rows = block(rows, lengths, noise)
        rows = tf.nn.max_pool1d(rows, config.time_pooling, config.time_pooling, "VALID")
        lengths = lengths // config.time_pooling
        hidden, valid = (tf.transpose(part, [1, 0, 2]) for part in (rows, frame_mask(lengths, rows)))
        for index, recurrent in enumerate(self.recurrents):
            hidden = recurrent(hidden, valid, noise)
            if config.rnn_projection:
                hidden = noise.dropout(self.projections[index](hidden), config.dropout)
            elif config.rnn_type == "lstm" and index < len(self.recurrents) - 1:
                hidden = noise.dropout(hidden, config.dropout)
        for dense_block in self.dense_blocks:
            hidden = noise.dropout(dense_block(hidden, valid, noise), config.dropout)
        return tf.transpose(tf.cast(hidden, tf.float32), [1, 0, 2]), lengths


def _batch_norm(scope: Scope, size: int, momentum: float) -> MaskedBatchNorm:
    layer = MaskedBatchNorm(momentum, dtype=scope.policy, name=scope.name)
    layer.build((None, None, size))
    return layer
