"""The ways in which a layer lets distant frames meet. Each maps [B, T, width] to the same.

relative:  score(i, j) = (q_i + u) . k_j + (q_i + v) . W p(i - j)
rotary:    q and k are turned by their positions
hyper:     LN(B GELU(A' X)) for each head, where small networks make A and B from X
"""

import tensorflow as tf

from seq2seq.config import Seq2SeqConfig
from seq2seq.layers.attention import Attention, hide_padding
from seq2seq.layers.basic import Dense, LayerNorm, gelu
from seq2seq.layers.module import Module, Scope, xavier_normal
from seq2seq.layers.noise import Noise
from seq2seq.layers.positions import rotate, sinusoids
from seq2seq.layers.sequences import frame_mask

LEGACY_TABLE_SIZE = 5000


class Frames:
    """What the layers of one pass share about their frames."""

    def __init__(self, config: Seq2SeqConfig, stream: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> None:
        self.lengths, self.noise = lengths, noise
        self.mask = frame_mask(lengths, stream)  # [B, T, 1]
        self.hidden = hide_padding(lengths, stream)
        count = tf.shape(stream)[1]
        if config.mixer != "relative":
            self.positions = sinusoids(tf.range(count), config.width)  # [T, width]
            return
        offsets = tf.range(count - 1, -count - 1, -1)[None]  # i - j
        if config.conventions == "speechbrain":
            offsets = tf.abs(offsets)
        elif config.conventions == "espnet_legacy":
            # That code reads a reversed table from its start, so its rows depend on the utterance's length.
            size = tf.maximum(lengths, LEGACY_TABLE_SIZE)[:, None]
            offsets = size + offsets + tf.where(offsets >= 0, -lengths[:, None], 1)
        table = sinusoids(offsets, config.width)  # [1 or B, 2T, width]
        self.positions = noise.dropout(table, config.dropout * config.follows_espnet)


class SelfAttention(Attention):
    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        is_usual = config.follows_espnet or config.mixer == "absolute"
        super().__init__(scope, config.width, config.heads, config.dropout, bias=is_usual)
        self.config = config
        self.scale = self.scale if is_usual else config.width**-0.5
        if config.mixer == "relative":
            self.position = Dense(scope / "position", config.width, config.width, bias=False)
            self.content_bias, self.position_bias = (
                self.weight(name, (config.width,), 0) for name in ("content_bias", "position_bias")
            )

    def call(self, inputs: tf.Tensor, frames: Frames) -> tf.Tensor:  # type: ignore[override]
        inputs = self.cast(inputs)
        queries, (keys, values) = self.split(self.query(inputs) * self.scale), self.remember(inputs)
        if self.config.mixer == "rotary":
            queries, keys = rotate(queries), rotate(keys)
        if self.config.mixer == "relative":
            content, position = (
                queries + self.cast(tf.reshape(bias.value * self.scale, [self.heads, 1, -1]))
                for bias in (self.content_bias, self.position_bias)
            )
            scores = tf.matmul(content, keys, transpose_b=True) + self._position_scores(position, frames)
        else:
            scores = tf.matmul(queries, keys, transpose_b=True)
        return self.blend(scores, values, frames.hidden, frames.noise)[0]

    def _position_scores(self, queries: tf.Tensor, frames: Frames) -> tf.Tensor:
        table = self.split(self.position(frames.positions))
        scores = _by_key(tf.matmul(queries, table, transpose_b=True))
        if self.config.conventions != "espnet_legacy":
            return scores
        # There, later keys are scored with the next frame's query, and the very next key not at all.
        following = tf.concat([queries[:, :, 1:], queries[:, :, :1]], axis=2)  # LiteRT has no tf.roll
        later = _by_key(tf.matmul(following, table, transpose_b=True))
        ahead = tf.range(tf.shape(scores)[3]) - tf.range(tf.shape(scores)[2])[:, None]
        return scores * self.cast(ahead <= 0) + later * self.cast(ahead > 1)


def _by_key(by_offset: tf.Tensor) -> tf.Tensor:
    """[B, H, T, 2T], whose columns are the offsets T - 1 down to -T, to [B, H, T, T]."""
    batch, heads, count, _ = tf.unstack(tf.shape(by_offset))
    # Read in rows that are one shorter, each row starts one column further left.
    flat = tf.slice(tf.reshape(by_offset, [batch * heads, -1]), [0, count - 1], [-1, count * (2 * count - 1)])
    rows = tf.slice(tf.reshape(flat, [-1, 2 * count - 1]), [0, 0], [-1, count])
    return tf.reshape(rows, [batch, heads, count, count])


class HeadNetworks(Module):
    """One two-layer network for each head: [H, N, inputs] to [H, N, outputs]."""

    def __init__(self, scope: Scope, heads: int, inputs: int, outputs: int) -> None:
        super().__init__(scope)
        self.first = self.weight("first", (heads, inputs, inputs), xavier_normal)
        self.first_bias = self.weight("first_bias", (heads, inputs), 0)
        self.second = self.weight("second", (heads, inputs, outputs), xavier_normal)
        self.second_bias = self.weight("second_bias", (heads, outputs), 0)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        hidden = gelu(tf.matmul(inputs, self.cast(self.first)) + self.cast(self.first_bias)[:, None])
        return tf.matmul(hidden, self.cast(self.second)) + self.cast(self.second_bias)[:, None]


class HyperMixing(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, size: int) -> None:
        super().__init__(scope)
        self.heads, self.width, self.size = config.heads, config.width, size
        self.gather, self.spread = (
            HeadNetworks(scope / name, config.heads, config.width // config.heads, size // config.heads)
            for name in ("gather", "spread")
        )
        self.norm = LayerNorm(scope / "norm", config.width)

    def call(self, inputs: tf.Tensor, frames: Frames) -> tf.Tensor:
        batch, count, _ = tf.unstack(tf.shape(inputs))

        def by_head(joined: tf.Tensor) -> tf.Tensor:
            """[B, T, width] to [H, B * T, D]."""
            return tf.transpose(
                tf.reshape(self.cast(joined), [-1, self.heads, self.width // self.heads]), [1, 0, 2]
            )

        def by_utterance(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [self.heads, batch, count, rows.shape[-1]])

        # With X zero in the padding, the padded rows of A meet only zeros.
        inputs = tf.cast(inputs, tf.float32) * frames.mask
        placed = by_head(inputs + frames.positions)
        gather, spread = by_utterance(self.gather(placed)), by_utterance(self.spread(placed))
        summary = gelu(tf.matmul(gather, by_utterance(by_head(inputs)), transpose_a=True))
        mixed = tf.transpose(tf.matmul(spread, summary), [1, 2, 0, 3])  # [B, T, H, D]
        return self.cast(self.norm(tf.reshape(mixed, [batch, count, self.width])))


def make_mixer(scope: Scope, config: Seq2SeqConfig, hyper_size: int) -> Module:
    return HyperMixing(scope, config, hyper_size) if config.mixer == "hyper" else SelfAttention(scope, config)
