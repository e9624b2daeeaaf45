"""Low-rank adaptation: a frozen dense layer computes x W + b + (alpha / rank) x A B, and A and B train."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from seq2seq.layers.basic import Dense, affine
from seq2seq.layers.module import Module, Scope, fan_in_uniform

DENSE_LAYERS = (Dense, keras.layers.Dense, keras.layers.EinsumDense)


class Adapter(Module):
    """What is added to a frozen product: [..., inputs] to [..., outputs]. A fresh one adds nothing.

    Made directly, it adapts a product that is no layer, such as an output tied to the embeddings.
    """

    def __init__(self, scope: Scope, inputs: int, outputs: int, rank: int, alpha: float) -> None:
        super().__init__(scope)
        self.scale = alpha / rank
        self.down = self.weight("down", (inputs, rank), fan_in_uniform)
        self.up = self.weight("up", (rank, outputs), 0)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        narrow = affine(self.cast(inputs), self.cast(self.down), None)
        return affine(narrow if self.scale == 1 else narrow * self.scale, self.cast(self.up), None)

    def change(self) -> tf.Tensor:
        """What merging adds to the kernel: float32 [inputs, outputs]."""
        return tf.matmul(self.down.value * self.scale, self.up.value)


class Lora(Module):
    """Freezes `model` and adapts each of its dense layers, in place. Its own weights are the adapters'.

    `layers` is how many the caller expects, so that a changed library cannot leave some out unnoticed.
    """

    def __init__(self, scope: Scope, model: keras.layers.Layer, rank: int, alpha: float, layers: int) -> None:
        super().__init__(scope)
        found = [layer for layer in model._flatten_layers() if isinstance(layer, DENSE_LAYERS)]
        if len(found) != layers:
            raise ValueError(f"LoRA expected {layers} dense layers in {model.name}, and found {len(found)}.")
        model.trainable = False
        self._adapted = [_AdaptedLayer(scope, layer, rank, alpha) for layer in found]
        self.adapters = {adapted.path: adapted.adapter for adapted in self._adapted}  # by the kernel's path
        wanted = sum(rank * (adapted.inputs + adapted.outputs) for adapted in self._adapted)
        trained = sum(math.prod(weight.shape) for weight in self.trainable_weights + model.trainable_weights)
        if trained != wanted:
            raise ValueError(f"LoRA should train {wanted} values of {model.name}, and would train {trained}.")

    @contextmanager
    def merged(self) -> Iterator[None]:
        """For a decoding loop: inside, each layer is one product, with a sum that is made on entry.

        Only in float32, as a narrower kernel would round a small change away.
        """
        for adapted in self._adapted if self.compute_dtype == "float32" else ():
            adapted.merged_kernel = adapted.merge()
        try:
            yield
        finally:
            for adapted in self._adapted:
                adapted.merged_kernel = None


class _AdaptedLayer:
    """Takes the place of one layer's `call`. Whatever the layer's kind, its kernel is read as a matrix."""

    def __init__(self, scope: Scope, layer: keras.layers.Layer, rank: int, alpha: float) -> None:
        self.layer, self.path = layer, layer.kernel.path
        self.input_axes = _input_axes(layer)
        self.inputs = math.prod(layer.kernel.shape[: self.input_axes])
        self.outputs = math.prod(layer.kernel.shape[self.input_axes :])
        name = self.path.removesuffix("/kernel").replace("/", ".")
        self.adapter = Adapter(scope / name, self.inputs, self.outputs, rank, alpha)
        self.merged_kernel: tf.Tensor | None = None
        layer.call = self.call

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        layer, cast = self.layer, self.adapter.cast
        rows = _reshape(cast(inputs), [-1, self.inputs])
        if self.merged_kernel is None:
            outputs = affine(rows, cast(self._matrix()), None) + self.adapter(rows)
        else:
            outputs = affine(rows, self.merged_kernel, None)
        trailing = layer.kernel.shape[self.input_axes :]
        if rows.shape.rank != inputs.shape.rank or len(trailing) != 1:
            outputs = tf.reshape(outputs, [*keras.ops.shape(inputs)[: -self.input_axes], *trailing])
        if layer.bias is not None:  # after the reshape, for the reason that `affine` gives
            bias = cast(layer.bias)
            outputs = tf.nn.bias_add(outputs, bias) if bias.shape.rank == 1 else outputs + bias
        return outputs if isinstance(layer, Dense) else layer.activation(outputs)

    def merge(self) -> tf.Tensor:
        return self._matrix() + self.adapter.change()

    def _matrix(self) -> tf.Tensor:
        return _reshape(self.layer.kernel.value, [self.inputs, self.outputs])


def _input_axes(layer: keras.layers.Layer) -> int:
    """How many of the kernel's first axes meet the input's last ones."""
    if not isinstance(layer, keras.layers.EinsumDense):
        return 1
    inputs, kernel, outputs = layer.equation.replace("->", ",").split(",")
    count = sum(letter in inputs for letter in kernel)
    if not count or inputs[-count:] != kernel[:count] or outputs != inputs[:-count] + kernel[count:]:
        raise ValueError(f"LoRA cannot read the kernel of {layer.name}, {layer.equation}, as a matrix.")
    return count


def _reshape(values: tf.Tensor, shape: list[int]) -> tf.Tensor:
    # A model has hundreds of dense layers, and the size of its graph decides how long it takes to start.
    fits = len(values.shape) == len(shape) and values.shape[-1] == shape[-1]
    return values if fits else tf.reshape(values, shape)
