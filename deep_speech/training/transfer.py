"""Starting from another model's weights."""

from deep_speech.core.errors import InputError
from deep_speech.core.folder import find_model_folder
from deep_speech.core.model import Trainable
from deep_speech.core.recipe import ModelConfig, Recipe
from deep_speech.core.tensors import assign_all
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.parts import read_recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.text.tokenizers import carry_classes


def read_start(recipe: Recipe) -> StoredModel | None:
    """`recipe` has its bases pinned."""
    if not (source := recipe.data.init_from):
        return None
    find_model_folder(source)  # a Hugging Face model is a --base_model
    start = read_recognizer(source)
    if not start.weights:
        bases = " or ".join(base.name for base in start.recipe.model.bases.values())
        raise InputError(f"{source} has all its weights in its base. Give that as --base_model: {bases}")
    if start.recipe.features != recipe.features:
        raise InputError(
            f"The model in {source} was trained on other features, with recipe "
            f"{start.recipe.name}. Leave out --recipe and the feature flags to use its own."
        )
    if start.recipe.model.family == recipe.model.family:  # otherwise `assign_all` names the difference
        _check_meaning(start.recipe.model, recipe.model, source)
    return start


def _check_meaning(old: ModelConfig, new: ModelConfig, source: str) -> None:
    """Such weights would fit, and then give nonsense."""
    for key in new.meaning_keys:
        if getattr(old, key) != getattr(new, key):
            raise InputError(
                f"The weights in {source} were trained with model.{key}={getattr(old, key)}, and mean "
                f"something else with {getattr(new, key)}. Keep that value, or leave out --init_from."
            )
    for key, base in old.bases.items():
        if base.sha256 != getattr(new, key).sha256:
            raise InputError(
                f"The weights in {source} were trained on {base.name}, not on {getattr(new, key).name}. "
                "Leave out --recipe to use that one, or name it."
            )


def copy_weights(start: StoredModel, model: Trainable, tokenizer: Tokenizer, source: str) -> None:
    """A class that `start` lacks keeps fresh weights."""
    weights, axes = dict(start.weights), model.class_axes
    for weight in (weight for weight in model.weights if weight.path in axes.keys() & weights.keys()):
        old, axis = weights[weight.path], axes[weight.path]
        fitting = list(weight.shape)
        fitting[axis] = start.tokenizer.size
        if list(old.shape) == fitting:  # otherwise `assign_all` names the difference
            weights[weight.path] = carry_classes(old, weight.numpy(), axis, start.tokenizer, tokenizer)
    assign_all({weight.path: weight.value for weight in model.weights}, weights, source)
