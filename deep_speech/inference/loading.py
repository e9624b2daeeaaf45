"""From a folder to a recogniser. TensorFlow starts only once the folder has proved sound."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from deep_speech.core import settings
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.errors import InputError
from deep_speech.inference.parts import read_lm, read_recognizer
from deep_speech.inference.stored import StoredModel

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

LM_WEIGHT = "search.lm_weight"


def load(
    model: str | os.PathLike, lm: str | os.PathLike | None = None, changes: Mapping[str, Any] | None = None
) -> Recognizer:
    """Loads a model folder, or the best model of a run folder.

    `lm` takes the place of the model's own language model. `changes` is what `--set` takes, for the
    search alone: `load("runs/mine", "lm", {"search.lm_weight": 0.5})`.
    """
    return start_recognizer(read_for_decoding(model, lm, changes), model)


def read_for_decoding(
    model: str | os.PathLike, lm: str | os.PathLike | None, changes: Mapping[str, Any] | None
) -> StoredModel:
    stored, changes = read_recognizer(os.fspath(model)), settings.flatten(changes or {})
    recipe = settings.changed(stored.recipe, changes)
    for key in changes:
        if not key.startswith("search."):
            raise InputError(
                f"{key} was settled in training. Only keys that begin with `search.` can change."
            )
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


def start_recognizer(stored: StoredModel, source: str | os.PathLike) -> Recognizer:
    start_tensorflow()
    from deep_speech.inference.recognizer import Recognizer

    return Recognizer.from_stored(stored, source)
