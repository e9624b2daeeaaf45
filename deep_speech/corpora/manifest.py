"""The manifest: the one thing that a corpus produces and training consumes.

In memory it is a DataFrame with a RangeIndex and these columns:

    id                     str      holds no whitespace or parentheses, so it fits a trn file
    path                   str      absolute
    transcript             str      as written
    duration, start, end   float64  seconds; NaN where not given
    speaker                str      "" where unknown
    source, row            str, int the manifest file and the line in it

`path` and `source` are categorical where most rows repeat another's. A manifest may have millions of rows, so
text/columns.py goes through its text block by block.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing
from deep_speech.corpora.ids import default_id, make_ids, sharing_ids
from deep_speech.corpora.times import format_times, parse_times
from deep_speech.text.cells import FORMULA_STARTS, quote_cell
from deep_speech.text.columns import block_slices, expanded, factorized, joined, mapped, text_column
from deep_speech.text.headings import HEADINGS, TIMES
from deep_speech.text.tables import TABLE_SUFFIXES, Table, read_parts

type Manifest = pd.DataFrame

DATA_ROOT = "$data_root/"  # SpeechBrain's placeholder for the corpus folder


def read_manifests(paths: Sequence[Path], most_rows: int | None = None) -> Manifest:
    """Reads and joins manifests, in the order given, up to `most_rows` of each. The audio is not touched."""
    if not paths:
        raise InputError("No manifest was given. Name at least one file.")
    folders = [path.parent.resolve() for path in paths]
    parts, has_id = [], []
    for path, folder in zip(paths, folders, strict=True):
        cells = _read_cells(path, most_rows)
        has_id.append(cells["id"] != "" if "id" in cells else np.zeros(len(cells), bool))
        parts.append(_from_cells(cells, path, folder))
    if len(parts) == 1:
        return parts[0]
    manifest = pd.concat([part.drop(columns=["path", "source"]) for part in parts], ignore_index=True)
    for name in ("path", "source"):
        manifest.insert(parts[0].columns.get_loc(name), name, _joined_repeats([part[name] for part in parts]))
    if len(set(folders)) > 1:
        folder_of_row = np.repeat(np.array(folders), [len(part) for part in parts])
        _separate_default_ids(manifest, np.concatenate(has_id), folder_of_row, os.path.commonpath(folders))
    return manifest


def make_manifest(records: Iterable[Mapping[str, Any]]) -> Manifest:
    """A manifest from records with `path`, `transcript` and any other column."""
    records = list(records)

    def texts(name: str) -> pd.Series:
        return text_column(["" if record.get(name) is None else str(record[name]) for record in records])

    codes, paths = factorized(texts("path"))
    written = mapped(os.path.normpath, paths)
    times = {name: np.array([record.get(name) for record in records], dtype=np.float64) for name in TIMES}
    return _frame(
        ids=make_ids(texts("id"), expanded(codes, written), times["start"], times["end"]),
        paths=expanded(codes, mapped(os.path.abspath, written)),
        transcripts=text_column([record["transcript"].strip() for record in records]),
        times=times,
        speakers=texts("speaker"),
        sources=expanded(*factorized(texts("source"))),
        rows=np.array([record.get("row", row) for row, record in enumerate(records, start=1)], np.int64),
    )


def from_table(table: Table, source: Path, folder: Path) -> Manifest:
    """The manifest of a table that was read from `source`, whose relative paths start at `folder`."""
    return _from_cells(_cells([table]), source, folder)


def write_manifest(manifest: Manifest, path: Path) -> None:
    """Writes a tab-separated manifest that can be moved together with the audio beneath it."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(manifest_lines(manifest, path.parent))


def manifest_lines(manifest: Manifest, folder: Path) -> Iterator[str]:
    """The header, then the rows, many at a time, of a manifest that is to lie in `folder`."""
    prefix = os.path.join(folder.resolve(), "")
    codes, paths = factorized(manifest["path"])
    files = mapped(lambda path: f"{quote_cell(_relative(path, prefix))}\t{_size(path)}", paths)
    files = pa.chunked_array(pa.array(files)).combine_chunks()
    names = ["transcript", "id"]
    for times in (["duration"], ["start", "end"]):
        names += times if manifest[times].notna().any(axis=None) else []
    names += ["speaker"] if (manifest["speaker"] != "").any() else []
    yield "\t".join(["wav_filename", "wav_filesize", *names]) + "\n"
    for block in block_slices(len(manifest)):
        cells = [_written_cells(manifest[name].iloc[block]) for name in names]
        lines = pc.binary_join_element_wise(files.take(codes[block]), *cells, pa.scalar("\t", files.type))
        yield "\n".join([*lines.to_numpy(zero_copy_only=False), ""])


def locate(row: Any) -> str:
    """Where a row came from, for messages. Takes a Series or a tuple from `itertuples`."""
    return f"{row.source}, row {row.row}" if row.source else f"row {row.row}"


def _read_cells(path: Path, most_rows: int | None) -> pd.DataFrame:
    if path.is_dir():
        inside = sorted(file for file in path.iterdir() if file.suffix in TABLE_SUFFIXES)
        example = f", such as {inside[0]}" if inside else ""
        raise InputError(
            f"{path} is a folder. Name a manifest file{example}, or make one from the folder's audio "
            f"and transcripts with: deep-speech prepare --corpus=folder --source={path} --out=DIR"
        )
    cells = _cells(read_parts(path, most_rows))
    if cells.empty:
        raise InputError(f"{path} has a header but no rows. Add one row for each utterance.")
    return cells


