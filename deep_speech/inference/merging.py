"""A model folder that needs nothing outside it."""

from dataclasses import replace
from pathlib import Path

from deep_speech.core.bases import settled
from deep_speech.inference.stored import StoredModel


def write_self_contained(stored: StoredModel, folder: Path) -> None:
    """A pretrained model's bases go inside the folder, with what it has learned merged into them."""
    folder = folder.resolve()
    model, weights = stored.recipe.model.write_merged(stored.recipe, stored.tokenizer, stored.weights, folder)
    replace(stored, recipe=settled(replace(stored.recipe, model=model)), weights=weights).write(folder)
