"""The manifest: the one thing that a corpus produces and training consumes.

In memory it is a DataFrame with a RangeIndex and these columns:

    id                     str      holds no whitespace or parentheses, so it fits a trn file
    path                   str      absolute
    transcript             str      as written
    duration, start, end   float64  seconds; NaN where not given
    speaker                str      "" where unknown
    source, row            str, int the manifest file and the line in it
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
import pandas as pd

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing
from deep_speech.text.tables import TABLE_SUFFIXES, TIMES, Table, quote_cell, read_table

Manifest: TypeAlias = pd.DataFrame

DATA_ROOT = "$data_root/"  # SpeechBrain's placeholder for the corpus folder
NOT_GIVEN = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}

_UNFIT_FOR_TRN = re.compile(r"[\s()]")
_UNFIT_FOR_DEFAULT_ID = re.compile(r"[\s()%@]")  # with the escape and the span mark, so ids stay distinct
_CLOCK_TIME = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)")
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_manifests(paths: Sequence[Path]) -> Manifest:
    """Reads and joins manifests, in the order given. The audio is not touched."""
    if not paths:
        raise InputError("No manifest was given. Name at least one file.")
    folders = [path.parent.resolve() for path in paths]
    tables = [_read_rows(path) for path in paths]
    parts = [from_table(*arguments) for arguments in zip(tables, paths, folders, strict=True)]
    joined = pd.concat(parts, ignore_index=True)
    if len(set(folders)) > 1:
        _separate_default_ids(joined, tables, folders)
    return joined


def make_manifest(records: Iterable[Mapping[str, Any]]) -> Manifest:
    """A manifest from records with `path`, `transcript` and any other column."""
    records = list(records)

    def texts(column: str) -> list[str]:
        return ["" if record.get(column) is None else str(record[column]) for record in records]

    written = [os.path.normpath(record["path"]) for record in records]
    times = {name: np.array([record.get(name) for record in records], dtype=np.float64) for name in TIMES}
    return _frame(
        ids=_ids(texts("id"), written, times["start"], times["end"]),
        paths=[os.path.abspath(path) for path in written],
        transcripts=[record["transcript"].strip() for record in records],
        times=times,
        speakers=texts("speaker"),
        sources=texts("source"),
        rows=[record.get("row", number) for number, record in enumerate(records, start=1)],
    )


def from_table(table: Table, source: Path, folder: Path) -> Manifest:
    """The manifest of a table that was read from `source`, whose relative paths start at `folder`."""
    empty = [""] * len(table.rows)
    written = [
        os.path.normpath(path.replace("\\", "/").removeprefix(DATA_ROOT)) for path in table.columns["path"]
    ]
    times = {name: _parse_times(table, name, source) for name in TIMES}
    if "end" not in table.columns:  # NeMo's offset and duration
        times["end"] = np.round(times["start"] + times["duration"], 9)
    prefix = os.path.join(folder, "")
    return _frame(
        ids=_ids(table.columns.get("id", empty), written, times["start"], times["end"]),
        paths=[_absolute(path, prefix) for path in written],
        transcripts=table.columns["transcript"],
        times=times,
        speakers=table.columns.get("speaker", empty),
        sources=[str(source)] * len(table.rows),
        rows=table.rows,
    )


def write_manifest(manifest: Manifest, path: Path) -> None:
    """Writes a tab-separated manifest that can be moved together with the audio beneath it."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(manifest_lines(manifest, path.parent))


def manifest_lines(manifest: Manifest, folder: Path) -> Iterator[str]:
    """The header, then each row, of a manifest that is to lie in `folder`."""
    prefix = os.path.join(folder.resolve(), "")
    paths = manifest["path"].tolist()
    sizes = {audio: str(os.path.getsize(audio)) for audio in set(paths) if os.path.isfile(audio)}
    columns = {
        "wav_filename": [_relative(audio, prefix) for audio in paths],
        "wav_filesize": [sizes.get(audio, "") for audio in paths],
        "transcript": manifest["transcript"].tolist(),
        "id": manifest["id"].tolist(),
    }
    for names in (["duration"], ["start", "end"]):
        if manifest[names].notna().any(axis=None):
            columns |= {name: list(map(_format_time, manifest[name].tolist())) for name in names}
    if (manifest["speaker"] != "").any():
        columns["speaker"] = manifest["speaker"].tolist()
    yield "\t".join(columns) + "\n"
    for cells in zip(*columns.values(), strict=True):
        yield "\t".join(map(quote_cell, cells)) + "\n"


