"""A recurrent layer with one set of weights and two ways to run them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import tensorflow as tf

from deep_speech.layers.cells import Cell, GruCell, LstmCell, PlainCell
from deep_speech.layers.scan import Scan

KINDS: dict[str, tuple[type[keras.layers.RNN], Cell]] = {
    "gru": (keras.layers.GRU, GruCell()),
    "lstm": (keras.layers.LSTM, LstmCell()),
    "rnn": (keras.layers.SimpleRNN, PlainCell()),
}


class Recurrent(keras.layers.Layer):
    """Inputs [T, B, D] and mask [T, B, 1] to each direction's outputs [T, B, units], zero where padded.

    Stock Keras layers own the weights. `use_stock` runs them, which on a GPU means cuDNN; otherwise
    the tuned scan does the same arithmetic. `second_bias` gives an LSTM or a plain RNN the two biases that
    it has in PyTorch, of which only the sum matters.
    """

    def __init__(
        self,
        kind: str,
        units: int,
        bidirectional: bool,
        random_start: bool = True,
        second_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        stock, self.cell = KINDS[kind]
        self.has_second_bias = second_bias
        self.directions = [
            stock(
                units,
                return_sequences=True,
                go_backwards=name == "backward",
                # The orthogonal start costs a QR decomposition, wasted on weights about to be loaded.
                recurrent_initializer="orthogonal" if random_start else "zeros",
                dtype=self.dtype_policy,
                name=name,
            )
            for name in (["forward", "backward"] if bidirectional else ["forward"])
        ]

    def build(self, inputs_shape: tuple[int | None, ...]) -> None:
        for layer in self.directions:
            layer.build((None, None, inputs_shape[-1]))
            layer.supports_masking = True  # it obeys a mask either way, but Keras would warn that it does not
        self.second_biases = {
            layer.name: self.add_weight(
                layer.cell.bias.shape, "zeros", name=f"{layer.name}_second_bias", autocast=False
            )
            for layer in self.directions
            if self.has_second_bias
        }

    def call(
        self, inputs: tf.Tensor, valid: tf.Tensor, training: bool = False, use_stock: bool = False
    ) -> list[tf.Tensor]:
        inputs = tf.cast(inputs, self.compute_dtype)
        run = _run_stock if use_stock else self._scan
        outputs = []
        for layer in self.directions:
            with self._summed_biases(layer):
                outputs.append(run(layer, inputs, valid, training))
        return outputs

    def _summed_biases(self, layer: keras.layers.RNN) -> AbstractContextManager:
        """A scope in which the stock layer's bias reads as the sum of the two."""
        if not self.has_second_bias:
            return nullcontext()
        bias = layer.cell.bias
        total = tf.cast(bias.value, tf.float32) + self.second_biases[layer.name].value
        return keras.StatelessScope([(bias, total)])

    def _scan(
        self, layer: keras.layers.RNN, inputs: tf.Tensor, valid: tf.Tensor, training: bool
    ) -> tf.Tensor:
        kernel, recurrent_kernel, bias = (
            tf.cast(weight.value, inputs.dtype)
            for weight in (layer.cell.kernel, layer.cell.recurrent_kernel, layer.cell.bias)
        )
        input_bias, recurrent_bias = (bias, None) if self.cell.additive else tf.unstack(bias)
        driven = tf.nn.bias_add(tf.matmul(tf.reshape(inputs, [-1, inputs.shape[-1]]), kernel), input_bias)
        driven = tf.reshape(driven, [tf.shape(valid)[0], tf.shape(valid)[1], kernel.shape[1]])
        return Scan(self.cell, valid, layer.go_backwards)(driven, recurrent_kernel, recurrent_bias, training)


def _run_stock(layer: keras.layers.RNN, inputs: tf.Tensor, valid: tf.Tensor, training: bool) -> tf.Tensor:
    lengths = tf.cast(tf.reduce_sum(valid, axis=(0, 2)), tf.int32)
    # cuDNN refuses an empty row, so such a row runs for one frame, which is zeroed below.
    mask = tf.sequence_mask(tf.maximum(lengths, 1), tf.shape(inputs)[0])  # [B, T]
    outputs = tf.transpose(layer(tf.transpose(inputs, [1, 0, 2]), mask=mask, training=training), [1, 0, 2])
    if layer.go_backwards:
        outputs = tf.reverse(outputs, axis=[0])
    return outputs * tf.cast(valid, outputs.dtype)
