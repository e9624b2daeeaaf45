"""Tables of utterances as people and programs save them: delimited text, or JSON lines."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.text.cells import SEPARATORS, continuation_lines, split_cells
from deep_speech.text.files import read_text, stream_lines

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
MAX_LINES_ABOVE_HEADER = 50
ROWS_IN_PART = 1 << 14

_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"')
_SURROGATE = re.compile("[\ud800-\udfff]")

_Row = tuple[int, Sequence[str]]  # the line on which it starts, and its cells


class NoHeaderError(InputError):
    """The file is text, but not a table of utterances."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by the keys of HEADINGS; only those that the file has
    rows: list[int]  # the line on which each row starts


@dataclass(frozen=True)
class _Header:
    line: int
    text: str
    separator: str
    names: list[str]
    positions: dict[str, int]


def read_table(path: Path) -> Table:
    (table,) = read_parts(path, rows_in_part=None)
    return table


def read_parts(
    path: Path, most_rows: int | None = None, rows_in_part: int | None = ROWS_IN_PART
) -> Iterator[Table]:
    """A table of any size, in one part or more. A part of JSON lines has `end` only if a row gives one."""
    lines = iter(read_text(path).split("\n")) if path.is_fifo() else stream_lines(path)
    head = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    is_json = next(filter(str.strip, head), "").lstrip().startswith("{")
    if is_json:
        positions, width = {column: at for at, column in enumerate(HEADINGS)}, len(HEADINGS)
        rows = _json_rows(path, chain(head, lines))
    else:
        header = _find_header(path, head)
        positions, width = header.positions, len(header.names)
        rows = _delimited_rows(path, chain(head[header.line :], lines), header)
    rows = islice(rows, most_rows)
    while True:
        numbers: list[int] = []
        flat: list[str] = []
        for number, cells in islice(rows, rows_in_part):
            numbers.append(number)
            flat += cells
        columns = {column: list(map(str.strip, flat[at::width])) for column, at in positions.items()}
        if is_json and not any(columns["end"]):
            del columns["end"]
        yield Table(columns, numbers)
        if len(numbers) != rows_in_part:
            return


def is_table(path: Path, head: list[str]) -> bool:
    """Whether a file that begins with these lines is meant as a table, and not as running text."""
    try:
        is_meant = not _is_sentence(_find_header(path, head))
    except NoHeaderError:
        is_meant = bool(re.match(r'\s*\{\s*"', "".join(head)))
    return is_meant or path.suffix.lower() in TABLE_SUFFIXES


def _is_sentence(header: _Header) -> bool:
    """Such as "it takes images, audio, text, and video"."""
    cells = split_cells(header.text, header.separator)
    others = (cell for at, cell in enumerate(cells) if at not in header.positions.values())
    is_listing = header.separator in ",;" and f"{header.separator} " in header.text
    return is_listing and any(len(cell.split()) > 1 for cell in others)


def _heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _headings_used(names: list[str]) -> dict[str, str]:
    found = {column: [name for name in known if name in names] for column, known in HEADINGS.items()}
    return {column: present[0] for column, present in found.items() if present}


def _find_header(path: Path, lines: list[str]) -> _Header:
    for index, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in SEPARATORS:
            names = [_heading(cell) for cell in split_cells(line, separator)]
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
            return _Header(index + 1, line, separator, names, positions)
    if _JSON_ARRAY.match("".join(lines)):
        raise NoHeaderError(
            f"{path} is one JSON array. Write one object on each line instead, as pandas does with "
            'to_json(orient="records", lines=True).'
        )
    first = next(filter(str.strip, lines), "")
    found = f"it begins {first[:80]!r}" if first else "it is empty"
    raise NoHeaderError(
        f"{path} has no header that names an audio and a transcript column ({found}). "
        "Start it with the line: wav_filename<TAB>transcript, or write one JSON object on each line."
    )


def _delimited_rows(path: Path, lines: Iterator[str], header: _Header) -> Iterator[_Row]:
    """One cell a column, for each record below the header."""
    separator, width, path_at = header.separator, len(header.names), header.positions["path"]
    least_cells = 1 + max(header.positions[column] for column in REQUIRED)
    ahead: deque[str] = deque()  # lines that were read in search of a closing quote

    def following() -> Iterator[str]:
        yield from tuple(ahead)
        for line in lines:
            ahead.append(line)
            yield line

    row = header.line
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        start = row = row + 1
        if line == header.text:  # manifests joined with `cat`
            continue
        if '"' not in line:
            cells = line.split(separator)
        elif extra := continuation_lines(line, following, separator, least_cells):
            cells = split_cells("\n".join([line, *(ahead.popleft() for _ in range(extra))]), separator)
            row += extra
        elif len(cells := split_cells(line, separator)) < width == line.count(separator) + 1:
            cells = line.split(separator)  # stray quotes in two cells looked like one pair
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) != width or not cells[path_at].strip():
            may_be_row = len(cells) >= least_cells and cells[path_at].strip()
            if not "".join(cells).strip() or cells[0].startswith("# " if may_be_row else "#"):
                continue
            cells = _fit(cells, header, f"{path}, row {start}")
        yield start, cells


def _fit(cells: list[str], header: _Header, where: str) -> list[str]:
    """One cell a column, for a row that has too many or too few."""
    width = len(header.names)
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


def _json_rows(path: Path, lines: Iterator[str]) -> Iterator[_Row]:
    """One cell for each of HEADINGS."""
    keys_by_layout: dict[tuple[str, ...], dict[str, str]] = {}
    # Numbers stay as they were written, so the transcript 1.50 is not turned into 1.5.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    for row, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line.rstrip(", "))
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {row} is not a JSON object. Write one whole object on each line.")
        layout = tuple(record)
        if layout not in keys_by_layout:
            keys = {_heading(key): key for key in layout}
            keys_by_layout[layout] = {c: keys[name] for c, name in _headings_used(list(keys)).items()}
        keys, cells = keys_by_layout[layout], []
        for column in HEADINGS:
            value = record.get(keys.get(column))
            if value is None and column not in REQUIRED:
                value = ""
            if not isinstance(value, str) or (column == "path" and not value.strip()):
                raise InputError(
                    f"{path}, row {row} has no usable {column}. "
                    'Write rows like {"audio_filepath": "a.wav", "text": "hello", "duration": 1.5}'
                )
            cells.append(value)
        if "\\u" in line and (half := _SURROGATE.search("".join(cells))):
            raise InputError(f"{path}, row {row} holds {half[0]!a}, which is half a character. Remove it.")
        yield row, cells
