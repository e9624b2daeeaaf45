"""The ids of a manifest's rows. They hold no whitespace or parentheses, so that they fit a trn file."""

import math
import re
from itertools import chain
from urllib.parse import quote

import numpy as np
import pandas as pd

from deep_speech.text.columns import block_slices, blocks, joined, text_column

_UNFIT_FOR_TRN = re.compile(r"[\s()]")
# With the escape and the span mark, so that ids stay distinct, and the bytes of a name that is not UTF-8.
_UNFIT_FOR_DEFAULT_ID = re.compile(r"[\s()%@\udc80-\udcff]")
_FIT_ASCII = "[!-'*-~]+"


def make_ids(given: pd.Series, written: pd.Series, starts: np.ndarray, ends: np.ndarray) -> pd.Series:
    """The given ids, escaped, and default ones from the paths as written where none is given."""
    if given.str.fullmatch(_FIT_ASCII).all():
        return given

    def ids_of(block: slice) -> list[str]:
        columns = (given.iloc[block], written.iloc[block], starts[block], ends[block])
        return [
            _UNFIT_FOR_TRN.sub(_escape, name) if name else default_id(path, start, end)
            for name, path, start, end in zip(*(column.tolist() for column in columns), strict=True)
        ]

    return joined(text_column(ids_of(block)) for block in block_slices(len(given)))


def default_id(written: str, start: float = math.nan, end: float = math.nan) -> str:
    """The id of a span of the audio at a path. Different paths or spans never give the same id."""
    name = _UNFIT_FOR_DEFAULT_ID.sub(_escape, written)
    if math.isnan(start) and math.isnan(end):
        return name
    return f"{name}@{'' if math.isnan(start) else start}-{'' if math.isnan(end) else end}"


def sharing_ids(ids: pd.Series) -> np.ndarray:
    """The positions of the rows whose id another row has too."""
    # Hashes narrow the search first, since a table of millions of ids takes over a gigabyte.
    hashes = np.fromiter(map(hash, chain.from_iterable(blocks(ids))), np.int64, len(ids))
    ascending = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ascending[1:][ascending[1:] == ascending[:-1]]))
    return suspects[ids.iloc[suspects].duplicated(keep=False)] if len(suspects) else suspects


def _escape(match: re.Match[str]) -> str:
    return quote(match[0], safe="", errors="surrogateescape")
