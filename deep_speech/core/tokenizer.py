"""What models and the loop know about tokens."""

from collections.abc import Iterable
from typing import Protocol


class Classes(Protocol):
    """The classes that a model scores. Any of the three special ones may share an id."""

    @property
    def size(self) -> int: ...

    @property
    def blank(self) -> int: ...

    @property
    def start(self) -> int:
        """What a decoder or an LM reads first."""

    @property
    def end(self) -> int: ...


class Tokenizer(Classes, Protocol):
    @property
    def symbols(self) -> tuple[str, ...]:
        """By id. Two tokenizers with the same symbols and special ids fit the same weights."""

    def encode(self, text: str) -> list[int]:
        """Without special classes."""

    def decode(self, ids: Iterable[int]) -> str:
        """Special classes give no text."""

    def unknown(self, text: str) -> list[str]:
        """The distinct characters of `text` that cannot be encoded."""
