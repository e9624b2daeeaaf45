"""A GRU decoder with location-aware attention.

    state[u] = GRU(dropout([embedding(token[u]); context[u - 1]]), state[u - 1])
    context[u] = attention(state[u], weights[u - 1])
    logits[u] = output(projection([context[u]; state[u]]))

State and context start at zero, and the weights even over the real frames. Gates are in Keras's order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.scorer import Scored
from seq2seq.config import Seq2SeqConfig
from seq2seq.decoders.gru_loop import Kernels, Stepper, shaped_like, teacher_forced
from seq2seq.decoders.location import Frames, LocationAttention
from seq2seq.layers.basic import Dense, Embedding, affine
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.layers.orthogonal import orthogonal


class GruDecoder(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, classes: int) -> None:
        super().__init__(scope)
        self.dropout, self.embedding_size, size = config.dropout, config.embedding_size, config.decoder_size
        self.embedding = Embedding(scope / "embedding", classes, config.embedding_size)
        self.gates = Dense(scope / "gates", config.embedding_size + size, 3 * size, start=fan_in_uniform)
        self.recurrent = Dense(scope / "recurrent", size, 3 * size, start=orthogonal)
        self.attention = LocationAttention(scope / "attention", config)
        self.projection = Dense(scope / "projection", 2 * size, size, start=fan_in_uniform)
        self.classifier = Dense(scope / "output", size, classes, start=fan_in_uniform)

    @property
    def class_axes(self) -> dict[str, int]:
        return {self.embedding.table.path: 0} | {weight.path: -1 for weight in self.classifier.weights}

    def call(self, tokens: tf.Tensor, memory: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        """Tokens [B, U] to float32 logits [B, U, V]."""
        token_kernel, kernels = self._kernels()
        embedded = noise.dropout(self.embedding(tf.transpose(tokens)), self.dropout)  # [U, B, E]
        shape = [tf.shape(tokens)[1], tf.shape(tokens)[0], kernels.query.shape[0]]
        states, contexts = teacher_forced(
            self.token_gates(embedded, token_kernel),
            noise.dropout(tf.ones(shape), self.dropout),
            kernels,
            self.attention(memory, lengths),
            noise.training,
        )
        return self.logits(tf.transpose(contexts, [1, 0, 2]), tf.transpose(states, [1, 0, 2]))

    def scorer(self, memory: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> GruScorer:
        token_kernel, kernels = self._kernels()
        return GruScorer(self, token_kernel, Stepper(kernels), self.attention(memory, lengths))

    def token_gates(self, embedded: tf.Tensor, token_kernel: tf.Tensor) -> tf.Tensor:
        return affine(self.cast(embedded), token_kernel, self.cast(self.gates.bias))

    def logits(self, contexts: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.classifier(self.projection(tf.concat([contexts, states], -1))), tf.float32)

    def _kernels(self) -> tuple[tf.Tensor, Kernels]:
        """The rows of the gates' kernel that read the token, and the kernels that the loop needs."""
        token, context = tf.split(self.cast(self.gates.kernel), [self.embedding_size, -1])
        others = (self.recurrent.kernel, self.recurrent.bias, self.attention.query.kernel)
        return token, Kernels(context, *(tf.convert_to_tensor(self.cast(weight)) for weight in others))


class GruState(NamedTuple):
    state: tf.Tensor  # [B, K, A]
    context: tf.Tensor  # [B, K, A]
    weights: tf.Tensor  # [B, K, T]


@dataclass(frozen=True)
class GruScorer:
    """Implements `core.scorer.Scorer`."""

    decoder: GruDecoder
    token_kernel: tf.Tensor
    advance: Stepper
    frames: Frames

    def start(self, utterances: tf.Tensor, beam_size: int) -> GruState:
        zeros = tf.tile(tf.zeros_like(self.frames.values[:, :1]), [1, beam_size, 1])
        zeros.set_shape([None, beam_size, None])
        return GruState(zeros, zeros, tf.tile(self.frames.even_weights(), [1, beam_size, 1]))

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: GruState) -> Scored:
        _, beam_size, size = state.state.shape
        driven = self.decoder.token_gates(self.decoder.embedding(tf.reshape(tokens, [-1])), self.token_kernel)
        rows = self.advance(
            driven, tf.reshape(state.context, [-1, size]), tf.reshape(state.state, [-1, size])
        )
        states, queries = (tf.reshape(part, [-1, beam_size, size]) for part in rows[:2])
        weights = self.frames.weights(queries, state.weights)
        after = shaped_like(GruState(states, tf.matmul(weights, self.frames.values), weights), state)
        return Scored(self.decoder.logits(after.context, after.state), after, after.weights)

    def select(self, state: GruState, parents: tf.Tensor) -> GruState:
        return shaped_like(GruState(*(tf.gather(part, parents, batch_dims=1) for part in state)), state)
