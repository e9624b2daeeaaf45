"""The randomness of one forward pass, all from stateless seeds."""

import zlib

import tensorflow as tf

from seq2seq.layers.gradients import multiply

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
        """Zeroes each value with probability `rate`, and divides the others by 1 - rate."""
        if not (self.training and rate):
            return values
        # The raw operations take a seed as it is, where their wrappers spend thirty operations on it.
        rows, size = tf.split(tf.shape(values), [-1, 1])
        draws = tf.raw_ops.StatelessRandomUniform(
            shape=tf.concat([[DROPOUT_PATTERNS], size], 0), seed=self.next_seed()
        )
        patterns = tf.cast(draws >= rate, values.dtype) * (1 / (1 - rate))
        choices = tf.raw_ops.StatelessRandomUniformInt(
            shape=rows, seed=self.next_seed(), minval=0, maxval=DROPOUT_PATTERNS
        )
        mask = tf.gather(patterns, choices)
        mask.set_shape(values.shape)
        return multiply(values, mask)

    def layer_drop(self, inputs: tf.Tensor, outputs: tf.Tensor, rate: float, name: str) -> tf.Tensor:
        """A layer's outputs or, for a whole step with probability `rate`, its inputs."""
        if not (self.training and rate):
            return outputs
        draw = tf.random.stateless_uniform([], self.shared_seed(name), alg="philox")
        return tf.where(draw < rate, inputs, outputs)
