"""A SavedModel from audio to text, which needs TensorFlow alone."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.model import PortableCtc, PortableSearch
from deep_speech.core.tracing import tracing_for
from deep_speech.ctc.portable import best_path
from deep_speech.inference.recognizer import Recognizer
from deep_speech.text.tokenizers import spellings

AUDIO = tf.TensorSpec([None], tf.float32, name="audio")


def write_saved_model(recognizer: Recognizer, folder: Path) -> None:
    """It decodes with the recipe's search, all of which must fit into a graph."""
    search, longest = recognizer.recipe.search, recognizer.recipe.model.longest_seconds
    lm = recognizer.lm if search.lm_weight else None

    @tracing_for("saved_model")
    def tokens_of(features: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        if not recognizer.recipe.model.ctc_only:
            return (
                cast(PortableSearch, recognizer.model).portable_tokens(features, lengths, search, lm).values
            )
        log_probs, frames = cast(PortableCtc, recognizer.model).portable_log_probabilities(features, lengths)
        if lm:
            return lm.portable_ctc_tokens(log_probs, frames, search).values
        return best_path(log_probs[0, : frames[0]], recognizer.tokenizer.blank)

    @tf.function(input_signature=[AUDIO], autograph=False)
    def transcribe(audio: tf.Tensor) -> tf.Tensor:
        """Mono samples [N] at the model's rate to a string."""
        if longest:
            audio = _at_most(audio, longest, recognizer.sample_rate)
        features, lengths = recognizer.features(audio[None], tf.shape(audio))
        spelt = tf.gather(tf.constant(spellings(recognizer.tokenizer)), tokens_of(features, lengths))
        return _tidied(tf.where(lengths[0] > 0, tf.strings.reduce_join(spelt), ""))

    @tf.function(input_signature=[AUDIO], autograph=False)
    def serve(audio: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"text": transcribe(audio)}

    module = holder_of(transcribe)
    module.sample_rate = tf.Variable(recognizer.sample_rate, trainable=False)
    module.transcribe = transcribe
    save(module, folder, signatures=serve)


def open_saved_model(folder: Path) -> Callable[[np.ndarray], str]:
    model = tf.saved_model.load(str(folder))
    return lambda samples: model.transcribe(samples).numpy().decode()


def holder_of(function: tf.types.experimental.PolymorphicFunction) -> tf.Module:
    """Holds the variables that `function` reads, whether they are trained, frozen or an LM's."""
    module = tf.Module()
    module.weights = list(function.get_concrete_function().variables)
    return module


def save(module: tf.Module, folder: Path, **options: Any) -> None:
    try:
        tf.saved_model.save(module, str(folder), **options)
    except tf.errors.OpError as error:  # TensorFlow's own kind of OSError
        cause = error.message.splitlines()[-1]
        raise InputError(f"The export could not be written: {cause}. Free some disk space.") from error


def _at_most(audio: tf.Tensor, seconds: float, sample_rate: int) -> tf.Tensor:
    """Whisper's features would drop the rest without a word."""
    message = f"This model hears at most {seconds:g} s at once. Cut the audio at its pauses."
    with tf.control_dependencies([tf.Assert(tf.size(audio) <= round(seconds * sample_rate), [message])]):
        return tf.identity(audio)


def _tidied(text: tf.Tensor) -> tf.Tensor:
    """As Python's " ".join(text.decode(errors="replace").split()). Byte tokens can spell invalid UTF-8."""
    spaces = "".join(filter(str.isspace, map(chr, range(sys.maxunicode))))
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    return tf.strings.strip(tf.strings.regex_replace(text, f"[{spaces}]+", " "))
