"""The Transformer language model: causal post-norm layers, then dense, normalisation and the output layer."""

import keras
import tensorflow as tf

from deep_speech.core.scorer import Scorer
from deep_speech.core.tokenizer import Classes
from seq2seq.layers.basic import Dense, LayerNorm
from seq2seq.layers.causal import CausalSizes, CausalStack
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise
from seq2seq.lm.config import TransformerLmConfig
from seq2seq.lm.network import LmNetwork


class TransformerLm(LmNetwork):
    def __init__(
        self, config: TransformerLmConfig, classes: Classes, precision: str, seed: int | None
    ) -> None:
        scope = Scope.root(precision, seed)
        super().__init__(scope, classes)
        sizes = CausalSizes(
            config.width,
            config.heads,
            config.layers,
            config.feed_forward,
            dropout=config.dropout,
            post_norm=True,
        )
        self.stack = CausalStack(scope / "stack", sizes, classes.size)
        self.dense = Dense(scope / "dense", config.width, config.width)
        self.dense_norm = LayerNorm(scope / "dense_norm", config.width, sizes.epsilon)
        self.classifier = Dense(scope / "classifier", config.width, classes.size)

    @property
    def token_table(self) -> keras.Variable:
        return self.stack.embedding.table

    def call(self, tokens: tf.Tensor, noise: Noise) -> tf.Tensor:
        return self._logits(self.stack(tokens, noise))

    def scorer(self) -> Scorer:
        return self.stack.scorer(self._logits, Noise())

    def _logits(self, hidden: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.classifier(self.dense_norm(self.dense(hidden))), tf.float32)