def _cells(parts: Iterable[Table]) -> pd.DataFrame:
    """The text of the columns that the table has, and `row`."""
    columns: dict[str, dict[int, pd.Series]] = {name: {} for name in HEADINGS}
    rows = []
    for number, part in enumerate(parts):
        rows.append(np.array(part.rows, np.int64))
        for name, cells in part.columns.items():
            column = text_column(cells)
            columns[name][number] = expanded(*factorized(column)) if name == "path" else column

    def whole(found: dict[int, pd.Series]) -> pd.Series:
        return joined(found[at] if at in found else _blank(len(part)) for at, part in enumerate(rows))

    present = {"path": _joined_repeats(list(columns.pop("path").values()))}
    present |= {name: whole(found) for name, found in columns.items() if found}
    return pd.DataFrame(present | {"row": np.concatenate(rows)}, copy=False)


def _from_cells(cells: pd.DataFrame, source: Path, folder: Path) -> Manifest:
    """Takes the columns out of `cells`, so that each is freed once it has been read."""
    rows, prefix, has_end = cells["row"].to_numpy(), os.path.join(folder, ""), "end" in cells

    def take(name: str) -> pd.Series:
        return cells.pop(name) if name in cells else _blank(len(rows))

    codes, paths = factorized(take("path"))
    written = mapped(lambda path: os.path.normpath(path.replace("\\", "/").removeprefix(DATA_ROOT)), paths)
    times = {name: parse_times(take(name), name, lambda at: f"{source}, row {rows[at]}") for name in TIMES}
    if not has_end:  # NeMo's offset and duration
        times["end"] = np.round(times["start"] + times["duration"], 9)
    return _frame(
        ids=make_ids(take("id"), expanded(codes, written), times["start"], times["end"]),
        paths=expanded(codes, mapped(lambda path: _absolute(path, prefix), written)),
        transcripts=take("transcript"),
        times=times,
        speakers=take("speaker"),
        sources=expanded(np.zeros(len(rows), np.int8), text_column([str(source)])),
        rows=rows,
    )


def _frame(
    *,
    ids: pd.Series,
    paths: pd.Series,
    transcripts: pd.Series,
    times: dict[str, np.ndarray],
    speakers: pd.Series,
    sources: pd.Series,
    rows: np.ndarray,
) -> Manifest:
    if transcripts.str.contains("[\r\n]").any():
        transcripts = mapped(lambda text: text.replace("\r", " ").replace("\n", " "), transcripts)
    columns = {"id": ids, "path": paths, "transcript": transcripts, **times, "speaker": speakers}
    return pd.DataFrame(columns | {"source": sources, "row": rows}, copy=False)


def _blank(rows: int) -> pd.Series:
    return pd.Series(pa.repeat(pa.scalar("", pa.large_string()), rows), dtype=str)


def _joined_repeats(columns: list[pd.Series]) -> pd.Series:
    """`pd.concat` would spell out every row of categorical columns whose categories differ."""
    codes, values = zip(*map(factorized, columns), strict=True)
    offsets = np.cumsum([0, *map(len, values)])
    return expanded(np.concatenate([part + offsets[at] for at, part in enumerate(codes)]), joined(values))


def _absolute(written: str, folder_prefix: str) -> str:
    if written.startswith(".."):
        return os.path.normpath(folder_prefix + written)
    if written.startswith("~/"):
        return os.path.expanduser(written)
    return written if os.path.isabs(written) else folder_prefix + written


def _relative(path: str, folder_prefix: str) -> str:
    written = path.removeprefix(folder_prefix)
    if not written.isascii() and written.encode(errors="replace").decode() != written:
        raise InputError(
            f"The name {os.fsencode(path)!r} is not UTF-8, so no manifest can hold it. Rename it."
        )
    return f"./{written}" if written[0].isspace() or written[0] in ("~", "$", *FORMULA_STARTS) else written


def _size(path: str) -> str:
    return str(os.path.getsize(path)) if os.path.isfile(path) else ""


def _written_cells(column: pd.Series) -> pa.Array:
    if column.name in TIMES:
        return format_times(column.to_numpy(np.float64))
    if column.str.contains("[\t\n]").any() or column.str.startswith(('"', *FORMULA_STARTS)).any():
        column = mapped(quote_cell, column)
    return pa.array(column.astype(str))


def _separate_default_ids(manifest: Manifest, has_id: np.ndarray, folders: np.ndarray, common: str) -> None:
    """Puts the manifest's folder before default ids that would name two different files."""
    if has_id.all():
        return
    clashing = manifest.iloc[sharing_ids(manifest["id"])]
    clashing = clashing[clashing.groupby("id")["path"].transform("nunique") > 1]
    rows = clashing.index[~has_id[clashing.index]]
    prefixes = {folder: default_id(folder.relative_to(common).as_posix()) for folder in set(folders[rows])}
    if len(rows):
        names = zip(folders[rows], manifest["id"][rows], strict=True)
        manifest.loc[rows, "id"] = [f"{prefixes[folder]}/{name}" for folder, name in names]
