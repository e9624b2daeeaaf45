"""The model folder: a recipe, its tokenizer, weights, statistics and LM. Only a base model lies outside."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from deep_speech.audio.statistics import Statistics
from deep_speech.core import settings
from deep_speech.core.bases import TOKENIZER_JSON, with_bases
from deep_speech.core.errors import InputError
from deep_speech.core.folder import (
    INSIDE,
    LM,
    PIECES,
    RECIPE,
    VOCABULARY,
    WEIGHTS,
    find_model_folder,
    stored_recipe,
    write_versioned,
)
from deep_speech.core.recipe import Base, Data, Recipe, Run
from deep_speech.core.tensors import Arrays, lazy_tensors, read_notes, read_tensors, write_tensors
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.tokenizer_files import load_tokenizer, noted_symbols, save_tokenizer
from deep_speech.text.tokenizers import fit_same_weights, specials
from deep_speech.words.ngram import NgramModel, stored_ngram

# They lie in the weights' file, so nothing can set the two apart.
STATISTICS = ("feature_statistics/mean", "feature_statistics/deviation")


@dataclass(frozen=True)
class StoredModel:
    """A recogniser or a language model."""

    recipe: Recipe
    tokenizer: Tokenizer
    weights: Arrays
    evaluation: dict[str, Any] | None = None  # its scores on the dev set of its run
    statistics: Statistics | None = None
    lm: StoredLm | None = None

    @classmethod
    def read(cls, location: Path | str) -> Self:
        """Reads a model folder, or the best model of a run folder."""
        folder = find_model_folder(location)
        recipe, tokenizer = stored_recipe(folder), load_tokenizer(folder)
        # An LM is built late and written again, by when its file may have been overwritten.
        weights, notes = (read_tensors if is_lm_recipe(recipe) else lazy_tensors)(folder / WEIGHTS)
        # Version 1 noted no special classes, as the blank after the symbols was the only one.
        noted = notes.get("symbols"), notes.get("specials") or [len(tokenizer.symbols)] * 3
        if noted != (noted_symbols(tokenizer), specials(tokenizer)):
            raise InputError(
                f"{folder / VOCABULARY} is not the vocabulary that {WEIGHTS} was trained with. "
                "Copy a model folder whole."
            )
        statistics = Statistics(*map(weights.pop, STATISTICS)) if weights.keys() >= {*STATISTICS} else None
        lm = _read_lm(folder / LM, tokenizer) if notes.get("lm") else None
        if notes.get("lm") and not (lm and lm.digest == notes["lm"]):
            raise InputError(
                f"{folder / LM} is missing, or is not the language model that was saved with {WEIGHTS}. "
                "Copy a model folder whole. To decode with another LM, use --lm."
            )
        return cls(recipe, tokenizer, weights, notes.get("evaluation"), statistics, lm)

    def write(self, folder: Path) -> None:
        """The weights go last, in one step. Nothing else changes within a run, so a kill loses nothing."""
        if self.lm and not _holds_lm(folder, self.lm):
            _write_lm(self.lm, folder / LM)
        write_versioned(
            folder / RECIPE, recipe=settings.to_plain(_without_local_details(self.recipe, folder))
        )
        save_tokenizer(self.tokenizer, folder)
        statistics = {
            name: np.asarray(values, np.float32)
            for name, values in zip(STATISTICS, self.statistics or (), strict=False)
        }
        notes = {
            "symbols": noted_symbols(self.tokenizer),
            "specials": specials(self.tokenizer),
            "lm": self.lm and self.lm.digest,
            "evaluation": self.evaluation,
        }
        write_tensors(folder / WEIGHTS, {**self.weights, **statistics}, notes)

    @cached_property
    def digest(self) -> str:
        """Of the weights and the statistics. Runs store it, so it must never change."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        for values in self.statistics or ():
            digest.update(np.asarray(values, np.float32).tobytes())
        return digest.hexdigest()


StoredLm = StoredModel | NgramModel


def is_lm_recipe(recipe: Recipe) -> bool:
    """The families of language models are registered under names that end in `_lm`."""
    return recipe.model.family.endswith("_lm")


def _read_lm(folder: Path, tokenizer: Tokenizer) -> StoredLm | None:
    if ngram := stored_ngram(folder):
        return NgramModel(ngram)
    lm = StoredModel.read(folder) if (folder / WEIGHTS).is_file() else None
    return lm if lm and fit_same_weights(lm.tokenizer, tokenizer) else None


def has_lm(folder: Path) -> bool:
    """Whether a model folder has the files of a language model, of either kind."""
    return (folder / LM / WEIGHTS).is_file() or stored_ngram(folder / LM) is not None


def _write_lm(lm: StoredLm, folder: Path) -> None:
    """A run may change its LM for one in other files, and the earlier must not be read in its place."""
    earlier = stored_ngram(folder)
    lm.write(folder)
    if isinstance(lm, NgramModel):
        for name in (WEIGHTS, RECIPE, VOCABULARY, PIECES, TOKENIZER_JSON):
            (folder / name).unlink(missing_ok=True)
    if earlier and not (isinstance(lm, NgramModel) and earlier.name == lm.stored_name):
        earlier.unlink()


def _holds_lm(folder: Path, lm: StoredLm) -> bool:
    if not has_lm(folder):
        return False
    try:
        notes = read_notes(folder / WEIGHTS)
    except InputError:
        return False
    return notes.get("lm") == lm.digest


def _without_local_details(recipe: Recipe, folder: Path) -> Recipe:
    """People share model folders, so they name no path of this machine but that of a base outside them."""

    def relative(base: Base) -> Base:
        if not (path := Path(base.name)).is_relative_to(folder.resolve()):
            return base
        return replace(base, name=INSIDE + path.relative_to(folder.resolve()).as_posix())

    recipe = with_bases(recipe, relative)
    kept = ("epochs", "evals_per_epoch", "patience", "threads_per_op", "kept_features_gigabytes")
    run = Run(**{key: getattr(recipe.run, key) for key in kept})
    return replace(recipe, data=Data(), run=run, tokens=replace(recipe.tokens, vocabulary_file=None))
