"""From a folder to a recogniser. TensorFlow starts only once the folder has proved sound."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from deep_speech.core import settings
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.bases import settled, with_choices
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Precision
from deep_speech.core.registry import suggestion
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.parts import read_lm, read_recognizer
from deep_speech.inference.search_defaults import search_defaults
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.text.tokenizers import spellings
from deep_speech.words.hotwords import check_hotwords, read_hotwords
from deep_speech.words.ngram import NgramModel, named_ngram

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

logger = logging.getLogger(__name__)

LM_WEIGHT, HOTWORDS = "search.lm_weight", "search.hotwords"
# It knows 99 languages. The larger ones need too much memory and time for a laptop without a GPU.
DEFAULT_MODEL = "openai/whisper-small"


def load(
    model: str | os.PathLike | None = None,
    lm: str | os.PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    *,
    hotwords: str | os.PathLike | Iterable[str] | None = None,
    language: str | None = None,
    precision: str = "auto",
    base_model: str | os.PathLike | None = None,
    ssl_model: str | os.PathLike | None = None,
) -> Recognizer:
    """Loads a model folder, the best model of a run folder, or a Hugging Face model by name or folder.

    `lm`, an ARPA file or a neural LM's folder, takes the place of the model's own language model.
    `changes` is what `--set` takes, for the search alone: `load("runs/mine", "lm", {"search.lm_weight": 1})`.
    `hotwords` are words or phrases to listen for, or a file of them. `base_model` and `ssl_model` say
    where a fine-tuned model's bases are, if they have moved.
    """
    if precision not in (precisions := get_args(Precision)):
        raise InputError(f"precision cannot be {precision!r}. {suggestion(str(precision), precisions)}")
    model = default_model() if model is None else model
    choices = {"language": language, "base_model": base_model, "ssl_model": ssl_model}
    return start_recognizer(read_for_decoding(model, lm, changes, choices, hotwords), model, precision)


def default_model() -> str:
    logger.info(f"Using {DEFAULT_MODEL} (1 GB, downloaded once). Choose another with --model.")
    return DEFAULT_MODEL


def read_for_decoding(
    model: str | os.PathLike,
    lm: str | os.PathLike | None,
    changes: Mapping[str, Any] | None,
    choices: Mapping[str, Any] | None = None,
    hotwords: str | os.PathLike | Iterable[str] | None = None,
) -> StoredModel:
    """`choices` holds the values of --language, --base_model and --ssl_model."""
    stored, changes = read_recognizer(os.fspath(model)), settings.flatten(changes or {})
    if hotwords:
        changes[HOTWORDS] = read_hotwords(hotwords)
    recipe = settings.changed(with_choices(stored.recipe, choices or {}), changes)
    free = [f"model.{key}" for key in recipe.model.decoding_keys]
    for key in changes:
        if not key.startswith("search.") and key not in free:
            others = "".join(f"{name} and " for name in free)
            raise InputError(
                f"{key} was settled in training. Only {others}keys that begin with `search.` can change."
            )
    if not (lm or stored.lm) and recipe.search.lm_weight and LM_WEIGHT in changes:
        raise InputError(f"{model} has no language model for {LM_WEIGHT} to weigh. Name one with --lm.")
    if recipe.search.hotwords:
        check_hotwords(recipe.search.hotwords, spellings(stored.tokenizer))
    named = _named_lm(os.fspath(lm), stored.tokenizer) if lm else None
    is_weighed = recipe.search.lm_weight or LM_WEIGHT not in changes
    defaults = search_defaults(stored.recipe, named if is_weighed else None, bool(changes.get(HOTWORDS)))
    if defaults := {key: value for key, value in defaults.items() if key not in changes}:
        logger.info("Searching with %s.", ", ".join(f"{key}={value}" for key, value in defaults.items()))
    return replace(stored, recipe=settled(settings.changed(recipe, defaults)), lm=named or stored.lm)


def _named_lm(location: str, tokenizer: Tokenizer) -> StoredLm:
    if not (path := named_ngram(location)):
        return read_lm(location, tokenizer)
    ngram = NgramModel(path)
    ngram.check_spelling(spellings(tokenizer))
    return ngram


def start_recognizer(stored: StoredModel, source: str | os.PathLike, precision: str = "auto") -> Recognizer:
    start_tensorflow()
    from deep_speech.inference.recognizer import Recognizer

    return Recognizer.from_stored(stored, source, precision)
