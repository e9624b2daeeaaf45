"""DeepSpeech2 (Amodei et al., 2016): features to class logits.

    each convolution:      x <- BatchNorm(ReLU6(Conv(x)))
    each recurrent layer:  x <- RNN(BatchNorm(x)), the first without the BatchNorm
    logits = Dense(BatchNorm(x))

With `residual`, a dense layer first narrows x to the width of one direction, and each recurrent layer
becomes x <- BatchNorm(x + forward(x) + backward(x)).

Every stage leaves zeros in the padding, so an utterance gives the same output alone and in a batch.
"""

import keras
import tensorflow as tf

from deep_speech.core.masks import frame_mask
from deep_speech.ds2.config import Convolution, Ds2Config, strided
from deep_speech.layers.convolution import convolve
from deep_speech.layers.normalization import MaskedBatchNorm
from deep_speech.layers.recurrent import Recurrent
from deep_speech.layers.spectral import convolve_by_bins, suits_bins


class ConvolutionBlock(keras.layers.Layer):
    def __init__(self, sizes: Convolution, momentum: float, dtype: str, name: str) -> None:
        super().__init__(dtype=dtype, name=name)
        self.sizes = sizes
        self.convolution = keras.layers.Conv2D(
            sizes.channels, sizes.kernel, sizes.stride, use_bias=False, dtype=dtype, name="convolution"
        )
        self.norm = MaskedBatchNorm(momentum, dtype=dtype, name="norm")

    def build(self, images_shape: tuple[int | None, ...]) -> None:
        self.convolution.build((None, None, None, images_shape[-1]))

    def call(self, images: tf.Tensor, lengths: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Images [B, T, F, D] and their lengths, to the same after the stride."""
        # Padded here: "same" would shift with the batch's length, and padding inside the operation
        # makes its gradient up to 100 times slower on the CPU.
        margins = [[(size - 1) // 2, size // 2] for size in self.sizes.kernel]
        filters = tf.cast(self.convolution.kernel.value, images.dtype)
        images = tf.pad(images, [[0, 0], *margins, [0, 0]])
        # An export may run on any device, so it keeps the plain operation.
        if training and suits_bins(filters, self.sizes.stride):
            images = convolve_by_bins(images, filters, self.sizes.stride[0])
        else:
            images = convolve(images, filters, self.sizes.stride)
        lengths = strided(lengths, self.sizes.stride[0])
        return self.norm(tf.nn.relu6(images), frame_mask(lengths, images), training=training), lengths


class Network(keras.layers.Layer):
    def __init__(self, config: Ds2Config, classes: int, dtype: str, random_start: bool) -> None:
        super().__init__(dtype=dtype, name="ds2")
        self.config = config
        momentum, depth = config.batch_norm_momentum, range(config.rnn_hidden_layers)
        self.blocks = [
            ConvolutionBlock(sizes, momentum, dtype, f"block_{index}")
            for index, sizes in enumerate(config.convolutions)
        ]
        sizes = (config.rnn_type, config.rnn_hidden_size, config.is_bidirectional)
        self.recurrents = [Recurrent(*sizes, random_start, dtype=dtype, name=f"recurrent_{i}") for i in depth]
        self.norms = [MaskedBatchNorm(momentum, dtype=dtype, name=f"norm_{i}") for i in depth]
        self.classifier = keras.layers.Dense(
            classes, use_bias=config.use_bias, dtype="float32", name="output"
        )
        if config.residual:
            self.narrowing = keras.layers.Dense(
                config.rnn_hidden_size, use_bias=False, dtype=dtype, name="narrowing"
            )
            self.narrowing_norm = MaskedBatchNorm(momentum, dtype=dtype, name="narrowing_norm")

    @property
    def hidden_matrices(self) -> list[keras.Variable]:
        layers = [*self.recurrents, self.narrowing] if self.config.residual else self.recurrents
        layers = [*self.blocks[1:], *layers]
        return [weight for layer in layers for weight in layer.weights if weight.name.endswith("kernel")]

    def call(
        self, features: tf.Tensor, lengths: tf.Tensor, seed: tf.Tensor | None = None, use_stock: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Features [B, T, F] to float32 logits [T', B, V] and their lengths. A `seed` means training."""
        training = seed is not None
        images = tf.where(frame_mask(lengths, features) > 0, features, tf.zeros([], features.dtype))[
            ..., None
        ]
        for block in self.blocks:
            images, lengths = block(images, lengths, training=training)
        valid = tf.transpose(frame_mask(lengths, images), [1, 0, 2])  # [T', B, 1]
        flat = tf.reshape(images, [tf.shape(images)[0], tf.shape(images)[1], images.shape[2:].num_elements()])
        hidden = tf.transpose(flat, [1, 0, 2])  # [T', B, D]
        if self.config.residual:
            hidden = self.narrowing_norm(self.narrowing(hidden), valid, training=training)
        inputs = hidden
        for index, (recurrent, norm) in enumerate(zip(self.recurrents, self.norms, strict=True)):
            directions = recurrent(inputs, valid, training=training, use_stock=use_stock)
            merged = sum(directions, start=hidden) if self.config.residual else tf.concat(directions, axis=-1)
            hidden = norm(merged, valid, training=training)
            inputs = self._dropout(hidden, seed, index)
        return self.classifier(inputs), lengths

    def _dropout(self, hidden: tf.Tensor, seed: tf.Tensor | None, layer: int) -> tf.Tensor:
        """Drops the same channels in every frame of an utterance, which needs few random numbers."""
        if seed is None or not self.config.dropout:
            return hidden
        draws = tf.random.stateless_uniform(tf.shape(hidden)[1:], seed + tf.constant([0, layer], seed.dtype))
        return hidden * tf.cast(
            tf.where(draws < self.config.dropout, 0.0, 1 / (1 - self.config.dropout)), hidden.dtype
        )