def locate(row: Any) -> str:
    """Where a row came from, for messages. Takes a Series or a tuple from `itertuples`."""
    return f"{row.source}, row {row.row}" if row.source else f"row {row.row}"


def _read_rows(path: Path) -> Table:
    if path.is_dir():
        inside = sorted(file for file in path.iterdir() if file.suffix in TABLE_SUFFIXES)
        example = f", such as {inside[0]}" if inside else ""
        raise InputError(
            f"{path} is a folder. Name a manifest file{example}, or make one from the folder's audio "
            f"and transcripts with: deep-speech prepare --corpus=folder --source={path} --out=DIR"
        )
    table = read_table(path)
    if not table.rows:
        raise InputError(f"{path} has a header but no rows. Add one row for each utterance.")
    return table


def _frame(
    *,
    ids: list[str],
    paths: list[str],
    transcripts: list[str],
    times: dict[str, np.ndarray],
    speakers: list[str],
    sources: list[str],
    rows: list[int],
) -> Manifest:
    one_line = [transcript.replace("\r", " ").replace("\n", " ") for transcript in transcripts]
    return pd.DataFrame(
        {
            "id": pd.Series(ids, dtype=str),
            "path": pd.Series(paths, dtype=str),
            "transcript": pd.Series(one_line, dtype=str),
            **times,
            "speaker": pd.Series(speakers, dtype=str),
            "source": pd.Series(sources, dtype=str),
            "row": np.array(rows, dtype=np.int64),
        }
    )


def _absolute(written: str, folder_prefix: str) -> str:
    if written.startswith(".."):
        return os.path.normpath(folder_prefix + written)
    if written.startswith("~/"):
        return os.path.expanduser(written)
    return written if os.path.isabs(written) else folder_prefix + written


def _relative(path: str, folder_prefix: str) -> str:
    written = path.removeprefix(folder_prefix)
    return f"./{written}" if written[0].isspace() or written[0] in "~$" else written


def _escape(match: re.Match[str]) -> str:
    return quote(match[0], safe="")


def _ids(given: list[str], written: list[str], starts: np.ndarray, ends: np.ndarray) -> list[str]:
    rows = zip(given, written, starts.tolist(), ends.tolist(), strict=True)
    return [
        _UNFIT_FOR_TRN.sub(_escape, name) if name else default_id(path, start, end)
        for name, path, start, end in rows
    ]


def default_id(written: str, start: float, end: float) -> str:
    """The id of a span of the audio at a path. Different paths or spans never give the same id."""
    name = _UNFIT_FOR_DEFAULT_ID.sub(_escape, written)
    if math.isnan(start) and math.isnan(end):
        return name
    return f"{name}@{_format_time(start)}-{_format_time(end)}"


def _separate_default_ids(joined: Manifest, tables: list[Table], folders: list[Path]) -> None:
    """Puts the manifest's folder before default ids that would name two different files."""
    clashing = joined[joined["id"].duplicated(keep=False)]
    clashing = clashing[clashing.groupby("id")["path"].transform("nunique") > 1]
    if clashing.empty:
        return
    common = os.path.commonpath(folders)
    prefixes: list[str] = []
    for table, folder in zip(tables, folders, strict=True):
        prefix = _UNFIT_FOR_DEFAULT_ID.sub(_escape, folder.relative_to(common).as_posix()) + "/"
        prefixes += ["" if given else prefix for given in table.columns.get("id", [""] * len(table.rows))]
    joined.loc[clashing.index, "id"] = [prefixes[index] + name for index, name in clashing["id"].items()]


def _format_time(seconds: float) -> str:
    return "" if math.isnan(seconds) else repr(seconds)


def _parse_times(table: Table, column: str, source: Path) -> np.ndarray:
    if column not in table.columns:
        return np.full(len(table.rows), np.nan)
    cells = table.columns[column]
    try:
        seconds = np.array([float(cell) if cell else math.nan for cell in cells])
    except ValueError:
        decimal_marks = {max(",.", key=cell.rfind) for cell in cells if "," in cell or "." in cell}
        seconds = np.array([_parse_time(cell, len(decimal_marks) > 1) for cell in cells])
    for index in np.flatnonzero(np.isinf(seconds))[:1]:
        raise InputError(
            f"{source}, row {table.rows[index]}: the {column} {cells[index]!r} is not a clear number of "
            "seconds. Write the whole column like 1234.5"
        )
    return seconds


def _parse_time(cell: str, column_mixes_marks: bool) -> float:
    """Seconds as people type them; infinite where the cell is not a time, or could be two."""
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
