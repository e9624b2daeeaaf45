"""The position-wise network of a layer, with fixed weights or with random ones (BayesSpeech)."""

import math
from collections.abc import Callable

import tensorflow as tf

from seq2seq.layers.basic import Dense, affine, gelu
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise

Activation = Callable[[tf.Tensor], tf.Tensor]

PRIOR_DEVIATION = math.exp(-1)
FIRST_RHO = -5


class BayesianDense(Module):
    """Each weight is w = mean + softplus(rho) * N(0, 1), with the means in `kernel` and `bias`."""

    def __init__(self, scope: Scope, inputs: int, outputs: int) -> None:
        super().__init__(scope)
        self.pairs = [
            (self.weight(name, shape, 0), self.weight(f"{name}_rho", shape, FIRST_RHO))
            for name, shape in (("kernel", (inputs, outputs)), ("bias", (outputs,)))
        ]

    def sample(self, noise: Noise) -> Callable[[tf.Tensor], tf.Tensor]:
        kernel, bias = (
            self.cast(
                mean.value
                + tf.nn.softplus(rho.value)
                * tf.random.stateless_normal(mean.shape, noise.shared_seed(mean.path), alg="philox")
            )
            for mean, rho in self.pairs
        )
        return lambda inputs: affine(self.cast(inputs), kernel, bias)

    def divergence(self) -> tf.Tensor:
        """From the prior N(0, PRIOR_DEVIATION²), in closed form and summed over the weights."""
        terms = []
        for mean, rho in self.pairs:
            ratio = tf.nn.softplus(rho.value) / PRIOR_DEVIATION
            squares = tf.square(ratio) + tf.square(mean.value / PRIOR_DEVIATION)
            terms.append(tf.reduce_sum((squares - 1) / 2 - tf.math.log(ratio)))
        return tf.add_n(terms)


class FeedForward(Module):
    def __init__(
        self,
        scope: Scope,
        width: int,
        size: int,
        activation: Activation,
        dropout: float,
        bayesian: bool = False,
    ) -> None:
        super().__init__(scope)
        self.width, self.activation, self.dropout = width, activation, dropout
        dense = BayesianDense if bayesian else Dense
        self.expand, self.contract = (
            dense(scope / "expand", width, size),
            dense(scope / "contract", size, width),
        )

    def call(self, inputs: tf.Tensor, noise: Noise) -> tf.Tensor:
        return self.sample(noise)(inputs)

    def sample(self, noise: Noise) -> Callable[[tf.Tensor], tf.Tensor]:
        """The network with any random weights drawn, so that a search need not draw them at each step."""
        expand, contract = (
            layer.sample(noise) if isinstance(layer, BayesianDense) else layer
            for layer in (self.expand, self.contract)
        )

        def network(inputs: tf.Tensor) -> tf.Tensor:
            return contract(noise.dropout(self.activation(expand(inputs)), self.dropout))

        def on_rows(inputs: tf.Tensor) -> tf.Tensor:
            """With no reshape between them, oneDNN applies the bias and the GELU inside its product."""
            rows = network(tf.reshape(inputs, [-1, self.width]))
            return tf.ensure_shape(tf.reshape(rows, tf.shape(inputs)), inputs.shape)

        return on_rows if self.activation is gelu and self.fuses_gelu and not noise.training else network
