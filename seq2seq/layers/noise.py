"""The randomness of one forward pass, all from stateless seeds."""

import zlib

import tensorflow as tf

# Drawing a number for every value would take a fifth of a training step on a CPU. Each row takes one
# of this many fresh masks instead, so every value is still dropped independently of the rest of its row.
DROPOUT_PATTERNS = 64


class Noise:
    """`Noise()` is inference. `seed` drives dropout; `shared_seed` what every replica must agree on."""

    def __init__(self, seed: tf.Tensor | None = None, shared_seed: tf.Tensor | None = None) -> None:
        self._seed, self._shared_seed = seed, shared_seed
        self._draws = 0

    @property
    def training(self) -> bool:
        return self._seed is not None

    def next_seed(self) -> tf.Tensor:
        """A seed [2] that no other call gets."""
        self._draws += 1
        return self._seed + tf.constant([0, self._draws], tf.int64)

    def shared_seed(self, name: str) -> tf.Tensor:
        """A seed [2] that depends only on the step and on `name`."""
        return self._shared_seed + tf.constant([0, zlib.crc32(name.encode())], tf.int64)

    def dropout(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        return values * self.mask(tf.shape(values), rate, values.dtype) if self.training and rate else values

    def mask(self, shape: tf.Tensor, rate: float, dtype: tf.DType) -> tf.Tensor:
        """Zero with probability `rate`, and otherwise 1 / (1 - rate)."""
        draws = tf.random.stateless_uniform([DROPOUT_PATTERNS, shape[-1]], self.next_seed(), alg="philox")
        patterns = tf.cast(tf.where(draws < rate, 0.0, 1 / (1 - rate)), dtype)
        choices = tf.random.stateless_uniform(
            shape[:-1], self.next_seed(), 0, DROPOUT_PATTERNS, tf.int32, alg="philox"
        )
        return tf.gather(patterns, choices)

    def layer_drop(self, inputs: tf.Tensor, outputs: tf.Tensor, rate: float, name: str) -> tf.Tensor:
        """A layer's outputs or, for a whole step with probability `rate`, its inputs."""
        if not (self.training and rate):
            return outputs
        draw = tf.random.stateless_uniform([], self.shared_seed(name), alg="philox")
        return tf.where(draw < rate, inputs, outputs)
