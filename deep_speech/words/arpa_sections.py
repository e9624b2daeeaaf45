"""Reading all the n-grams of an ARPA file, a block of rows at a time, with no Python object for a row."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.words import arpa
from deep_speech.words.cells import Cells, Vocabulary
from deep_speech.words.tables import Ngrams

BLOCK_CHARACTERS = 120_000  # so that a block's arrays stay in the processor's cache

_HEADING = re.compile(rb"\n[ \t]*(\\[^\n]*)")
_ADVICE = "If it is cut short, fetch it again."


class _Block(NamedTuple):
    order: int
    row: int  # the number of its first line
    text: bytes  # whole lines, with a line end before the first too


def read_sections(
    path: Path, counts: Sequence[int], numbers: Mapping[str, int]
) -> Iterator[Iterator[Ngrams]]:
    """Each order's n-grams, in turn. `numbers` has every word that they may hold."""
    vocabulary = Vocabulary({_as_bytes(word): number for word, number in numbers.items()})

    def section(order: int, blocks: Iterable[_Block]) -> Iterator[Ngrams]:
        promised, listed = counts[order - 1], 0
        for block in blocks:
            ngrams = _Rows(path, block).ngrams(vocabulary)
            if (listed := listed + len(ngrams.words)) <= promised:
                yield ngrams
        if listed != promised:
            raise InputError(
                f"{path} promises {promised:,} n-grams under {arpa.heading(order)} but lists {listed:,}. "
                + _ADVICE
            )

    for order, blocks in groupby(_blocks(path, len(counts)), attrgetter("order")):
        yield section(order, blocks)


def _blocks(path: Path, orders: int) -> Iterator[_Block]:
    """At least one for each order. It reads to the very end, where gzip keeps its checksum."""
    headings, order = [*map(arpa.heading, range(1, orders + 1)), arpa.END_MARK], 0
    with arpa.below_data_mark(path) as (file, row):
        while text := file.read(BLOCK_CHARACTERS) + file.readline(arpa.MAX_LINE):
            whole_lines = b"\n%b\n" % _as_bytes(text.removesuffix("\n"))
            for place, piece in enumerate(_HEADING.split(whole_lines)):
                is_heading = place % 2
                if order > orders and piece.strip():
                    raise InputError(f"{path} goes on after {arpa.END_MARK}. Remove what follows that line.")
                if is_heading:
                    if piece.rstrip() != headings[order].encode():
                        raise _fault(path, row, piece, f"stands where {headings[order]} should")
                    order, row = order + 1, row + 1
                    continue
                if 0 < order <= orders:
                    yield _Block(order, row, piece + b"\n")
                row += piece.count(b"\n")
            row -= 1  # the last line end begins no line
    if order <= orders:
        raise InputError(f"{path} ends before its {headings[order]} line. {_ADVICE}")


class _Rows:
    """A block's lines that have any text, cut into cells at runs of spaces and tabs."""

    def __init__(self, path: Path, block: _Block) -> None:
        self._path, self._block = path, block
        self._cells = Cells(block.text)
        firsts = self._cells.line_firsts
        widths = np.diff(firsts)
        self._lines = np.flatnonzero(widths)
        self._firsts, self._widths = firsts[self._lines], widths[self._lines]

    def ngrams(self, vocabulary: Vocabulary) -> Ngrams:
        order, rows = self._block.order, np.arange(len(self._lines))
        has_backoff = self._widths == order + 2
        self._require(
            has_backoff | (self._widths == order + 1),
            f"is not a log probability, {order} word{'s' * (order > 1)} and perhaps a back-off",
        )
        probabilities, backoffs = self._floats(rows, 0), np.zeros(len(rows), np.float32)
        backoffs[has_backoff] = self._floats(rows[has_backoff], order + 1)
        self._require(probabilities <= 0, "has a log probability that is not 0 or less")
        self._require(backoffs < np.inf, "has a back-off that is not finite")
        words = vocabulary.numbers(self._cells, self._firsts[:, None] + np.arange(1, order + 1))
        self._require(words >= 0, f"has a word that is not under {arpa.heading(1)}")
        return Ngrams(words, probabilities, backoffs)

    def _floats(self, rows: np.ndarray, column: int) -> np.ndarray:
        places, read = self._firsts[rows] + column, self._cells.floats
        if (floats := read(places)) is None:
            first = bisect_left(range(len(places)), True, key=lambda last: read(places[: last + 1]) is None)
            raise self._fault(rows[first], "has text where a number should be")
        return floats

    def _require(self, is_sound: np.ndarray, complaint: str) -> None:
        if not is_sound.all():
            raise self._fault(np.argwhere(~is_sound)[0, 0], complaint)

    def _fault(self, row: int, complaint: str) -> InputError:
        line = self._lines[row]
        return _fault(self._path, self._block.row + line, self._block.text.split(b"\n")[line + 1], complaint)


def _fault(path: Path, row: int, line: bytes, complaint: str) -> InputError:
    shown = line.decode(errors="replace").strip()[:60]
    return InputError(f"{path}, row {row}: {shown!r} {complaint}. {_ADVICE}")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
