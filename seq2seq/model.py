"""An encoder with a CTC head and, usually, a decoder, as one recogniser."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from deep_speech.core import registry
from deep_speech.core.model import Batch, Hypothesis, LanguageModel, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.scorer import Scorer
from deep_speech.core.tokenizer import Classes
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.ctc.loss import ctc_losses
from seq2seq.config import Seq2SeqConfig
from seq2seq.decoders.gru import GruDecoder
from seq2seq.decoders.transformer import TransformerDecoder
from seq2seq.layers.basic import Dense
from seq2seq.layers.feed_forward import BayesianDense
from seq2seq.layers.module import Module, Scope, fan_in_uniform
from seq2seq.layers.noise import Noise
from seq2seq.losses import smoothed_loss, teach
from seq2seq.search.beam import Beams, beam_search, best_tokens, hypotheses
from seq2seq.search.traced import traced_searches

DIVERGENCE_WEIGHT = 1e-6
BAYESIAN_SAMPLES = 10


class Seq2Seq(Module):
    """Implements `core.model.Model`, `TeacherForced`, both portable protocols and `ctc.decoding.CtcModel`."""

    def __init__(
        self, config: Seq2SeqConfig, feature_size: int, classes: Classes, precision: str, seed: int | None
    ) -> None:
        scope = Scope.root(precision, seed)
        super().__init__(scope)
        self.config, self.classes = config, classes
        self.encoder = registry.lookup("encoder", config.encoder)(scope / "encoder", config, feature_size)
        self.ctc = Dense(scope / "ctc", config.width, classes.size, start=fan_in_uniform)
        self.decoder: Any = _make_decoder(scope / "decoder", config, classes.size)
        self.signature = [tf.TensorSpec([None, None, feature_size]), tf.TensorSpec([None], tf.int32)]
        self._traced = traced_searches(
            self._search, tf.TensorSpec([None, None, config.width]), self.signature[1]
        )
        self.log_probabilities = tf.function(self.portable_log_probabilities, self.signature, autograph=False)
        # A graph of its own serves every search, and the two together start in less memory than one of both.
        self.traced_encode = tf.function(self.encode, self.signature, autograph=False)
        if self.decoder:
            features, lengths = self.signature
            batch = Batch(features, lengths, tf.TensorSpec([None, None], tf.int32), lengths)
            self.correct_tokens = tf.function(self._correct_tokens, [batch], autograph=False)

    @property
    def class_axes(self) -> dict[str, int]:
        return {weight.path: -1 for weight in self.ctc.weights} | (
            self.decoder.class_axes if self.decoder else {}
        )

    @property
    def hidden_matrices(self) -> list:
        outer = self.class_axes
        return [
            weight
            for weight in self.weights
            if weight.name.endswith("kernel") and len(weight.shape) == 2 and weight.path not in outer
        ]

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        config, noise = self.config, Noise(context.seed, context.shared_seed)
        memory, lengths = self.encoder(batch.features, batch.lengths, noise)
        count = tf.reduce_sum(tf.cast(lengths > 0, tf.float32))
        by_token = config.loss_average == "token"
        ctc_weight, total = config.ctc_weight if self.decoder else 1.0, 0.0
        if ctc_weight:
            logits = tf.transpose(memory, [1, 0, 2])
            losses, _ = ctc_losses(
                self.ctc(logits), lengths, batch.tokens, batch.token_lengths, self.classes.blank
            )
            if by_token:
                losses /= tf.cast(tf.maximum(batch.token_lengths, 1), tf.float32)
            if self.decoder and config.ctc_epochs is not None:
                ctc_weight *= tf.cast(context.epoch < config.ctc_epochs, tf.float32)
            total += ctc_weight * tf.reduce_sum(losses)
        if self.decoder:
            teaching = teach(batch.tokens, batch.token_lengths, lengths > 0, self.classes)
            logits = self.decoder(teaching.inputs, memory, lengths, noise)
            summed = smoothed_loss(logits, teaching, config.label_smoothing, as_divergence=not by_token)
            total += (1 - ctc_weight) * (summed / (context.mean_tokens + 1) if by_token else summed)
        if config.bayesian:
            total += DIVERGENCE_WEIGHT * count * self.divergence()
        return Loss(total, count)

    def divergence(self) -> tf.Tensor:
        layers = [layer for layer in self._flatten_layers() if isinstance(layer, BayesianDense)]
        return sum(layer.divergence() for layer in layers)

    def encode(self, features: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For inference: [B, T', width] and its lengths. A Bayesian encoder gives the mean of its samples."""
        memory, encoded_lengths = self.encoder(features, lengths, _sample(0))
        return self._mean(memory, lambda noise: self.encoder(features, lengths, noise)[0]), encoded_lengths

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        if self.config.ctc_only:
            logs, lengths = self.log_probabilities(features, lengths)
            return ctc_hypotheses(logs, lengths, self.classes, search, lm)
        return hypotheses(self._traced(search, lm)(*self.traced_encode(features, lengths)))

    def portable_tokens(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None
    ) -> tf.RaggedTensor:
        return best_tokens(self._search(search, lm, *self.encode(features, lengths)))

    def portable_log_probabilities(
        self, features: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        memory, lengths = self.encode(features, lengths)
        return self._ctc_logs(memory), lengths

    def _search(
        self, search: Search, lm: LanguageModel | None, memory: tf.Tensor, lengths: tf.Tensor
    ) -> Beams:
        decoder, ctc = self.decoder_scorer(memory, lengths) if self.decoder else None, self._ctc_logs(memory)
        return beam_search(search, self.classes, lengths, decoder, ctc, lm.scorer() if lm else None)

    def decoder_scorer(self, memory: tf.Tensor, lengths: tf.Tensor) -> Scorer:
        return self.decoder.scorer(memory, lengths, _sample(BAYESIAN_SAMPLES - 1))

    def _ctc_logs(self, memory: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(tf.cast(self.ctc(memory), tf.float32))

    def _correct_tokens(self, batch: Batch) -> Loss:
        memory, lengths = self.encode(batch.features, batch.lengths)
        teaching = teach(batch.tokens, batch.token_lengths, lengths > 0, self.classes)

        def predict(noise: Noise) -> tf.Tensor:
            return self.decoder(teaching.inputs, memory, lengths, noise)

        right = tf.argmax(self._mean(predict(_sample(0)), predict), -1, tf.int32) == teaching.targets
        return Loss(tf.reduce_sum(tf.where(right, teaching.mask, 0)), tf.reduce_sum(teaching.mask))

    def _mean(self, first: tf.Tensor, run: Callable[[Noise], tf.Tensor]) -> tf.Tensor:
        if not self.config.bayesian:
            return first
        _, total = tf.while_loop(
            lambda index, _: index < BAYESIAN_SAMPLES,
            lambda index, total: (index + 1, total + tf.ensure_shape(run(_sample(index)), first.shape)),
            (1, first),
            parallel_iterations=1,
        )
        return total / BAYESIAN_SAMPLES


def _sample(index: int | tf.Tensor) -> Noise:
    """Inference, with the weights of one fixed sample where they are random."""
    return Noise(shared_seed=tf.cast([index, 0], tf.int64))


def _make_decoder(scope: Scope, config: Seq2SeqConfig, classes: int) -> Module | None:
    if config.decoder == "gru":
        return GruDecoder(scope, config, classes)
    return TransformerDecoder(scope, config, classes) if config.decoder == "transformer" else None
