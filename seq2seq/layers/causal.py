"""The causal Transformer of a decoder or a language model: whole sequences, or one cached step.

x = embedding * sqrt(width) + sinusoids
each layer: self-attention, attention over the encoder's frames if there are any, feed-forward
a last layer normalisation
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.scorer import Scored
from seq2seq.layers.attention import Attention, KeysAndValues, hide_future, hide_padding
from seq2seq.layers.basic import Embedding, LayerNorm, add, gelu
from seq2seq.layers.feed_forward import Activation, FeedForward
from seq2seq.layers.module import Module, Scope, xavier_normal
from seq2seq.layers.noise import Noise
from seq2seq.layers.positions import sinusoids
from seq2seq.layers.sequences import follow_parents


@dataclass(frozen=True)
class CausalSizes:
    width: int
    heads: int
    layers: int
    feed_forward: int
    activation: Activation = gelu
    dropout: float = 0
    layer_drop: float = 0
    epsilon: float = 1e-6
    cross_attention: bool = False
    post_norm: bool = False
    bayesian: bool = False


class _Fixed(NamedTuple):
    """What one layer computes once for all the steps of a search."""

    feed_forward: Callable[[tf.Tensor], tf.Tensor]
    memory: KeysAndValues | None
    hidden_memory: tf.Tensor | None


class CausalLayer(Module):
    def __init__(self, scope: Scope, sizes: CausalSizes) -> None:
        super().__init__(scope)
        self.sizes, width = sizes, sizes.width
        self.self_norm = LayerNorm(scope / "self_norm", width, sizes.epsilon)
        self.self_attention = Attention(scope / "self_attention", width, sizes.heads, sizes.dropout)
        if sizes.cross_attention:
            self.cross_norm = LayerNorm(scope / "cross_norm", width, sizes.epsilon)
            self.cross_attention = Attention(scope / "cross_attention", width, sizes.heads, sizes.dropout)
        self.feed_forward_norm = LayerNorm(scope / "feed_forward_norm", width, sizes.epsilon)
        self.feed_forward = FeedForward(
            scope / "feed_forward", width, sizes.feed_forward, sizes.activation, sizes.dropout, sizes.bayesian
        )

    def fix(self, memory: tf.Tensor | None, hidden_memory: tf.Tensor | None, noise: Noise) -> _Fixed:
        remembered = None if memory is None else self.cross_attention.remember(memory)
        return _Fixed(self.feed_forward.sample(noise), remembered, hidden_memory)

    def call(
        self, stream: tf.Tensor, fixed: _Fixed, past: KeysAndValues | None, noise: Noise
    ) -> tuple[tf.Tensor, KeysAndValues, tf.Tensor | None]:
        """[B, U, width] or, with a `past`, one step [B, K, width]. Also the new past, and where it looked."""
        inputs, looked = self._enter(self.self_norm, stream), None
        if past is None:
            past = self.self_attention.remember(inputs)
            branch, _ = self.self_attention(inputs, past, hide_future(tf.shape(inputs)[1]), noise)
        else:
            inputs = tf.reshape(inputs, [-1, 1, self.sizes.width])
            newest = self.self_attention.remember(inputs)
            past = KeysAndValues(*(tf.concat(pair, axis=2) for pair in zip(past, newest, strict=True)))
            branch = tf.reshape(self.self_attention(inputs, past, None, noise)[0], tf.shape(stream))
        stream = self._leave(self.self_norm, stream, branch, noise)
        if fixed.memory is not None:
            # A beam's hypotheses are just K queries of one utterance, so they share its keys.
            inputs = self._enter(self.cross_norm, stream)
            branch, looked = self.cross_attention(inputs, fixed.memory, fixed.hidden_memory, noise)
            stream = self._leave(self.cross_norm, stream, branch, noise)
        branch = fixed.feed_forward(self._enter(self.feed_forward_norm, stream))
        return self._leave(self.feed_forward_norm, stream, branch, noise), past, looked

    def _enter(self, norm: LayerNorm, stream: tf.Tensor) -> tf.Tensor:
        return self.cast(stream if self.sizes.post_norm else norm(stream))

    def _leave(self, norm: LayerNorm, stream: tf.Tensor, branch: tf.Tensor, noise: Noise) -> tf.Tensor:
        stream = add(stream, noise.dropout(branch, self.sizes.dropout))
        return norm(stream) if self.sizes.post_norm else stream


class CausalStack(Module):
    def __init__(self, scope: Scope, sizes: CausalSizes, classes: int) -> None:
        super().__init__(scope)
        self.sizes = sizes
        self.embedding = Embedding(scope / "embedding", classes, sizes.width, xavier_normal)
        self.layers = [CausalLayer(scope / "layers" / index, sizes) for index in range(sizes.layers)]
        self.norm = LayerNorm(scope / "norm", sizes.width, sizes.epsilon)

    def call(
        self,
        tokens: tf.Tensor,
        noise: Noise,
        memory: tf.Tensor | None = None,
        lengths: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Tokens [B, U], and any encoded frames [B, T, width] with their lengths, to [B, U, width]."""
        stream = noise.dropout(self.embed(tokens, tf.range(tf.shape(tokens)[1])), self.sizes.dropout)
        for layer, fixed in zip(self.layers, self.fix(memory, lengths, noise), strict=True):
            outputs, _, _ = layer(stream, fixed, None, noise)
            stream = noise.layer_drop(stream, outputs, self.sizes.layer_drop, layer.name)
        return self.norm(stream)

    def scorer(
        self,
        head: Callable[[tf.Tensor], tf.Tensor],
        noise: Noise,
        memory: tf.Tensor | None = None,
        lengths: tf.Tensor | None = None,
    ) -> CausalScorer:
        """`head` turns the stack's output into logits."""
        return CausalScorer(self, head, self.fix(memory, lengths, noise))

    def embed(self, tokens: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        return self.embedding(tokens) * self.sizes.width**0.5 + sinusoids(positions, self.sizes.width)

    def fix(self, memory: tf.Tensor | None, lengths: tf.Tensor | None, noise: Noise) -> list[_Fixed]:
        if memory is None:
            return [layer.fix(None, None, noise) for layer in self.layers]
        memory, hidden = self.cast(memory), hide_padding(lengths, memory)
        return [layer.fix(memory, hidden, noise) for layer in self.layers]


@dataclass(frozen=True)
class CausalScorer:
    """Implements `core.scorer.Scorer`. Its state is each layer's keys and values [B * K, H, U, D]."""

    stack: CausalStack
    head: Callable[[tf.Tensor], tf.Tensor]
    fixed: list[_Fixed]

    def start(self, utterances: tf.Tensor, beam_size: int) -> list[KeysAndValues]:
        sizes = self.stack.sizes
        shape = [utterances * beam_size, sizes.heads, 0, sizes.width // sizes.heads]
        empty = tf.zeros(shape, self.stack.compute_dtype)
        return [KeysAndValues(empty, empty) for _ in self.fixed]

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: list[KeysAndValues]) -> Scored:
        stream, pasts, looked = self.stack.embed(tokens, step), [], None
        for layer, fixed, past in zip(self.stack.layers, self.fixed, state, strict=True):
            stream, past, looked = layer(stream, fixed, past, Noise())
            pasts.append(past)
        attention = None if looked is None else tf.cast(tf.reduce_mean(looked, axis=1), tf.float32)
        return Scored(tf.cast(self.head(self.stack.norm(stream)), tf.float32), pasts, attention)

    def select(self, state: list[KeysAndValues], parents: tf.Tensor) -> list[KeysAndValues]:
        return follow_parents(state, parents)
