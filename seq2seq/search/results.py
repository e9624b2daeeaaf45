"""The best finished hypotheses of each utterance."""

from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.model import Hypothesis
from seq2seq.search.slots import IMPOSSIBLE, take


class Beams(NamedTuple):
    """The best come first. Every utterance has at least one; the unused slots score minus infinity."""

    tokens: tf.Tensor  # [B, K, U], where U is the number of steps that the search took
    lengths: tf.Tensor  # [B, K], without the end
    scores: tf.Tensor  # [B, K]
    truncated: tf.Tensor  # [B, K]


def empty_hypotheses(scores: tf.Tensor) -> Beams:
    lengths = tf.zeros_like(scores, tf.int32)
    tokens = tf.zeros([tf.shape(scores)[0], scores.shape[1], 0], tf.int32)
    return Beams(tokens, lengths, scores, tf.zeros_like(scores, tf.bool))


def merged(kept: Beams, new: Beams) -> Beams:
    """The best K of both. The new ones come from one step later."""
    kept = kept._replace(tokens=tf.pad(kept.tokens, [[0, 0], [0, 0], [0, 1]]))
    both = Beams(*(tf.concat(pair, axis=1) for pair in zip(kept, new, strict=True)))
    best = tf.math.top_k(both.scores, kept.scores.shape[1]).indices
    return Beams(*(take(part, best) for part in both))


def hypotheses(beams: Beams) -> list[list[Hypothesis]]:
    return [
        [
            Hypothesis(tokens[:length].tolist(), float(score), bool(truncated))
            for tokens, length, score, truncated in zip(*utterance, strict=True)
            if score > IMPOSSIBLE
        ]
        for utterance in zip(*(part.numpy() for part in beams), strict=True)
    ]


def best_tokens(beams: Beams) -> tf.RaggedTensor:
    """[B, (U)], from graph operations."""
    return tf.RaggedTensor.from_tensor(beams.tokens[:, 0], beams.lengths[:, 0])
