"""Batch normalisation over real frames only, synchronised across replicas."""

from typing import Any

import keras
import tensorflow as tf

# Early on, the moving statistics cover about the last 1 / WARMUP of the updates so far.
WARMUP = 9
EPSILON = 1e-5


class MaskedBatchNorm(keras.layers.Layer):
    """Normalises each channel of inputs [A, B, ..., D] over the positions that `valid` [A, B, 1] marks.

    Outputs are zero where padded. Keras's own layer does not synchronise when it is given a mask.
    """

    def __init__(self, momentum: float = 0.997, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.momentum = momentum

    def build(self, inputs_shape: tuple[int | None, ...]) -> None:
        def add(
            name: str, start: str, shape: tuple = inputs_shape[-1:], trainable: bool = True
        ) -> keras.Variable:
            return self.add_weight(shape, start, name=name, trainable=trainable, autocast=False)

        self.scale = add("scale", "ones")
        self.offset = add("offset", "zeros")
        self.moving_mean = add("moving_mean", "zeros", trainable=False)
        self.moving_variance = add("moving_variance", "ones", trainable=False)
        self.updates = add("updates", "zeros", (), trainable=False)

    def call(self, inputs: tf.Tensor, valid: tf.Tensor, training: bool = False) -> tf.Tensor:
        # One row a frame: long rows keep broadcasts fast, and turn the masked sums into matrix products.
        rows = tf.cast(tf.reshape(inputs, [-1, inputs.shape[2:].num_elements()]), tf.float32)
        frames = _Frames(tf.reshape(valid, [-1, 1]), channels=inputs.shape[-1], width=rows.shape[1])
        if training:
            count = tf.maximum(_across_replicas(tf.reduce_sum(valid)) * frames.repeats, 1)
            mean = frames.total(rows) / count
            centred = rows - frames.spread(mean)
            variance = frames.total(tf.square(centred)) / count
            self._remember(mean, variance)
        else:
            centred, variance = rows - frames.spread(self.moving_mean.value), self.moving_variance.value
        gain = self.scale.value * tf.math.rsqrt(variance + EPSILON)
        outputs = (centred * frames.spread(gain) + frames.spread(self.offset.value)) * frames.valid
        return tf.ensure_shape(
            tf.reshape(tf.cast(outputs, self.compute_dtype), tf.shape(inputs)), inputs.shape
        )

    def _remember(self, mean: tf.Tensor, variance: tf.Tensor) -> None:
        updates = self.updates.value.read_value()
        momentum = tf.minimum(self.momentum, updates / (updates + WARMUP))
        for moving, current in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(momentum * moving.value + (1 - momentum) * current)
        self.updates.assign(updates + 1)


class _Frames:
    def __init__(self, valid: tf.Tensor, channels: int, width: int) -> None:
        self.valid, self.channels, self.repeats = valid, channels, width // channels

    def total(self, rows: tf.Tensor) -> tf.Tensor:
        sums = tf.matmul(self.valid, rows, transpose_a=True)
        return _across_replicas(tf.reduce_sum(tf.reshape(sums, [-1, self.channels]), axis=0))

    def spread(self, per_channel: tf.Tensor) -> tf.Tensor:
        return tf.tile(per_channel, [self.repeats])


def _across_replicas(value: tf.Tensor) -> tf.Tensor:
    replica = tf.distribute.get_replica_context()
    return replica.all_reduce("sum", value) if replica.num_replicas_in_sync > 1 else value
