"""Columns of text with millions of rows.

They stay in Arrow's memory, where a cell takes 8 bytes beyond its text and not Python's 57. Only one block
at a time becomes Python strings.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ROWS_IN_BLOCK = 1 << 14


def block_slices(rows: int) -> Iterator[slice]:
    return (slice(first, first + ROWS_IN_BLOCK) for first in range(0, rows, ROWS_IN_BLOCK))


def blocks(column: pd.Series, mask: np.ndarray | None = None) -> Iterator[list[str]]:
    for block in block_slices(len(column)):
        cells = column.array[block].to_numpy(object)
        yield (cells if mask is None else cells[mask[block]]).tolist()


def text_column(cells: list[str]) -> pd.Series:
    try:
        # The copy sheds the spare room that the array was built with, a third of its memory.
        return pd.Series(pa.concat_arrays([pa.array(cells, pa.large_string())]), dtype=str)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return pd.Series(cells, dtype=object)


def joined(columns: Iterable[pd.Series]) -> pd.Series:
    return pd.concat(list(columns) or [text_column([])], ignore_index=True)


def mapped(function: Callable[[str], str], column: pd.Series) -> pd.Series:
    return joined(text_column(list(map(function, cells))) for cells in blocks(column))


def factorized(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's place among the distinct values, and those values in order of appearance."""
    codes, distinct = column.factorize()
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    return codes, pd.Series(distinct)


def expanded(codes: np.ndarray, values: pd.Series) -> pd.Series:
    """Row i holds `values[codes[i]]`. Where most rows repeat another, the column is categorical."""
    if 2 * len(values) > len(codes):
        is_in_order = np.array_equal(codes, np.arange(len(values)))
        return values if is_in_order else values.take(codes).reset_index(drop=True)
    merged, distinct = factorized(values)
    return pd.Series(pd.Categorical.from_codes(merged[codes], distinct))


def in_one_piece(column: pd.Series) -> pd.Series:
    """Arrow makes such a copy of text before it reorders it. Made beforehand, it lets the blocks be freed."""
    if column.dtype != "str":
        return column
    return pd.Series(pa.chunked_array(pa.array(column)).combine_chunks(), dtype=str)


def sorted_order(column: pd.Series) -> np.ndarray:
    """Stable, and by code point as in Python."""
    return pc.sort_indices(pa.array(in_one_piece(column))).to_numpy().view(np.int64)


def code_points(texts: list[str]) -> np.ndarray:
    """Of all the texts, end to end."""
    return np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")


def distinct_characters(parts: Iterable[list[str]]) -> list[str]:
    seen = np.zeros(0x110000, bool)
    for texts in parts:
        seen[code_points(texts)] = True
    return list(map(chr, np.flatnonzero(seen)))


def as_lines(parts: Iterable[list[str]]) -> Iterator[bytes]:
    """The cells in UTF-8, each followed by a newline."""
    return ("\n".join([*cells, ""]).encode() for cells in parts)


def release_memory() -> None:
    """Arrow keeps what it has freed, which TensorFlow could then not use."""
    pa.default_memory_pool().release_unused()
