"""The tokenizer whose tokens are single characters."""

import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.tokens import Layout
from deep_speech.text.files import read_text, unquoted
from deep_speech.text.layouts import special_ids, with_specials

BLANK_STAND_IN, SPACE_NAME = "-", "<space>"


@dataclass(frozen=True)
class Vocabulary:
    """Single characters, numbered in order.

    In the shared layout one class follows them, with no symbol, as the blank, the start and the end.
    In the others the special classes are among `symbols`, under names of several characters.
    """

    symbols: tuple[str, ...]
    layout: Layout = "shared"

    @classmethod
    def english(cls) -> Self:
        return cls((*string.ascii_lowercase, "'", " "))

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        """Every character of the texts, in code-point order."""
        characters: set[str] = set()
        for text in texts:
            characters.update(text)
        return cls(tuple(sorted(characters)))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """One character a line. `#` starts a comment, and a line holding a space is the space."""
        rows: dict[str, int] = {}
        parts = ""
        lines = [unquoted(line) for line in read_text(path).split("\n")]
        space_line = " " if " " in lines else next(filter(str.isspace, lines), None)
        for row, line in enumerate(lines, start=1):
            is_space = line == space_line and " " not in rows  # any other blank line is only blank
            if not (line.strip() or is_space) or line.lstrip().startswith("#"):
                continue
            written = "" if line.strip().lower() == SPACE_NAME else line.strip()
            symbol = unicodedata.normalize("NFC", written) or " "
            if len(symbol) > 1 and len(written) == 1:  # NFC takes a few letters apart, such as Hindi's qa
                parts += symbol
                continue
            if len(symbol) > 1:
                raise InputError(
                    f"{path}, row {row}: {symbol[:40]!r} is {len(symbol)} characters. "
                    "Put one character on each line, and # before a comment."
                )
            if symbol in rows:
                raise InputError(f"{path}, row {row}: {symbol!r} repeats row {rows[symbol]}. Remove one.")
            rows[symbol] = row
        symbols = tuple(rows)
        if symbols[-1:] == (BLANK_STAND_IN,):
            symbols = symbols[:-1]
        symbols = tuple(dict.fromkeys((*symbols, *parts)))
        if not symbols:
            raise InputError(f"{path} lists no symbols. Put one character on each line.")
        return cls(symbols)

    def laid_out(self, layout: Layout) -> Self:
        characters = tuple(symbol for symbol in self.symbols if len(symbol) == 1)
        return type(self)(characters if layout == "shared" else with_specials(layout, characters), layout)

    @property
    def size(self) -> int:
        return len(self.symbols) + (self.layout == "shared")

    @property
    def blank(self) -> int:
        return self._specials[0]

    @property
    def start(self) -> int:
        return self._specials[1]

    @property
    def end(self) -> int:
        return self._specials[2]

    @cached_property
    def _specials(self) -> tuple[int, ...]:
        return (len(self.symbols),) * 3 if self.layout == "shared" else special_ids(self.layout, self.size)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    def encode(self, text: str) -> list[int]:
        try:
            return list(map(self._ids.__getitem__, text))
        except KeyError:
            raise InputError(f"The vocabulary lacks {name_characters(self.unknown(text))}.") from None

    def decode(self, ids: Iterable[int]) -> str:
        """The text of a label sequence. Special classes give no text; repeats are not merged."""
        symbols = (self.symbols[index] for index in ids if index != self.blank)
        return "".join(symbol for symbol in symbols if len(symbol) == 1)

    def unknown(self, text: str) -> list[str]:
        """The distinct characters of `text` that cannot be encoded, in order of appearance."""
        return sorted(set(text).difference(self._ids), key=text.index)


def name_characters(characters: Iterable[str]) -> str:
    """Characters with their code points, since many look alike or cannot be seen."""
    return ", ".join(f"{character!r} (U+{ord(character):04X})" for character in characters)
