"""A pretrained encoder with a CTC output layer."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, Hypothesis, LanguageModel, Loss, StepContext
from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.ctc.loss import ctc_losses
from deep_speech.text.tokenizers import carry_classes
from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Scope, normal
from seq2seq.layers.noise import Noise
from seq2seq.pretrained.model import PretrainedModel
from seq2seq.pretrained.wav2vec2.alphabet import read_head
from seq2seq.pretrained.wav2vec2.config import Wav2Vec2Config
from seq2seq.pretrained.wav2vec2.encoder import Encoder
from seq2seq.pretrained.wav2vec2.names import ENCODER_SCOPE
from seq2seq.pretrained.weights import assign

# A batch is decoded in groups of about this many frames. That is enough rows for a matrix product to run at
# full speed, and it leaves little padding and takes little memory.
GROUP_FRAMES = 600


class Wav2Vec2Ctc(PretrainedModel):
    """Implements `core.model.Model` and `ctc.decoding.CtcModel`."""

    def __init__(self, config: Wav2Vec2Config, classes: Tokenizer, precision: str, seed: int | None) -> None:
        scope = replace(Scope.root(precision, seed), frozen=not config.fine_tuned)
        super().__init__(scope)
        self.classes, self.dropout, checkpoint = classes, config.dropout, config.checkpoint
        self.encoder = Encoder(
            scope / ENCODER_SCOPE, checkpoint, None, config.frozen_layers, config.dropout, config.masked_share
        )
        width = self.encoder.sizes.hidden_size
        self.head = Dense(
            replace(scope, precision="float32") / "head", width, classes.size, start=normal(0.02)
        )
        if known := read_head(checkpoint):
            for weight, values in zip(self.head.weights, (known.kernel, known.bias), strict=True):
                assign(weight, carry_classes(values, weight.numpy(), -1, known.vocabulary, classes))
        signature = [tf.TensorSpec([None, None, 1]), tf.TensorSpec([None], tf.int32)]
        self._group_log_probabilities = tf.function(
            lambda waveforms, lengths: tf.nn.log_softmax(self(waveforms, lengths, Noise())[0]),
            signature,
            autograph=False,
        )

    @property
    def class_axes(self) -> dict[str, int]:
        return {weight.path: -1 for weight in self.head.weights}

    def call(
        self, waveforms: tf.Tensor, lengths: tf.Tensor, noise: Noise, portable: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits [B, T, V] and lengths [B]."""
        frames, lengths = self.encoder(waveforms, lengths, noise, portable)
        return self.head(noise.dropout(frames, self.dropout)), lengths

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        logits, lengths = self(batch.features, batch.lengths, Noise(context.seed, context.shared_seed))
        losses, alignable = ctc_losses(
            tf.transpose(logits, [1, 0, 2]), lengths, batch.tokens, batch.token_lengths, self.classes.blank
        )
        # By token, since a batch of a fixed duration may hold one utterance or many.
        return Loss(tf.reduce_sum(losses), tf.reduce_sum(tf.cast(batch.token_lengths[alignable], tf.float32)))

    def log_probabilities(self, features: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, T, V] and lengths [B]."""
        waveforms, samples = np.asarray(features), np.asarray(lengths, np.int32)
        frames = self.encoder.sizes.frames(samples)
        results = np.zeros((len(frames), max(frames.max(), 1), self.classes.size), np.float32)
        waiting = np.argsort(-samples)
        while waiting.size:
            longest = waiting[0]
            rows, waiting = np.split(waiting, [max(GROUP_FRAMES // max(frames[longest], 1), 1)])
            found = self._group_log_probabilities(waveforms[rows, : samples[longest]], samples[rows])
            results[rows, : found.shape[1]] = found
        return tf.constant(results), tf.constant(frames)

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        return ctc_hypotheses(*self.log_probabilities(features, lengths), self.classes, search, lm)

    def portable_log_probabilities(
        self, features: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        logits, lengths = self(features, lengths, Noise(), portable=True)
        return tf.nn.log_softmax(logits), lengths
