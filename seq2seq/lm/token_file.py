"""Encoded sentences on disk, mapped into memory, so that a text of any size costs the process nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from deep_speech.core.files import replacing

_BOUND = np.dtype("<i8")


@dataclass(frozen=True)
class TokenFile:
    """Sentences by row number. Stored sentence i is `tokens[bounds[i] : bounds[i + 1]]`."""

    tokens: np.ndarray
    bounds: np.ndarray
    only: np.ndarray | None = None  # the stored sentences that are rows; None, all but `left_out`
    left_out: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # ascending

    @staticmethod
    def write(stem: Path, sentences: Iterable[list[int]], classes: int) -> int:
        """Returns the number of sentences."""
        count, end, kind = 0, 0, _token_type(classes)
        with (
            replacing(stem.with_suffix(".tokens")) as tokens_path,
            replacing(stem.with_suffix(".bounds")) as bounds_path,
            tokens_path.open("wb") as tokens,
            bounds_path.open("wb") as bounds,
        ):
            bounds.write(bytes(_BOUND.itemsize))
            for sentence in sentences:
                count, end = count + 1, end + len(sentence)
                tokens.write(np.array(sentence, kind).tobytes())
                bounds.write(end.to_bytes(_BOUND.itemsize, "little"))
        return count

    @classmethod
    def read(cls, stem: Path, classes: int) -> Self:
        """Raises OSError or ValueError if a file is missing or cut short."""
        tokens = np.memmap(stem.with_suffix(".tokens"), _token_type(classes), "r")
        bounds = np.memmap(stem.with_suffix(".bounds"), _BOUND, "r")
        if bounds[-1] != len(tokens):
            raise ValueError(f"{stem} is cut short")
        return cls(np.asarray(tokens), np.asarray(bounds))

    def __len__(self) -> int:
        return len(self.bounds) - 1 - len(self.left_out) if self.only is None else len(self.only)

    @property
    def token_count(self) -> int:
        if self.only is not None:
            return int(self._stored_lengths(self.only).sum())
        return len(self.tokens) - int(self._stored_lengths(self.left_out).sum())

    def split(self, count: int) -> tuple[Self, Self]:
        """Of a whole file, all but `count` random sentences, and those. The choice is always the same."""
        chosen = np.sort(np.random.default_rng(0).choice(len(self), count, replace=False))
        return replace(self, left_out=chosen), replace(self, only=chosen)

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self._stored_lengths(self._stored(rows))

    def sentences(self, rows: np.ndarray) -> list[np.ndarray]:
        return [
            self.tokens[self.bounds[at] : self.bounds[at + 1]].astype(np.int32) for at in self._stored(rows)
        ]

    def _stored(self, rows: np.ndarray) -> np.ndarray:
        if self.only is not None:
            return self.only[rows]
        rows_before = self.left_out - np.arange(len(self.left_out))
        return rows + np.searchsorted(rows_before, rows, side="right")

    def _stored_lengths(self, stored: np.ndarray) -> np.ndarray:
        return self.bounds[stored + 1] - self.bounds[stored]


def _token_type(classes: int) -> np.dtype:
    return np.min_scalar_type(classes - 1).newbyteorder("<")
