"""A CTC model for LiteRT, from audio to text in built-in operators."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.python.convert import ConverterError

from deep_speech.core.backend import native_logs_hidden
from deep_speech.core.errors import InputError
from deep_speech.core.folder import write_versioned
from deep_speech.core.model import PortableCtc
from deep_speech.core.tracing import tracing_for
from deep_speech.ctc.portable import best_path
from deep_speech.inference.exports.rewriting import rewrite_for_litert
from deep_speech.inference.exports.saved_model import AUDIO, holder_of, save
from deep_speech.inference.recognizer import Recognizer
from deep_speech.text.tokenizers import spellings

MODEL, CLASSES = "model.tflite", "classes.json"
MAX_WEIGHT_BYTES = 2 * 10**9  # the converter's graph and the file both have 31-bit offsets
SPACE, NEWLINE = b" \n"
NEVER = -100.0  # a log probability


def write_litert(recognizer: Recognizer, folder: Path, int8: bool) -> None:
    """With `int8`, the network's large matrices are stored and multiplied in 8 bits."""
    model, tokenizer = cast(PortableCtc, recognizer.model), recognizer.tokenizer

    @tf.function(input_signature=[AUDIO], autograph=False)
    def transcribe(audio: tf.Tensor) -> dict[str, tf.Tensor]:
        """Mono samples [N] to a line of UTF-8, and the frames [T, V] that they were read from."""
        padded = tf.pad(audio, [[0, 1]])[None]  # LiteRT's reductions cannot take an empty tensor
        with tracing_for("litert"):
            features, lengths = recognizer.features.python_function(padded, tf.shape(audio))
            log_probs, frames = model.portable_log_probabilities(features, lengths)
        # The runtime's Python interface cannot return an empty tensor, so nothing is one blank frame.
        blank = tf.one_hot([tokenizer.blank], tokenizer.size, 0.0, NEVER)
        log_probs = tf.concat([log_probs[0, : frames[0]], blank], 0)[: tf.maximum(frames[0], 1)]
        text = _spelt(best_path(log_probs, tokenizer.blank), spellings(tokenizer))
        return {"text": text, "log_probabilities": log_probs}

    folder.mkdir()
    with tempfile.TemporaryDirectory(dir=folder) as source:
        _save_source(transcribe, Path(source), recognizer.recipe.name)
        (folder / MODEL).write_bytes(_converted(source, int8, recognizer.recipe.name))
    write_versioned(
        folder / CLASSES,
        sample_rate=recognizer.sample_rate,
        blank=tokenizer.blank,
        spellings=[spelling.decode(errors="replace") for spelling in spellings(tokenizer)],
    )


def open_litert(folder: Path) -> Callable[[np.ndarray], tuple[str, np.ndarray]]:
    """From samples to their text and log probabilities, in the runtime that users have."""
    with native_logs_hidden():
        run = Interpreter(model_content=(folder / MODEL).read_bytes()).get_signature_runner()

    def hear(samples: np.ndarray) -> tuple[str, np.ndarray]:
        with native_logs_hidden():
            result = run(audio=samples)
        return result["text"].tobytes().decode(errors="replace").strip(), result["log_probabilities"]

    return hear


def _save_source(function: tf.types.experimental.PolymorphicFunction, folder: Path, name: str) -> None:
    holder = holder_of(function)
    if (size := sum(4 * weight.shape.num_elements() for weight in holder.weights)) > MAX_WEIGHT_BYTES:
        raise InputError(
            f"{name} has {size / 1e9:.1f} GB of weights, and LiteRT takes at most "
            f"{MAX_WEIGHT_BYTES / 1e9:g} GB. Use --format=saved_model."
        )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    save(holder, folder, signatures=function, options=options)
    rewrite_for_litert(folder)


def _converted(saved_model: str, int8: bool, name: str) -> bytes:
    with native_logs_hidden():
        converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    # Otherwise a recurrent layer stores each frame by slicing and joining all the others.
    converter._experimental_enable_dynamic_update_slice = True
    try:
        with native_logs_hidden(), contextlib.redirect_stdout(io.StringIO()):
            return converter.convert()
    except ConverterError as error:
        lacking = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
        raise InputError(
            f"LiteRT's built-in operators cannot express {name}: it uses "
            f"{', '.join(lacking) or 'an operation that the converter refuses'}. Use --format=saved_model."
        ) from error


def _spelt(tokens: tf.Tensor, spelt: list[bytes]) -> tf.Tensor:
    """The bytes of tokens [U], as a line with single spaces. LiteRT cannot join strings."""
    table = np.zeros((len(spelt), max(map(len, spelt))), np.int32)
    for row, spelling in zip(table, spelt, strict=True):
        row[: len(spelling)] = list(spelling)
    text = tf.concat([[SPACE], tf.reshape(tf.gather(table, tokens), [-1]), [SPACE]], 0)
    text = tf.boolean_mask(text, text > 0)
    is_repeat = tf.equal(text, SPACE) & tf.equal(tf.concat([[0], text[:-1]], 0), SPACE)
    return tf.cast(tf.concat([tf.boolean_mask(text, ~is_repeat)[1:-1], [NEWLINE]], 0), tf.uint8)
