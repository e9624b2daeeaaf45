"""A SentencePiece model, with its pieces numbered as a layout wants them."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import sentencepiece

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.tokens import Layout
from deep_speech.text.layouts import special_ids, with_specials
from deep_speech.text.vocabulary import name_characters

WORD_START = "▁"


class Subwords:
    """`symbols` lists every class by id, special ones included, where the order is not the layout's own.

    A model that knows only one case encodes any text in that case.
    """

    def __init__(self, model: bytes, layout: Layout, symbols: Sequence[str] | None = None) -> None:
        self.model, self.layout = model, layout
        self._processor = processor = _load(model)
        pieces = [processor.id_to_piece(index) for index in range(len(processor))]
        self._spelt = {
            piece: _spelling(piece, processor.is_byte(index))
            for index, piece in enumerate(pieces)
            if not (processor.is_control(index) or processor.is_unknown(index))
        }
        own_order = with_specials(layout, self._spelt) if layout == "espnet" else pieces
        self.symbols = tuple(symbols or own_order)
        self.size = len(self.symbols)
        self.blank, self.start, self.end = special_ids(layout, self.size)
        self._check_symbols()
        ids = {symbol: index for index, symbol in enumerate(self.symbols) if symbol in self._spelt}
        self._unknown = 1 if layout == "espnet" else 0
        self._ids = [ids.get(piece, self._unknown) for piece in pieces]
        # What each class adds to a text, in UTF-8: one piece may be a part of a character.
        self.spellings = tuple(self._spelt.get(symbol, b"") for symbol in self.symbols)
        letters = "".join(piece for piece in self._spelt if len(piece) == 1)
        self._fold = str.upper if letters.isupper() else str.lower if letters.islower() else str

    def __eq__(self, other: object) -> bool:
        mine = self.model, self.layout, self.symbols
        return isinstance(other, Subwords) and mine == (other.model, other.layout, other.symbols)

    def encode(self, text: str) -> list[int]:
        ids = self._encode(text)
        if (WORD_START in text or self._unknown in ids) and (unknown := self.unknown(text)):
            raise InputError(f"The vocabulary lacks {name_characters(unknown)}.")
        return ids

    def encode_all(self, texts: list[str], unknown: int) -> tuple[np.ndarray, list[int]]:
        """The tokens of many texts end to end, and how many each has. `unknown` stands for what it lacks."""
        pieces = self._processor.encode(list(map(self._fold, texts)))
        pieces = [
            [self._processor.unk_id()] if WORD_START in text else found
            for text, found in zip(texts, pieces, strict=True)
        ]
        lengths = list(map(len, pieces))
        ids = np.array(self._ids, np.int32)[np.fromiter(chain.from_iterable(pieces), np.int32, sum(lengths))]
        ids[ids == self._unknown] = unknown
        return ids, lengths

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(b"".join(self.spellings[index] for index in ids).decode(errors="replace").split())

    def unknown(self, text: str) -> list[str]:
        def is_known(part: str) -> bool:
            return WORD_START not in part and self._unknown not in self._encode(part)

        return [] if is_known(text) else [letter for letter in dict.fromkeys(text) if not is_known(letter)]

    def split(self, text: str) -> list[str]:
        """The pieces of any text. What the model does not know stands for itself."""
        return self._processor.encode(self._fold(text), out_type=str)

    def _encode(self, text: str) -> list[int]:
        return [self._ids[index] for index in self._processor.encode(self._fold(text))]

    def _check_symbols(self) -> None:
        reserved = {"shared": [0], "separate": [0, 1, 2], "espnet": [0, 1, -1]}[self.layout]
        if self.size <= len(reserved) or len(set(self.symbols)) < self.size:
            raise InputError("The list of tokens is too short, or repeats one. Restore it from a copy.")
        for index in reserved:
            if self.symbols[index] in self._spelt and not _is_tag(self.symbols[index]):
                raise InputError(
                    f"tokens.layout={self.layout} needs class {index % self.size} for a special token, but "
                    f"the tokenizer has the piece {self.symbols[index]!r} there. Use the layout, or the "
                    "recipe, that it was made for."
                )
        for symbol in self.symbols:
            if symbol not in self._spelt and not _is_tag(symbol):
                raise InputError(
                    f"The token {symbol!r} is no piece of the SentencePiece model. "
                    "Use the model that the list of tokens was made from."
                )


def _load(model: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except RuntimeError:
        raise InputError("The tokenizer is not a SentencePiece model. Restore it from a copy.") from None
    return processor


def _spelling(piece: str, is_byte: bool) -> bytes:
    return bytes([int(piece[1:-1], 16)]) if is_byte else piece.replace(WORD_START, " ").encode()


def _is_tag(symbol: str) -> bool:
    return symbol.startswith("<") and symbol.endswith(">")
