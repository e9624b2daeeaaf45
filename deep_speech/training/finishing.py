"""What a command makes of a run's best model, whether it has trained it or only tests it."""

import logging
from dataclasses import replace
from pathlib import Path

from deep_speech.core.files import user_path
from deep_speech.core.recipe import Recipe
from deep_speech.inference.exporting import export_model
from deep_speech.inference.exports.destination import check_destination
from deep_speech.inference.stored import StoredModel
from deep_speech.training.corpus import Corpus
from deep_speech.training.settling import with_learned_settings

logger = logging.getLogger(__name__)


def as_commanded(stored: StoredModel, recipe: Recipe, corpus: Corpus, folder: Path) -> StoredModel:
    """With this command's search, LM and places of the bases, which may be newer than the weights."""
    return replace(stored, recipe=with_learned_settings(recipe, folder), lm=corpus.lm or stored.lm)


def check_export(recipe: Recipe, folder: Path) -> None:
    if recipe.run.export_dir:
        sources = [user_path(recipe.data.init_from)] if recipe.data.init_from else []
        check_destination(user_path(recipe.run.export_dir), folder, *sources)


def export_best(recipe: Recipe, folder: Path) -> None:
    if recipe.run.export_dir:
        export_model(folder, recipe.run.export_dir)
        logger.info("The SavedModel is in %s", recipe.run.export_dir)
