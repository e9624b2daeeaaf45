"""A tokenizer on disk: alone in a folder, or beside the weights of a model."""

import hashlib
from pathlib import Path
from typing import Any, get_args

from deep_speech.core.bases import TOKENIZER_JSON
from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing
from deep_speech.core.folder import PIECES, VOCABULARY, read_versioned, write_versioned
from deep_speech.core.recipe.tokens import Layout
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.text.hub_tokenizer import HubTokenizer
from deep_speech.text.subwords import Subwords
from deep_speech.text.vocabulary import Vocabulary


def save_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    if isinstance(tokenizer, HubTokenizer):
        numbers = {key: getattr(tokenizer, key) for key in ("start", "end", "size", "leading_space")}
        sha256 = _write(folder / TOKENIZER_JSON, tokenizer.definition.encode())
        write_versioned(folder / VOCABULARY, pretrained={"sha256": sha256, **numbers})
        return
    assert isinstance(tokenizer, Subwords | Vocabulary)
    digest = _write(folder / PIECES, tokenizer.model) if isinstance(tokenizer, Subwords) else None
    write_versioned(folder / VOCABULARY, layout=tokenizer.layout, pieces=digest, symbols=tokenizer.symbols)


def load_tokenizer(folder: Path) -> Tokenizer:
    stored = read_versioned(folder / VOCABULARY, symbols=None, layout="shared", pieces=None, pretrained=None)
    if stored["pretrained"]:
        return _load_pretrained(folder, stored["pretrained"])
    symbols, layout = stored["symbols"], stored["layout"]
    is_sound = isinstance(symbols, list) and symbols and all(isinstance(symbol, str) for symbol in symbols)
    if not is_sound or layout not in get_args(Layout):
        raise InputError(f"{folder / VOCABULARY} is damaged. Restore it from a copy.")
    if stored["pieces"] is None:
        return Vocabulary(tuple(symbols), layout)
    model = _read(folder / PIECES, stored["pieces"])
    try:
        return Subwords(model, layout, symbols)
    except InputError as error:
        raise InputError(f"{folder / VOCABULARY}: {error}") from None


def noted_symbols(tokenizer: Tokenizer) -> list[str] | str:
    """What ties weights to their tokenizer. A pretrained one's symbols would outweigh an adapter."""
    if isinstance(tokenizer, HubTokenizer):
        return hashlib.sha256(tokenizer.definition.encode()).hexdigest()
    return list(tokenizer.symbols)


def _load_pretrained(folder: Path, stored: Any) -> HubTokenizer:
    try:
        return HubTokenizer(_read(folder / TOKENIZER_JSON, stored.pop("sha256")).decode(), **stored)
    except AttributeError, KeyError, TypeError:
        raise InputError(f"{folder / VOCABULARY} is damaged. Restore it from a copy.") from None


def _write(path: Path, content: bytes) -> str:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def _read(path: Path, sha256: str) -> bytes:
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(
            f"{path} is missing, or is not the one that {VOCABULARY} names. Copy the folder whole."
        )
    return content
