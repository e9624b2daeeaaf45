"""Which of its 1,500 frames the encoder computes for a clip: all of them, or a short context.

Whisper fills every clip up to 30 s with silence, and attends to that silence too. A short context keeps
the clip and a margin. It divides the rest into stretches, computes one frame of each, and counts that
frame once for every frame of its stretch, by adding the log of their number to its attention scores.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq.layers.attention import HIDDEN
from seq2seq.layers.noise import Noise

MARGIN_FRAMES = 25
STRETCHES = 32
# Evenly spaced frames would beat with the sinusoids of the positions.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Context(NamedTuple):
    """The clip's own frames come first, in order."""

    positions: tf.Tensor  # [B, T]
    bias: tf.Tensor | None  # [B, 1, 1, T]: added to the scores of these frames as keys


class Encoded(NamedTuple):
    """What the encoder made of a context."""

    memory: tf.Tensor  # [B, T, width]
    bias: tf.Tensor  # [B, 1, 1, T]; for a full context, zeros [B, 1, 1, 1]
    lengths: tf.Tensor  # [B]: the clip's own frames


def full_context(lengths: tf.Tensor, frames: int) -> Context:
    return Context(tf.tile(tf.range(frames)[None], [tf.size(lengths), 1]), None)


def short_context(lengths: tf.Tensor, frames: int, noise: Noise) -> Context:
    """For clips of `lengths` [B] out of `frames`. Training draws other frames at each step."""
    last = frames - 1  # the convolutions' edge makes it unlike the others, so it stands for itself
    kept = tf.minimum(lengths + MARGIN_FRAMES, last)[:, None]
    own = tf.range(tf.reduce_max(kept))
    edges = kept + tf.range(STRETCHES + 1) * (last - kept) // STRETCHES
    sizes = tf.cast(edges[:, 1:] - edges[:, :-1], tf.float32)
    if noise.training:
        shares = tf.random.stateless_uniform([STRETCHES], noise.shared_seed("context"), alg="philox")
    else:
        shares = np.arange(STRETCHES, dtype=np.float32) * _GOLDEN_RATIO % 1
    samples = edges[:, :-1] + tf.cast(shares * sizes, tf.int32)
    positions = tf.concat([own + tf.zeros_like(kept), samples, edges[:, -1:]], axis=1)
    counts = tf.concat([tf.cast(own < kept, tf.float32), sizes, tf.ones_like(kept, tf.float32)], axis=1)
    return Context(positions, tf.maximum(tf.math.log(counts), HIDDEN)[:, None, None])
