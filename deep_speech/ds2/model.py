"""The DeepSpeech2 network as a CTC recogniser."""

import keras
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch, Hypothesis, LanguageModel, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Classes
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.ctc.loss import ctc_loss
from deep_speech.ds2.config import Ds2Config
from deep_speech.ds2.network import Network


class DeepSpeech2:
    """Implements `core.model.Model`, `PortableCtc` and `ctc.decoding.CtcModel`."""

    def __init__(
        self, config: Ds2Config, feature_size: int, classes: Classes, precision: str, seed: int | None
    ) -> None:
        if seed is not None:
            keras.utils.set_random_seed(seed)
        if classes.blank != classes.size - 1:
            raise InputError("DeepSpeech2 spells in characters. For subwords, use a seq2seq recipe.")
        self.classes = classes
        policy = precision if precision == "float32" else f"mixed_{precision}"
        self.network = Network(config, classes.size, policy, random_start=seed is not None)
        self.network(tf.zeros([1, 1, feature_size]), tf.ones([1], tf.int32))
        if config.use_bias:
            self.network.classifier.bias.assign(tf.one_hot(classes.blank, classes.size) * config.blank_bias)
        self.weights = self.network.weights
        self.class_axes = {weight.path: -1 for weight in self.network.classifier.weights}
        self.hidden_matrices = self.network.hidden_matrices
        self._on_gpu = "GPU" in self.weights[0].value.device
        signature = [tf.TensorSpec([None, None, feature_size]), tf.TensorSpec([None], tf.int32)]
        self.log_probabilities = tf.function(
            lambda features, lengths: self._log_probabilities(features, lengths, use_stock=self._on_gpu),
            signature,
            autograph=False,
        )

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        logits, lengths = self.network(
            batch.features, batch.lengths, seed=context.seed, use_stock=self._on_gpu
        )
        return ctc_loss(logits, lengths, batch.tokens, batch.token_lengths)

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        log_probs, lengths = self.log_probabilities(features, lengths)
        return ctc_hypotheses(log_probs, lengths, self.classes, search, lm)

    def portable_log_probabilities(
        self, features: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return self._log_probabilities(features, lengths, use_stock=False)

    def _log_probabilities(
        self, features: tf.Tensor, lengths: tf.Tensor, use_stock: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, T', V] and lengths [B]."""
        logits, lengths = self.network(features, lengths, use_stock=use_stock)
        return tf.transpose(tf.nn.log_softmax(logits), [1, 0, 2]), lengths
