"""Tables of utterances as people and programs save them: delimited text, or JSON lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.text.files import read_text

# The headings that each column goes by. Where a table has several, the earliest wins.
HEADINGS = {
    "path": (
        *("wav_filename", "audio_filepath", "wav", "audio_path", "wav_path", "path", "file_path"),
        *("filepath", "file_name", "filename", "audio_file", "audio", "file"),
    ),
    "transcript": ("transcript", "wrd", "text", "sentence", "transcription", "normalized_text"),
    "id": ("id", "utt_id", "utterance_id"),
    "duration": ("duration",),
    "start": ("start", "offset", "start_time", "begin_time"),
    "end": ("end", "end_time"),
    "speaker": ("speaker", "speaker_id", "spk_id", "client_id"),
}
REQUIRED = ("path", "transcript")
TIMES = ("duration", "start", "end")
TABLE_SUFFIXES = (".tsv", ".csv", ".jsonl")
SEPARATORS = "\t,;|"
MAX_LINES_ABOVE_HEADER = 50

_QUOTED = {
    separator: re.compile(rf' *"((?:[^"]|"")*+)" *(?={re.escape(separator)}|\Z)') for separator in SEPARATORS
}


class NoHeaderError(InputError):
    """The file is text, but not a table of utterances."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by the keys of HEADINGS; only those that the file has
    rows: list[int]  # the line on which each row starts


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]
    positions: dict[str, int]


def read_table(path: Path) -> Table:
    lines = read_text(path).split("\n")
    if next(filter(str.strip, lines), "").lstrip().startswith("{"):
        return _read_json_lines(path, lines)
    header = _find_header(path, lines)
    table = Table({column: [] for column in header.positions}, [])
    appenders = [(table.columns[column].append, at) for column, at in header.positions.items()]
    path_at = header.positions["path"]
    for row, cells in _records(lines, header):
        if len(cells) != len(header.names) or not cells[path_at].strip():
            if not "".join(cells).strip() or cells[0].startswith("#"):
                continue
            cells = _fit(cells, header, f"{path}, row {row}")
        table.rows.append(row)
        for append, at in appenders:
            append(cells[at].strip())
    return table


def is_table(path: Path, head: list[str]) -> bool:
    """Whether a file that begins with these lines is meant as a table, and not as running text."""
    try:
        _find_header(path, head)
    except NoHeaderError:
        return path.suffix.lower() in TABLE_SUFFIXES or bool(re.match(r'\s*\{\s*"', "".join(head)))
    return True


def quote_cell(cell: str) -> str:
    """A cell of a tab-separated table, in the form that `read_table` and spreadsheets read back."""
    if "\t" in cell or "\n" in cell or cell.startswith('"'):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _headings_used(names: list[str]) -> dict[str, str]:
    found = {column: [name for name in known if name in names] for column, known in HEADINGS.items()}
    return {column: present[0] for column, present in found.items() if present}


def _find_header(path: Path, lines: list[str]) -> _Header:
    for index, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in SEPARATORS:
            names = [_heading(cell) for cell in _split(line, separator)]
            used = _headings_used(names)
            if not all(column in used for column in REQUIRED):
                continue
            where = f"{path}, row {index + 1}"
            for name in used.values():
                if names.count(name) > 1:
                    raise InputError(f"{where}: two columns are named {name!r}. Rename or remove one.")
            if "stop" in names and "end" not in used:
                raise InputError(
                    f"{where}: a 'stop' column may count samples or seconds. "
                    "Give the span in seconds, in columns named 'start' and 'end'."
                )
            while not names[-1]:
                names.pop()
            positions = {column: names.index(name) for column, name in used.items()}
            return _Header(index + 1, separator, names, positions)
    first = next(filter(str.strip, lines), "")
    found = f"it begins {first[:80]!r}" if first else "it is empty"
    raise NoHeaderError(
        f"{path} has no header that names an audio and a transcript column ({found}). "
        "Start it with the line: wav_filename<TAB>transcript, or write one JSON object on each line."
    )


