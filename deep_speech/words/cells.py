"""The cells of a block of text, as numbers or as words of a vocabulary, with no Python object for a cell.

A word is found by its key: the polynomial of its bytes at an odd base, modulo 2^64. Running sums over the
text give every cell's key at once. Two words share one by a chance of about 2^-64, or by design if they
have a thousand letters.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import batched

import numpy as np

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)
_WORDS_AT_ONCE = 10_000
_NOT_GAPS = bytes.maketrans(b"\v\f\r", b"???")  # NumPy would cut a cell at these too


class Cells:
    """Text that begins and ends with a line end, cut at runs of spaces, tabs and line ends."""

    def __init__(self, text: bytes) -> None:
        self._text = np.frombuffer(text, np.uint8)
        is_line_end = self._text == ord("\n")
        is_gap = is_line_end | (self._text == ord(" ")) | (self._text == ord("\t"))
        edges = 1 + np.flatnonzero(is_gap[1:] != is_gap[:-1])
        self._starts, self._stops = edges.reshape(-1, 2).T.copy()
        # For each line end, the place of the next cell.
        self.line_firsts = np.searchsorted(self._starts, np.flatnonzero(is_line_end))

    def floats(self, places: np.ndarray) -> np.ndarray | None:
        """None unless every one of these cells is a number."""
        starts = self._starts[places]
        sizes = self._stops[places] + 1 - starts  # with the gap after it
        joined = self._text[np.repeat(starts + sizes - sizes.cumsum(), sizes) + np.arange(sizes.sum())]
        try:
            return np.fromstring(joined.tobytes().translate(_NOT_GAPS), np.float32, sep=" ")
        except ValueError:
            return None

    def keys(self, places: np.ndarray | slice) -> np.ndarray:
        powers, inverses = _powers(1 << (len(self._text) - 1).bit_length())
        # With 1 added, a zero byte counts too. The inverses move each cell to the start of the text.
        sums = np.cumsum((self._text + np.uint16(1)) * powers[: len(self._text)])
        before = self._starts[places] - 1
        return (sums[self._stops[places] - 1] - sums[before]) * inverses[before]


class Vocabulary:
    def __init__(self, numbers: Mapping[bytes, int]) -> None:
        blocks = (
            Cells(b"\n%b\n" % b" ".join(words)) for words in batched(numbers, _WORDS_AT_ONCE, strict=False)
        )
        keys = np.concatenate([cells.keys(slice(None)) for cells in blocks])
        ranking = keys.argsort()
        self._keys, self._numbers = keys[ranking], np.fromiter(numbers.values(), np.int32)[ranking]

    def numbers(self, cells: Cells, places: np.ndarray) -> np.ndarray:
        """-1 for an unknown word."""
        keys = cells.keys(places)
        found = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[found] == keys, self._numbers[found], -1)


@lru_cache(maxsize=1)
def _powers(count: int) -> tuple[np.ndarray, ...]:
    return tuple(np.full(count, base, np.uint64).cumprod() for base in (_BASE, _INVERSE))
