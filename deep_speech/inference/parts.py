"""What --model, --tokenizer and --lm name: our own folders, or another toolkit's."""

import os
from pathlib import Path
from typing import Any

from deep_speech.core import registry
from deep_speech.core.bases import TOKENIZER_JSON, open_base, settled
from deep_speech.core.errors import InputError
from deep_speech.core.folder import (
    BEST,
    LM,
    PIECES,
    RECIPE,
    RUN_FILE,
    TOKENIZER,
    VOCABULARY,
    WEIGHTS,
    find_model_folder,
    is_pretrained,
    refuse_newer,
    stored_recipe,
)
from deep_speech.core.hub import local_folder
from deep_speech.core.recipe import Base, Tokens
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.stored import StoredModel, is_lm_recipe
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.text.tokenizers import fit_same_weights

# All that is fetched from a hub, whose repositories also hold a recogniser of a gigabyte.
TOKENIZER_FILES = (VOCABULARY, PIECES, TOKENIZER_JSON, "tokenizer.ckpt", "hyperparams.yaml")
LM_FILES = (*TOKENIZER_FILES, RECIPE, WEIGHTS, "lm.ckpt")


def read_recognizer(location: Path | str) -> StoredModel:
    if is_pretrained(location):
        return _untuned(os.fspath(location))
    if is_lm_recipe(stored_recipe(location)):
        raise InputError(
            f"{location} holds a language model, which cannot recognise speech. "
            "Give it as --lm, beside a recogniser."
        )
    return StoredModel.read(location)


def read_tokenizer(location: Path | str, tokens: Tokens) -> Tokenizer:
    """Our folders know their layout. Another toolkit's takes that of `tokens`, unless its files state one."""
    folder = local_folder(location, TOKENIZER_FILES)
    refuse_newer(folder)
    for place in (folder, folder / BEST, folder / TOKENIZER):
        if (place / VOCABULARY).is_file():
            return load_tokenizer(place)
    if (folder / RUN_FILE).is_file():
        find_model_folder(folder)  # says that the run has saved nothing yet
    if is_pretrained(location) and not _importers(folder):
        return _untuned(os.fspath(location)).tokenizer
    mend = "Name a folder that `train_tokenizer`, `train_lm` or `train` wrote, or one with a tokenizer.ckpt."
    return _importer(folder, f"{location} holds no tokenizer. {mend}").import_tokenizer(folder, tokens)


def read_lm(location: Path | str, tokenizer: Tokenizer | None = None) -> StoredModel:
    """A neural language model, over the classes of `tokenizer` if one is given."""
    folder = local_folder(location, LM_FILES)
    refuse_newer(folder)
    if any((folder / name).exists() for name in (WEIGHTS, RUN_FILE, Path(BEST, WEIGHTS))):
        if not is_lm_recipe(stored_recipe(folder)):
            own = find_model_folder(folder) / LM
            mend = f"The one that it uses is {own}." if own.is_dir() else "Make one with `train_lm`."
            raise InputError(f"{location} holds a recogniser, not a language model. {mend}")
        lm = StoredModel.read(folder)
    else:
        mend = "Name a folder that `train_lm` wrote, or one with an lm.ckpt."
        lm = _importer(folder, f"{location} holds no language model. {mend}").import_lm(folder)
    if tokenizer and not fit_same_weights(lm.tokenizer, tokenizer):
        raise InputError(
            f"The language model in {location} has another tokenizer than the recogniser: "
            f"{_difference(lm.tokenizer, tokenizer)}. Train one for this recogniser, with: "
            "deep-speech train_lm --tokenizer=<the recogniser's folder>"
        )
    return lm


def _untuned(name: str) -> StoredModel:
    """A pretrained model as it was published, which has no weights but its base's."""
    checkpoint = open_base(Base(name), registry.names("pretrained"))
    recipe = settled(registry.lookup("pretrained", checkpoint.model_type)(checkpoint.base))
    tokenizer = recipe.model.tokenizer()
    assert tokenizer is not None
    return StoredModel(recipe, tokenizer, {})


def _importer(folder: Path, refusal: str) -> Any:
    if not (importers := _importers(folder)):
        raise InputError(refusal)
    return importers[0]


def _importers(folder: Path) -> list[Any]:
    known = (registry.lookup("importer", name) for name in registry.names("importer"))
    return [importer for importer in known if importer.recognizes(folder)]


def _difference(one: Tokenizer, other: Tokenizer) -> str:
    if one.size != other.size:
        return f"{one.size:,} classes against {other.size:,}"
    for index, (symbol, wanted) in enumerate(zip(one.symbols, other.symbols, strict=False)):
        if symbol != wanted:
            return f"class {index} is {symbol!r} against {wanted!r}"
    return "their special classes differ (tokens.layout)"
