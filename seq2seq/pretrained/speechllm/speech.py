"""The speech encoder as a SpeechLLM uses it, during training and for a cache alike."""

from dataclasses import replace

import tensorflow as tf

from deep_speech.core.bases import open_base
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import frame_mask
from seq2seq.pretrained.speechllm.cache import Source
from seq2seq.pretrained.wav2vec2.encoder import Encoder

EPSILON = 1e-5


class SpeechEncoder(Module):
    def __init__(self, scope: Scope, source: Source, trained: bool) -> None:
        super().__init__(scope)
        self.network = Encoder(replace(scope, frozen=not trained), open_base(source.encoder), source.layers)

    def call(self, waveforms: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, N, 1] to frames [B, T, D] and lengths [B], normalised over each utterance's real values."""
        frames, lengths = self.network(waveforms, lengths, Noise())
        mask = frame_mask(lengths, frames)
        count = tf.cast(tf.maximum(lengths, 1), tf.float32)[:, None, None] * frames.shape[2]

        def mean(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(values, axis=[1, 2], keepdims=True) / count

        centred = (frames - mean(frames * mask)) * mask
        return centred * tf.math.rsqrt(mean(tf.square(centred)) + EPSILON), lengths
