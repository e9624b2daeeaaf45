"""Multi-head attention. H is the number of heads, Q of queries and S of keys."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise

# Added to the score of a hidden key. It is finite in float16, and so is a row with every key hidden.
HIDDEN = -3e4


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [B, H, S, D]
    values: tf.Tensor  # [B, H, S, D]


class Attention(Module):
    def __init__(self, scope: Scope, width: int, heads: int, dropout: float, bias: bool = True) -> None:
        super().__init__(scope)
        self.width, self.heads, self.dropout = width, heads, dropout
        self.scale = (width // heads) ** -0.5
        self.query, self.key, self.value = (
            Dense(scope / name, width, width, bias) for name in ("query", "key", "value")
        )
        self.out = Dense(scope / "out", width, width)

    def remember(self, sources: tf.Tensor) -> KeysAndValues:
        """Projects [B, S, width] once, for any number of queries."""
        sources = self.cast(sources)
        return KeysAndValues(self.split(self.key(sources)), self.split(self.value(sources)))

    def call(
        self, inputs: tf.Tensor, sources: KeysAndValues, hidden: tf.Tensor | None, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Inputs [B, Q, width] to the same, and the weights [B, H, Q, S]. `hidden` is added to the scores."""
        scores = head_products(self.split(self.query(inputs) * self.scale), sources.keys, transpose=True)
        return self.blend(scores, sources.values, hidden, noise)

    def blend(
        self, scores: tf.Tensor, values: tf.Tensor, hidden: tf.Tensor | None, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        weights = tf.nn.softmax(scores if hidden is None else scores + self.cast(hidden))
        blended = tf.transpose(head_products(noise.dropout(weights, self.dropout), values), [0, 2, 1, 3])
        batch, queries, _, _ = tf.unstack(tf.shape(blended))
        return self.out(tf.reshape(blended, [batch, queries, self.width])), weights

    def split(self, joined: tf.Tensor) -> tf.Tensor:
        """[B, T, width] to [B, H, T, D]."""
        batch, count, _ = tf.unstack(tf.shape(joined))
        heads = tf.reshape(joined, [batch, joined.shape[1] or count, self.heads, self.width // self.heads])
        return tf.transpose(heads, [0, 2, 1, 3])


def head_products(rows: tf.Tensor, matrices: tf.Tensor, transpose: bool = False) -> tf.Tensor:
    """`rows` [B, H, Q, any] times `matrices`. A search's single query stays away from oneDNN.

    Its cache has another length at each step, and for each shape oneDNN would compile kernels and keep them:
    milliseconds and most of a megabyte. It leaves version 3 of the operation alone, which is as quick here.
    """
    if rows.shape[-2] == 1:
        return tf.raw_ops.BatchMatMulV3(x=rows, y=matrices, Tout=rows.dtype, adj_y=transpose)
    return tf.matmul(rows, matrices, transpose_b=transpose)


def hide_padding(lengths: tf.Tensor, padded: tf.Tensor) -> tf.Tensor:
    """[B, 1, 1, S], for keys from `padded` [B, S, ...]."""
    return tf.where(tf.sequence_mask(lengths, tf.shape(padded)[1]), 0.0, HIDDEN)[:, None, None]


def hide_future(steps: tf.Tensor) -> tf.Tensor:
    """[Q, S], where both are `steps`."""
    return tf.where(tf.range(steps)[:, None] >= tf.range(steps), 0.0, HIDDEN)
