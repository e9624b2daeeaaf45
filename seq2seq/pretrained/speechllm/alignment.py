"""CTC against a language model's embeddings.

p(blank) = sigmoid(gate)
p(token) = (1 - p(blank)) * softmax(sharpness * cosine(direction, embedding - mean embedding))

Plain dot products would not do: a short embedding among longer ones can never win.
"""

from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from deep_speech.ctc.loss import ctc_losses
from seq2seq.layers.module import Module, Scope
from seq2seq.pretrained.speechllm.config import MOST_TOKENS

SHARPNESS = 40
NEVER = -1e4  # a logit


class Alignment(NamedTuple):
    directions: tf.Tensor  # [B, A, E], of unit length
    gates: tf.Tensor  # [B, A]: the log-odds of a blank
    lengths: tf.Tensor  # [B]
    logits: tf.Tensor  # [B, A, V]: of the tokens, given that it is no blank


class Aligner(Module):
    def __init__(self, scope: Scope, centred_embeddings: tf.Tensor) -> None:
        super().__init__(replace(scope, frozen=True))
        self.table = self.weight("table", tuple(centred_embeddings.shape), 0, multiplied=True)
        self.table.assign(self.cast(SHARPNESS * tf.nn.l2_normalize(centred_embeddings, axis=1)))

    def call(self, directions: tf.Tensor, gates: tf.Tensor, lengths: tf.Tensor) -> Alignment:
        rows = tf.reshape(self.cast(directions), [-1, self.table.shape[1]])
        logits = tf.cast(tf.matmul(rows, self.table.value, transpose_b=True), tf.float32)
        return Alignment(
            directions, gates, lengths, tf.reshape(logits, [tf.size(lengths), -1, self.table.shape[0]])
        )

    def losses(self, alignment: Alignment, tokens: tf.Tensor, token_lengths: tf.Tensor) -> tf.Tensor:
        """[B], and zero where tokens [B, U] do not fit. Only the softmax's sum touches every class."""
        directions, gates, lengths, logits = alignment
        first_and_own = tf.cast(tf.gather(self.table.value, tf.pad(tokens, [[0, 0], [1, 0]])), tf.float32)
        scores = tf.matmul(directions, first_and_own, transpose_b=True)  # [B, A, 1 + U]
        # This fused operation gives log(sum) less the first class's logit, in one pass each way.
        log_sums = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.zeros_like(gates, tf.int32), logits)
        own = scores[:, :, 1:] - (log_sums + scores[:, :, 0] + tf.nn.softplus(gates))[:, :, None]
        # Each token is named by the place where it first occurs, and the blank comes last.
        places = tf.argmax(tf.cast(tokens[:, :, None] == tokens[:, None], tf.int32), -1, tf.int32)
        own = tf.pad(own, [[0, 0], [0, 0], [0, MOST_TOKENS - tf.shape(tokens)[1]]], constant_values=NEVER)
        shown = tf.concat([own, tf.math.log_sigmoid(gates)[:, :, None]], axis=2)
        shown = tf.ensure_shape(shown, [None, None, MOST_TOKENS + 1])
        losses, fit = ctc_losses(tf.transpose(shown, [1, 0, 2]), lengths, places, token_lengths, MOST_TOKENS)
        # That normalised these columns among themselves, which is undone.
        is_counted = tf.sequence_mask(lengths, tf.shape(gates)[1]) & fit[:, None]
        return losses - tf.reduce_sum(tf.where(is_counted, tf.reduce_logsumexp(shown, 2), 0), axis=1)


def shorten(alignment: Alignment) -> tuple[tf.Tensor, tf.Tensor]:
    """Drops the blanks, and averages each run that stands for one token: directions [B, A, E] and lengths."""
    directions, gates, lengths, logits = alignment
    utterances, padded = tf.unstack(tf.shape(gates))
    is_kept = (gates < 0) & tf.sequence_mask(lengths, padded)
    best = tf.where(is_kept, tf.argmax(logits, -1, tf.int32), -1)
    starts = tf.cast(is_kept & (best != tf.pad(best, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]), tf.int32)
    runs = tf.where(is_kept, tf.cumsum(starts, axis=1) - 1 + padded * tf.range(utterances)[:, None], -1)
    sums = tf.math.unsorted_segment_sum(directions, runs, utterances * padded)
    means = tf.nn.l2_normalize(tf.reshape(sums, [utterances, padded, directions.shape[2]]), axis=2)
    return means, tf.reduce_sum(starts, axis=1)
