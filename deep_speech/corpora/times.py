"""A manifest's columns of seconds, as people type them and as we write them."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deep_speech.core.errors import InputError
from deep_speech.text.columns import factorized

NOT_GIVEN = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}

_CLOCK_TIME = re.compile(r"(?:(\d{1,9}):)?(\d{1,9}):(\d\d(?:\.\d*)?)")
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def parse_times(cells: pd.Series, name: str, locate: Callable[[int], str]) -> np.ndarray:
    """Seconds, and NaN where none are given. `locate` says where the cell at a position came from."""
    try:
        seconds = pa.array(cells.mask(cells == "")).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        codes, distinct = factorized(cells)
        decimal_marks = {max(",.", key=cell.rfind) for cell in distinct if "," in cell or "." in cell}
        seconds = np.array([_parse_time(cell, len(decimal_marks) > 1) for cell in distinct])[codes]
    for index in np.flatnonzero(np.isinf(seconds))[:1]:
        raise InputError(
            f"{locate(index)}: the {name} {cells.iat[index][:80]!r} is not a clear number of seconds. "
            "Write the whole column like 1234.5"
        )
    return seconds


def format_times(seconds: np.ndarray) -> pa.Array:
    """The shortest cells that read back exactly."""
    cells = pa.array(seconds, from_pandas=True).cast(pa.large_string())
    whole = pc.utf8_replace_slice(cells, 99, 99, ".0")
    return pc.if_else(pc.ascii_is_decimal(cells), whole, cells).fill_null("")


def _parse_time(cell: str, column_mixes_marks: bool) -> float:
    """Infinite where the cell is not a time, or could be two."""
    if cell.lower() in NOT_GIVEN:
        return math.nan
    if column_mixes_marks and _GROUPED_OR_DECIMAL.fullmatch(cell):
        return math.inf
    cell = "".join(cell.split()).removesuffix("s")
    if "," in cell and "." in cell:  # the first of the two groups thousands
        cell = cell.replace(min(",.", key=cell.index), "")
    cell = cell.replace(",", ".")
    if clock := _CLOCK_TIME.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
    try:
        return float(cell)
    except ValueError:
        return math.inf
