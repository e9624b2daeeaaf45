"""Starting from another model's weights."""

import hashlib

from deep_speech.core.errors import InputError
from deep_speech.core.folder import StoredModel
from deep_speech.core.model import Model
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import assign_all
from deep_speech.text.vocabulary import Vocabulary


def read_start(recipe: Recipe) -> StoredModel | None:
    if not recipe.data.init_from:
        return None
    start = StoredModel.read(recipe.data.init_from)
    if start.recipe.features != recipe.features:
        raise InputError(
            f"The model in {recipe.data.init_from} was trained on other features, with recipe "
            f"{start.recipe.name}. Leave out --recipe and the feature flags to use its own."
        )
    return start


def weights_digest(start: StoredModel) -> str:
    digest = hashlib.sha256()
    for name in sorted(start.weights):
        digest.update(start.weights[name].tobytes())
    return digest.hexdigest()


def copy_weights(start: StoredModel, model: Model, vocabulary: Vocabulary, source: str) -> None:
    """Classes are matched by their symbols. A new symbol keeps its fresh weights."""
    old = Vocabulary(start.symbols)
    shared = "".join(symbol for symbol in vocabulary.symbols if symbol in old.symbols)
    old_classes, new_classes = (
        [*old.encode(shared), old.blank],
        [*vocabulary.encode(shared), vocabulary.blank],
    )
    weights = dict(start.weights)
    for weight in (weight for weight in model.weights if weight.path in model.class_axes):
        if weight.path in weights and weights[weight.path].shape[:-1] == tuple(weight.shape)[:-1]:
            merged = weight.numpy().copy()
            merged[..., new_classes] = weights[weight.path][..., old_classes]
            weights[weight.path] = merged
    assign_all({weight.path: weight.value for weight in model.weights}, weights, source)
