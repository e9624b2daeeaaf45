"""The Transformer decoder, with an output layer of its own."""

import tensorflow as tf

from deep_speech.core.scorer import Scorer
from seq2seq.config import Seq2SeqConfig
from seq2seq.layers.basic import Dense, gelu
from seq2seq.layers.causal import CausalSizes, CausalStack
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise


class TransformerDecoder(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, classes: int) -> None:
        super().__init__(scope)
        sizes = CausalSizes(
            config.width,
            config.heads,
            config.decoder_layers,
            config.decoder_feed_forward,
            activation=tf.nn.relu if config.follows_espnet else gelu,
            dropout=config.dropout,
            layer_drop=config.decoder_layer_drop,
            epsilon=config.norm_epsilon(1e-6),
            cross_attention=True,
            bayesian=config.bayesian,
        )
        self.stack = CausalStack(scope / "stack", sizes, classes)
        self.out = Dense(scope / "out", config.width, classes, start=fan_in_uniform)

    @property
    def class_axes(self) -> dict[str, int]:
        return {self.stack.embedding.table.path: 0} | {weight.path: -1 for weight in self.out.weights}

    def call(self, tokens: tf.Tensor, memory: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tf.Tensor:
        """Tokens [B, U] and encoded frames [B, T, D] to the logits [B, U, V] of each next token."""
        return self.out(self.stack(tokens, noise, memory, lengths))

    def scorer(self, memory: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> Scorer:
        return self.stack.scorer(self.out, noise, memory, lengths)
