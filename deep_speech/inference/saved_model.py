"""A SavedModel from audio to text, which needs TensorFlow alone."""

from pathlib import Path

import tensorflow as tf

from deep_speech.inference.recognizer import Recognizer
from deep_speech.text.tokenizers import spellings


def write_saved_model(recognizer: Recognizer, folder: Path) -> None:
    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32, name="audio")], autograph=False)
    def transcribe(audio: tf.Tensor) -> tf.Tensor:
        """Mono samples [N] at the model's rate to a string, by greedy decoding."""
        features, lengths = recognizer.features(audio[None], tf.shape(audio))
        tokens = recognizer.model.portable_tokens(features, lengths).flat_values
        text = tf.strings.reduce_join(tf.gather(tf.constant(spellings(recognizer.tokenizer)), tokens))
        text = tf.where(lengths[0] > 0, text, "")
        return tf.strings.reduce_join(tf.strings.split(text), separator=" ")

    @tf.function(input_signature=transcribe.input_signature, autograph=False)
    def serve(audio: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"text": transcribe(audio)}

    module = tf.Module()
    module.weights = [weight.value for weight in recognizer.model.weights]
    module.sample_rate = tf.Variable(recognizer.sample_rate, trainable=False)
    module.transcribe = transcribe
    tf.saved_model.save(module, str(folder), signatures=serve)
