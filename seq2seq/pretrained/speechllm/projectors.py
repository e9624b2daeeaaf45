"""From the encoder's frames [B, T, D] to vectors [B, A, E] that the language model reads as embeddings."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq.layers.basic import Dense, LayerNorm, add
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import frame_mask
from seq2seq.pretrained.speechllm.alignment import Aligner, Alignment, shorten
from seq2seq.pretrained.speechllm.config import SpeechLlmConfig

DILATIONS = (1, 2)


class Projected(NamedTuple):
    vectors: tf.Tensor  # [B, A, E], float32
    lengths: tf.Tensor  # [B]
    alignment: Alignment | None = None  # from before any shortening


class Spread(NamedTuple):
    """Where a language model's embeddings lie."""

    centre: np.ndarray  # [E]
    radius: float  # their root-mean-square distance from it

    @classmethod
    def of(cls, table: tf.Tensor) -> Spread:
        centre, variance = tf.nn.moments(tf.cast(table, tf.float32), 0)
        return cls(centre.numpy(), float(tf.reduce_sum(variance)) ** 0.5)


class PlainProjector(Module):
    """The published one: stacked frames, then two dense layers, each with a ReLU."""

    def __init__(self, scope: Scope, config: SpeechLlmConfig, size: int, width: int) -> None:
        super().__init__(scope)
        self.count = config.stacked_frames
        self.first = Dense(scope / "first", self.count * size, width, start=fan_in_uniform)
        self.last = Dense(scope / "last", width, width, start=fan_in_uniform)

    def call(self, frames: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> Projected:
        stacked, lengths = stack_frames(frames, lengths, self.count)
        return Projected(tf.cast(tf.nn.relu(self.last(tf.nn.relu(self.first(stacked)))), tf.float32), lengths)


class AlignedProjector(Module):
    """Its vectors lie among the embeddings, and a CTC loss turns each towards the token that is being said.

    So the language model need only learn to copy and correct, which takes far less speech than learning to
    listen.
    """

    def __init__(self, scope: Scope, config: SpeechLlmConfig, size: int, table: tf.Tensor) -> None:
        super().__init__(scope)
        self.config, self.spread, width = config, Spread.of(table), table.shape[1]
        self.first = Dense(scope / "first", config.stacked_frames * size, width, start=fan_in_uniform)
        self.convolutions = [
            Dense(scope / "convolutions" / index, 3 * width, width, start=fan_in_uniform)
            for index in range(len(DILATIONS))
        ]
        self.norms = [LayerNorm(scope / "norms" / index, width) for index in range(len(DILATIONS) + 1)]
        self.last = Dense(scope / "last", width, width, start=fan_in_uniform)
        self.gate = Dense(scope / "gate", width, 1, start=fan_in_uniform)
        self.aligner = Aligner(scope / "aligner", tf.cast(table, tf.float32) - self.spread.centre)

    def call(self, frames: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> Projected:
        if noise.training:
            frames, lengths = shift_frames(frames, lengths, self.config.stacked_frames, noise)
        stacked, lengths = stack_frames(frames, lengths, self.config.stacked_frames)
        states = self._in_context(stacked, lengths, noise)
        directions = tf.nn.l2_normalize(tf.cast(self.last(states), tf.float32), axis=2)
        alignment = self.aligner(directions, tf.cast(self.gate(states), tf.float32)[:, :, 0], lengths)
        if self.config.shorten:
            directions, lengths = shorten(alignment)
        return Projected(self.spread.centre + self.spread.radius * directions, lengths, alignment)

    def _in_context(self, stacked: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        def activated(norm: LayerNorm, stream: tf.Tensor) -> tf.Tensor:
            return noise.dropout(tf.nn.relu(norm(stream)), self.config.dropout)

        stream, mask = tf.cast(self.first(stacked), tf.float32), frame_mask(lengths, stacked)
        for convolution, norm, reach in zip(self.convolutions, self.norms, DILATIONS, strict=False):
            inputs = activated(norm, stream) * mask
            padded = tf.pad(inputs, [[0, 0], [reach, reach], [0, 0]])
            neighbours = [padded[:, : -2 * reach], inputs, padded[:, 2 * reach :]]
            stream = add(stream, convolution(tf.concat(neighbours, axis=2)))
        return activated(self.norms[-1], stream)


def stack_frames(frames: tf.Tensor, lengths: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, T, D] to [B, A, count * D]. The frames that are left over are dropped."""
    frames = tf.pad(frames, [[0, 0], [0, -tf.shape(frames)[1] % count], [0, 0]])
    return tf.reshape(frames, [tf.size(lengths), -1, count * frames.shape[2]]), lengths // count


def shift_frames(
    frames: tf.Tensor, lengths: tf.Tensor, count: int, noise: Noise
) -> tuple[tf.Tensor, tf.Tensor]:
    """Repeats each first frame fewer than `count` times, so that every way of stacking them is learned."""
    shifts = tf.random.stateless_uniform(
        tf.shape(lengths), noise.next_seed(), 0, count, tf.int32, alg="philox"
    )
    padded = tf.shape(frames)[1]
    places = tf.clip_by_value(tf.range(padded + count - 1) - shifts[:, None], 0, padded - 1)
    return tf.gather(frames, places, batch_dims=1), tf.where(lengths > 0, lengths + shifts, 0)
