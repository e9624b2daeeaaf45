"""A tokenizer on disk: alone in a folder, or beside the weights of a model."""

import hashlib
from pathlib import Path
from typing import get_args

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing
from deep_speech.core.folder import PIECES, VOCABULARY, read_versioned, write_versioned
from deep_speech.core.recipe.tokens import Layout
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.text.subwords import Subwords
from deep_speech.text.vocabulary import Vocabulary


def save_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    assert isinstance(tokenizer, Subwords | Vocabulary)
    digest = None
    if isinstance(tokenizer, Subwords):
        digest = hashlib.sha256(tokenizer.model).hexdigest()
        with replacing(folder / PIECES) as scratch:
            scratch.write_bytes(tokenizer.model)
    write_versioned(folder / VOCABULARY, layout=tokenizer.layout, pieces=digest, symbols=tokenizer.symbols)


def load_tokenizer(folder: Path) -> Tokenizer:
    stored = read_versioned(folder / VOCABULARY, "symbols", layout="shared", pieces=None)
    symbols, layout = stored["symbols"], stored["layout"]
    is_sound = isinstance(symbols, list) and symbols and all(isinstance(symbol, str) for symbol in symbols)
    if not is_sound or layout not in get_args(Layout):
        raise InputError(f"{folder / VOCABULARY} is damaged. Restore it from a copy.")
    if stored["pieces"] is None:
        return Vocabulary(tuple(symbols), layout)
    model = (folder / PIECES).read_bytes() if (folder / PIECES).is_file() else b""
    if hashlib.sha256(model).hexdigest() != stored["pieces"]:
        raise InputError(
            f"{folder / PIECES} is missing, or is not the one that {VOCABULARY} names. Copy the folder whole."
        )
    try:
        return Subwords(model, layout, symbols)
    except InputError as error:
        raise InputError(f"{folder / VOCABULARY}: {error}") from None
