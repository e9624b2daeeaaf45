"""Starting from another model's weights."""

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.model import Trainable
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import assign_all
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.parts import read_recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.text.tokenizers import specials


def read_start(recipe: Recipe) -> StoredModel | None:
    if not recipe.data.init_from:
        return None
    start = read_recognizer(recipe.data.init_from)
    if start.recipe.features != recipe.features:
        raise InputError(
            f"The model in {recipe.data.init_from} was trained on other features, with recipe "
            f"{start.recipe.name}. Leave out --recipe and the feature flags to use its own."
        )
    return start


def copy_weights(start: StoredModel, model: Trainable, tokenizer: Tokenizer, source: str) -> None:
    """Classes are matched by symbol, and special ones by role. A new one keeps fresh weights."""
    origins = _origins(start.tokenizer, tokenizer)
    weights, axes = dict(start.weights), model.class_axes
    for weight in (weight for weight in model.weights if weight.path in axes.keys() & weights.keys()):
        old, axis = weights[weight.path], axes[weight.path]
        fitting = list(weight.shape)
        fitting[axis] = start.tokenizer.size
        if list(old.shape) == fitting:  # otherwise `assign_all` names the difference
            weights[weight.path] = merged = np.array(weight.numpy())
            np.moveaxis(merged, axis, 0)[list(origins)] = np.moveaxis(old, axis, 0)[list(origins.values())]
    assign_all({weight.path: weight.value for weight in model.weights}, weights, source)


def _origins(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """For each new class that has one, the old class. Where roles come to share a class, the blank's wins."""
    old_ids = {symbol: index for index, symbol in enumerate(old.symbols)}
    by_symbol = {index: old_ids[symbol] for index, symbol in enumerate(new.symbols) if symbol in old_ids}
    return by_symbol | dict(zip(specials(new)[::-1], specials(old)[::-1], strict=True))
