"""What the language models share: the loss, and what training must know about their weights."""

from abc import ABC, abstractmethod
from functools import lru_cache

import keras
import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, Hypothesis, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.scorer import Scorer
from deep_speech.core.tokenizer import Classes
from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise
from seq2seq.losses import smoothed_loss, teach
from seq2seq.search.ctc_alone import traced_ctc_search
from seq2seq.search.results import best_tokens, hypotheses


class LmNetwork(Module, ABC):
    """Implements `core.model.LanguageModel`."""

    classifier: Dense

    def __init__(self, scope: Scope, classes: Classes) -> None:
        super().__init__(scope)
        self._classes = classes
        self._ctc_search = lru_cache(1)(lambda search: traced_ctc_search(search, classes, self.scorer))

    @property
    @abstractmethod
    def token_table(self) -> keras.Variable:
        """The embeddings [V, D]."""

    @abstractmethod
    def call(self, tokens: tf.Tensor, noise: Noise) -> tf.Tensor:
        """Tokens [B, U], beginning with the start class, to the float32 logits [B, U, V] of each next one.

        No position reads a later one, so padding needs no mask.
        """

    @abstractmethod
    def scorer(self) -> Scorer: ...

    def search_ctc(
        self, log_probs: np.ndarray, lengths: np.ndarray, search: Search
    ) -> list[list[Hypothesis]]:
        return hypotheses(self._ctc_search(search)(log_probs, lengths))

    def portable_ctc_tokens(
        self, log_probs: tf.Tensor, lengths: tf.Tensor, search: Search
    ) -> tf.RaggedTensor:
        return best_tokens(traced_ctc_search(search, self._classes, self.scorer)(log_probs, lengths))

    @property
    def class_axes(self) -> dict[str, int]:
        return {self.token_table.path: 0} | {weight.path: -1 for weight in self.classifier.weights}

    @property
    def hidden_matrices(self) -> list[keras.Variable]:
        kernels = [weight for weight in self.weights if weight.path.endswith("kernel")]
        return [kernel for kernel in kernels if kernel.path not in self.class_axes]

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        return self.surprise(batch.tokens, batch.token_lengths, Noise(context.seed, context.shared_seed))

    def surprise(self, tokens: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> Loss:
        """The negative log-likelihood of sentences [B, U] in nats, and their tokens, the ends included."""
        teaching = teach(tokens, lengths, lengths > 0, self._classes)
        total = smoothed_loss(self(teaching.inputs, noise), teaching, smoothing=0, as_divergence=False)
        return Loss(total, tf.reduce_sum(teaching.mask))