def _split(line: str, separator: str) -> list[str]:
    """A cell is quoted only if a quote both opens and closes it. Any other quote is text."""
    if '"' not in line:
        return line.split(separator)
    cells = []
    position = 0
    while position <= len(line):
        if quoted := _QUOTED[separator].match(line, position):
            cells.append(quoted[1].replace('""', '"'))
            end = quoted.end()
        else:
            end = line.find(separator, position)
            end = len(line) if end < 0 else end
            cells.append(line[position:end])
        position = end + 1
    return cells


def _records(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each record below the header."""
    separator, header_text = header.separator, lines[header.line - 1]
    row = header.line
    while row < len(lines):
        line = lines[row]
        row += 1
        if line == header_text:  # manifests joined with `cat`
            continue
        cells = _split(line, separator)
        extra = 0
        if '"' in line:
            if (separator + line).endswith(separator + cells[-1]):  # the last cell's quotes did not pair up
                extra = _continuation_lines(cells[-1], lines, row, separator)
            if extra:
                cells = _split("\n".join(lines[row - 1 : row + extra]), separator)
            elif len(cells) < len(header.names) == line.count(separator) + 1:
                cells = line.split(separator)  # stray quotes in two cells looked like one pair
        yield row, cells
        row += extra


def _continuation_lines(cell: str, lines: list[str], following: int, separator: str) -> int:
    """How many further lines a spreadsheet's quoted cell runs over.

    Every row holds a separator, so stopping at the first one means a stray quote cannot join rows.
    """
    if not cell.startswith('"') or cell.count('"') % 2 == 0:
        return 0
    for index in range(following, len(lines)):
        piece, next_cell, _ = lines[index].partition(separator)
        cell += "\n" + piece
        if piece.count('"') % 2:
            return index - following + 1 if _QUOTED[separator].match(cell) else 0
        if next_cell:
            break
    return 0


def _fit(cells: list[str], header: _Header, where: str) -> list[str]:
    """One cell a column, for a row that has too many or too few."""
    width = len(header.names)
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    counts = f"{where}: the header has {width} columns but this row has {len(cells)}"
    if len(cells) > width:
        may_be_decimal_comma = (
            header.separator == ","
            and any(column in header.positions for column in TIMES)
            and cells[width - 1].strip().isdigit()
        )
        if header.positions["transcript"] != width - 1 or may_be_decimal_comma:
            raise InputError(f"{counts}. Put quotes around any cell that holds {header.separator!r}.")
        cells[width - 1 :] = [header.separator.join(cells[width - 1 :])]
    if len(cells) <= max(header.positions[column] for column in REQUIRED):
        raise InputError(f"{counts}. Keep each row on one line, with {header.separator!r} between its cells.")
    if not cells[header.positions["path"]].strip():
        raise InputError(f"{where}: the audio path is empty. Fill it in or remove the row.")
    return cells + [""] * (width - len(cells))


def _read_json_lines(path: Path, lines: list[str]) -> Table:
    table = Table({column: [] for column in HEADINGS}, [])
    keys_by_layout: dict[tuple[str, ...], dict[str, str]] = {}
    # Numbers stay as they were written, so the transcript 1.50 is not turned into 1.5.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    for row, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {row} is not a JSON object. Write one whole object on each line.")
        layout = tuple(record)
        if layout not in keys_by_layout:
            keys = {_heading(key): key for key in layout}
            keys_by_layout[layout] = {c: keys[name] for c, name in _headings_used(list(keys)).items()}
        for column, cells in table.columns.items():
            value = record.get(keys_by_layout[layout].get(column))
            if value is None and column not in REQUIRED:
                value = ""
            if not isinstance(value, str) or (column == "path" and not value.strip()):
                raise InputError(
                    f"{path}, row {row} has no usable {column}. "
                    'Write rows like {"audio_filepath": "a.wav", "text": "hello", "duration": 1.5}'
                )
            cells.append(value.strip())
        table.rows.append(row)
    if not any(table.columns["end"]):
        del table.columns["end"]
    return table
