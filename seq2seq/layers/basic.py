"""Dense layers, embeddings and layer normalisation."""

import tensorflow as tf

from deep_speech.layers.products import product
from seq2seq.layers import gradients
from seq2seq.layers.module import Module, Scope, Start, normal, xavier_normal

LEAKY_SLOPE = 0.01


class Dense(Module):
    """[..., inputs] of any float type to [..., outputs] in the compute type."""

    def __init__(
        self, scope: Scope, inputs: int, outputs: int, bias: bool = True, start: Start = xavier_normal
    ) -> None:
        super().__init__(scope)
        self.kernel = self.weight("kernel", (inputs, outputs), start, multiplied=True)
        self.bias = self.weight("bias", (outputs,), 0, multiplied=True) if bias else None

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return affine(
            self.cast(inputs), self.cast(self.kernel), None if self.bias is None else self.cast(self.bias)
        )


class Embedding(Module):
    """Tokens [...] to float32 [..., size]."""

    def __init__(self, scope: Scope, classes: int, size: int, start: Start | None = None) -> None:
        super().__init__(scope)
        self.table = self.weight("table", (classes, size), start or normal(1))

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, tokens)


class LayerNorm(Module):
    """Over the last axis, in float32. Takes any float type and gives float32."""

    def __init__(self, scope: Scope, size: int, epsilon: float = 1e-5) -> None:
        super().__init__(scope)
        self.epsilon = epsilon
        self.scale, self.offset = self.weight("scale", (size,), 1), self.weight("offset", (size,), 0)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        scale, offset = (tf.convert_to_tensor(weight.value) for weight in (self.scale, self.offset))
        return gradients.layer_norm(tf.cast(inputs, tf.float32), scale, offset, self.epsilon)


def affine(inputs: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
    """One product of two matrices, whatever the rank of `inputs`."""
    if inputs.shape.rank == 2:
        outputs = product(inputs, kernel)
    else:
        rows = product(tf.reshape(inputs, [-1, kernel.shape[0]]), kernel)
        growth = [0] * (inputs.shape.rank - 1) + [kernel.shape[1] - kernel.shape[0]]
        outputs = tf.reshape(rows, tf.shape(inputs) + growth)
        outputs.set_shape([*inputs.shape[:-1], kernel.shape[1]])
    # After the reshape, the bias stays out of oneDNN's fused product, which can be a third slower.
    return outputs if bias is None else tf.nn.bias_add(outputs, bias)


def leaky_relu(values: tf.Tensor) -> tf.Tensor:
    return tf.nn.leaky_relu(values, LEAKY_SLOPE)


def gelu(values: tf.Tensor) -> tf.Tensor:
    return gradients.gelu(values)


def swish(values: tf.Tensor) -> tf.Tensor:
    return gradients.swish(values)


def add(stream: tf.Tensor, branch: tf.Tensor) -> tf.Tensor:
    """A residual connection. The stream stays in float32, whatever type its branches multiply in."""
    return tf.add_n([stream, tf.cast(branch, tf.float32)])
