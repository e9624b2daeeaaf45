"""From a folder to a recogniser. TensorFlow starts only once the folder has proved sound."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from deep_speech.core import settings
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.bases import settled, with_choices
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Precision
from deep_speech.core.registry import suggestion
from deep_speech.inference.parts import read_lm, read_recognizer
from deep_speech.inference.stored import StoredModel

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

logger = logging.getLogger(__name__)

LM_WEIGHT = "search.lm_weight"
# The largest Whisper that an ordinary laptop holds and runs faster than real time. It knows 99 languages.
DEFAULT_MODEL = "openai/whisper-small"


def load(
    model: str | os.PathLike | None = None,
    lm: str | os.PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    *,
    language: str | None = None,
    precision: str = "auto",
    base_model: str | os.PathLike | None = None,
    ssl_model: str | os.PathLike | None = None,
) -> Recognizer:
    """Loads a model folder, the best model of a run folder, or a Hugging Face model by name or folder.

    `lm` takes the place of the model's own language model. `changes` is what `--set` takes, for the
    search alone: `load("runs/mine", "lm", {"search.lm_weight": 0.5})`. `base_model` and `ssl_model` say
    where a fine-tuned model's bases are, if they have moved.
    """
    if precision not in (precisions := get_args(Precision)):
        raise InputError(f"precision cannot be {precision!r}. {suggestion(str(precision), precisions)}")
    model = default_model() if model is None else model
    choices = {"language": language, "base_model": base_model, "ssl_model": ssl_model}
    return start_recognizer(read_for_decoding(model, lm, changes, choices), model, precision)


def default_model() -> str:
    logger.info(f"Using {DEFAULT_MODEL} (1 GB, downloaded once). Choose another with --model.")
    return DEFAULT_MODEL


def read_for_decoding(
    model: str | os.PathLike,
    lm: str | os.PathLike | None,
    changes: Mapping[str, Any] | None,
    choices: Mapping[str, Any] | None = None,
) -> StoredModel:
    """`choices` holds the values of --language, --base_model and --ssl_model."""
    stored, changes = read_recognizer(os.fspath(model)), settings.flatten(changes or {})
    recipe = settings.changed(with_choices(stored.recipe, choices or {}), changes)
    free = [f"model.{key}" for key in recipe.model.decoding_keys]
    for key in changes:
        if not key.startswith("search.") and key not in free:
            others = "".join(f"{name} and " for name in free)
            raise InputError(
                f"{key} was settled in training. Only {others}keys that begin with `search.` can change."
            )
    recipe = settled(recipe)
    if lm:
        stored = replace(stored, lm=read_lm(os.fspath(lm), stored.tokenizer))
        if not recipe.search.lm_weight and LM_WEIGHT not in changes:
            raise InputError(
                f"{LM_WEIGHT} is 0 in {model}, so the language model would change nothing. "
                f"Give it a weight, such as --set={LM_WEIGHT}=0.5"
            )
    elif stored.lm is None and recipe.search.lm_weight and LM_WEIGHT in changes:
        raise InputError(f"{model} has no language model for {LM_WEIGHT} to weigh. Name one with --lm.")
    return replace(stored, recipe=recipe)


def start_recognizer(stored: StoredModel, source: str | os.PathLike, precision: str = "auto") -> Recognizer:
    start_tensorflow()
    from deep_speech.inference.recognizer import Recognizer

    return Recognizer.from_stored(stored, source, precision)
