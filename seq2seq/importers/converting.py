"""From another toolkit's folder to a model folder. Neither PyTorch nor TensorFlow is needed."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deep_speech.core.errors import InputError
from deep_speech.core.hub import local_folder
from deep_speech.core.recipe import Recipe
from deep_speech.inference.stored import StoredModel
from seq2seq.config import Seq2SeqConfig
from seq2seq.importers import espnet, speechbrain


def convert(recipe: Recipe, changes: Mapping[str, Any], source: Path | str, out: Path) -> StoredModel:
    """The recipe says which toolkit `source` is from. `changes` prevail over both."""
    if not isinstance(config := recipe.model, Seq2SeqConfig):
        raise InputError(f"{recipe.name} is no attention model. docs/importing.md lists the recipes to give.")
    _check_destination(out)
    importer = espnet if config.follows_espnet else speechbrain
    stored = importer.import_recognizer(local_folder(source, importer.FILES), recipe, changes)
    _check_computable(stored.recipe, "espnet_mel" if config.follows_espnet else "speechbrain_mel")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        stored.write(draft := Path(scratch) / "model")
        draft.rename(out)  # which takes the place of an empty folder, and of nothing else
    return stored


def _check_destination(out: Path) -> None:
    if out.exists() and not (out.is_dir() and next(out.iterdir(), None) is None):
        raise InputError(f"{out} already exists, and convert replaces nothing. Name a new or empty folder.")


def _check_computable(recipe: Recipe, features: str) -> None:
    """The weights would fit another front end or decoder setting too, and then give nonsense."""
    config = recipe.model
    assert isinstance(config, Seq2SeqConfig)
    decoder = "gru" if config.encoder == "crdnn" else "transformer"
    for key, found, wanted in (
        ("features.kind", recipe.features.kind, features),
        ("features.normalization", recipe.features.normalization, "global"),
        ("model.decoder", config.decoder, decoder),
    ):
        if found != wanted:
            raise InputError(
                f"These weights need {key}={wanted}, not {found}. Give the --recipe that trained them."
            )
