"""Which split the names in a user's folder give: those of subfolders, tables and their cells."""

import re
from collections.abc import Sequence
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.text.headings import MANIFEST
from deep_speech.text.tables import Table

PLAIN_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(("dev", "val", "valid", "validation"), "dev")
_COLUMNS = ("split", "partition", "set", "subset")
WITH_SPLITS = MANIFEST.with_headings(**{column: (column,) for column in _COLUMNS})

_NAME = re.compile(
    r"(?:(?P<train>train|training)|(?P<dev>dev|development|val|valid|validation|eval)|(?P<test>test|testing))"
    r"(?:[-_ ]?(?:set|data|split|clean|other)|[-_]\d+)*"
)


def split_named(name: str) -> str | None:
    return found.lastgroup if (found := _NAME.fullmatch(name.lower())) else None


def split_of_folders(folders: Sequence[str]) -> str | None:
    """The outermost counts, but plain names go first: `training/` may well hold `train/` and `test/`."""
    plain_first = sorted(folders, key=lambda folder: folder.lower() not in PLAIN_NAMES)
    return next(filter(None, map(split_named, plain_first)), None)


def splits_of_rows(table: Table, file: Path, source: Path) -> list[str | None]:
    """What each row or the table's name says. Takes the columns of WITH_SPLITS out of the table."""
    by_name = split_named(file.stem)
    columns = [table.columns.pop(column, []) for column in _COLUMNS]
    cells = next((cells for cells in columns if any(map(split_named, set(cells)))), None)
    if cells is None:
        return [by_name] * len(table.rows)
    # A dev set may be carved out of train/, but rows in test/ that say train are left over from before.
    by_folder = split_of_folders(file.relative_to(source).parent.parts)
    expected = by_name or (None if by_folder == "train" else by_folder)
    splits = list(map(split_named, cells))
    for row, cell, split in zip(table.rows, cells, splits, strict=True):
        if cell and not split:
            raise InputError(f"{file}, row {row}: the split {cell!r} is unknown. Write train, dev or test.")
        if split and expected and split != expected:
            raise InputError(
                f"{file}, row {row} is marked {cell!r}, but the table's name or folder says {expected}. "
                "Rename or move the table to go by its rows, or else remove the column."
            )
    return [split or by_name for split in splits]
