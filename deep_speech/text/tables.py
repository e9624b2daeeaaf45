"""Tables of utterances as people and programs save them: delimited text, or JSON lines."""

import json
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.text.cells import SEPARATORS, continuation_lines, split_cells
from deep_speech.text.files import read_text, stream_lines
from deep_speech.text.headings import HEADINGS, MANIFEST, TIMES, Schema, heading

TABLE_SUFFIXES = (".tsv", ".csv", ".jsonl")
MAX_LINES_ABOVE_HEADER = 50
ROWS_IN_PART = 1 << 14

_JSON_ARRAY = re.compile(r'\s*\[\s*\{\s*"')
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
# Numbers stay as they were written, so the transcript 1.50 is not turned into 1.5.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_SURROGATE = re.compile("[\ud800-\udfff]")
# By a schema's key, from the least demanding: what a table needs, and a header that has it.
_NEEDS = {
    None: ("a transcript column", "text"),
    "id": ("an id or audio column and a transcript column", "id<TAB>text"),
    "path": ("an audio and a transcript column", "wav_filename<TAB>transcript"),
}

_Row = tuple[int, Sequence[str]]  # the line on which it starts, and its cells


class NoHeaderError(InputError):
    """The file is text, but not a table of utterances."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # by the keys of a schema's headings; only those that the file has
    rows: list[int]  # the line on which each row starts


@dataclass(frozen=True)
class _Header:
    line: int
    text: str
    separator: str
    names: list[str]
    positions: dict[str, int]
    schema: Schema


def read_table(path: Path, schema: Schema = MANIFEST, lines: Iterable[str] | None = None) -> Table:
    """`lines` are the file's, if it has been read already."""
    (table,) = _parts(path, _lines(path) if lines is None else iter(lines), schema, None, None)
    return table


def read_parts(path: Path, most_rows: int | None = None, schema: Schema = MANIFEST) -> Iterator[Table]:
    """A table of any size, in one part or more. A part of JSON lines has `end` only if a row gives one."""
    return _parts(path, _lines(path), schema, most_rows, ROWS_IN_PART)


def find_schema(path: Path, head: list[str], schemas: Sequence[Schema]) -> Schema | None:
    """The first that fits a file which begins with these lines, or None for running text."""
    opening = "".join(head)
    is_named = path.suffix.lower() in (*TABLE_SUFFIXES, ".json")
    if _JSON_OBJECT.match(opening):
        keys = list(map(heading, _json_object(path, *next(_filled(head)))))
        fitting = (schema for schema in schemas if schema.fits(keys))
    else:
        fitting = (schema for schema in schemas if _has_header(path, head, schema, is_named))
    found = next(fitting, None)
    if not found and (is_named or _JSON_OBJECT.match(opening) or _JSON_ARRAY.match(opening)):
        raise _no_header(path, head, schemas)
    return found


def _has_header(path: Path, head: list[str], schema: Schema, is_named: bool) -> bool:
    """Prose may hold the same words. The fewer a schema needs, the more else must say that it is a table."""
    if not schema.key:
        first = _first_filled(head)
        return (is_named or "\t" in first.strip()) and bool(_find_header(path, [first], schema))
    if not (header := _find_header(path, head, schema)):
        return False
    if schema.key == "id":
        return is_named or header.separator == "\t" or len(header.names) == len(header.positions)
    return is_named or not _is_sentence(header)


def _filled(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each after its number."""
    return ((row, line) for row, line in enumerate(lines, start=1) if line.strip())


def _first_filled(lines: Iterable[str]) -> str:
    return next(filter(str.strip, lines), "")


def _lines(path: Path) -> Iterator[str]:
    return iter(read_text(path).split("\n")) if path.is_fifo() else stream_lines(path)


def _parts(
    path: Path, lines: Iterator[str], schema: Schema, most_rows: int | None, rows_in_part: int | None
) -> Iterator[Table]:
    head = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    is_json = _first_filled(head).lstrip().startswith("{")
    if is_json:
        positions, width = {column: at for at, column in enumerate(schema.headings)}, len(schema.headings)
        rows = _json_rows(path, chain(head, lines), schema)
    elif header := _find_header(path, head, schema):
        positions, width = header.positions, len(header.names)
        rows = _delimited_rows(path, chain(head[header.line :], lines), header)
    else:
        raise _no_header(path, head, [schema])
    rows = islice(rows, most_rows)
    while True:
        numbers: list[int] = []
        flat: list[str] = []
        for number, cells in islice(rows, rows_in_part):
            numbers.append(number)
            flat += cells
        columns = {column: list(map(str.strip, flat[at::width])) for column, at in positions.items()}
        if is_json and not any(columns.get("end", ())):
            columns.pop("end", None)
        yield Table(columns, numbers)
        if len(numbers) != rows_in_part:
            return


def _is_sentence(header: _Header) -> bool:
    """Such as "it takes images, audio, text, and video"."""
    cells = split_cells(header.text, header.separator)
    others = (cell for at, cell in enumerate(cells) if at not in header.positions.values())
    is_listing = header.separator in ",;" and f"{header.separator} " in header.text
    return is_listing and any(len(cell.split()) > 1 for cell in others)


def _find_header(path: Path, lines: list[str], schema: Schema) -> _Header | None:
    for index, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in SEPARATORS:
            names = [heading(cell) for cell in split_cells(line, separator)]
            if not schema.fits(names):
                continue
            used = schema.used(names)
            where = f"{path}, row {index + 1}"
            for name in used.values():
                if names.count(name) > 1:
                    raise InputError(f"{where}: two columns are named {name!r}. Rename or remove one.")
            if "stop" in names and "end" in schema.headings.keys() - used:
                raise InputError(
                    f"{where}: a 'stop' column may count samples or seconds. "
                    "Give the span in seconds, in columns named 'start' and 'end'."
                )
            while not names[-1]:
                names.pop()
            positions = {column: names.index(name) for column, name in used.items()}
            return _Header(index + 1, line, separator, names, positions, schema)
    return None


def _no_header(path: Path, lines: list[str], schemas: Sequence[Schema]) -> NoHeaderError:
    if _JSON_ARRAY.match("".join(lines)):
        return NoHeaderError(
            f"{path} is one JSON array. Write one object on each line instead, as pandas does with "
            'to_json(orient="records", lines=True).'
        )
    first = _first_filled(lines)
    found = f"it begins {first[:80]!r}" if first else "it is empty"
    columns, example = next(_NEEDS[key] for key in _NEEDS if any(schema.key == key for schema in schemas))
    return NoHeaderError(
        f"{path} has no header that names {columns} ({found}). "
        f"Start it with the line: {example}, or write one JSON object with those keys on each line."
    )


def _delimited_rows(path: Path, lines: Iterator[str], header: _Header) -> Iterator[_Row]:
    """One cell a column, for each record below the header."""
    separator, width = header.separator, len(header.names)
    key_at = header.positions[header.schema.required[0]]
    least_cells = _least_cells(header)
    # Without a key, any line could be a row, so a pair of quotes always holds.
    cells_of_a_row = least_cells if header.schema.key else sys.maxsize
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
        elif extra := continuation_lines(line, following, separator, cells_of_a_row):
            cells = split_cells("\n".join([line, *(ahead.popleft() for _ in range(extra))]), separator)
            row += extra
        elif len(cells := split_cells(line, separator)) < width == line.count(separator) + 1:
            cells = line.split(separator)  # stray quotes in two cells looked like one pair
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) != width or not cells[key_at].strip():
            may_be_row = len(cells) >= least_cells and cells[key_at].strip()
            if not "".join(cells).strip() or cells[0].startswith("# " if may_be_row else "#"):
                continue
            cells = _fit(cells, header, f"{path}, row {start}")
        yield start, cells


def _least_cells(header: _Header) -> int:
    return 1 + max(header.positions[column] for column in header.schema.required)


def _fit(cells: list[str], header: _Header, where: str) -> list[str]:
    """One cell a column, for a row that has too many or too few."""
    width, key = len(header.names), header.schema.key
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
    # Editors trim the tab before an empty hypothesis. A manifest's transcript must not go missing so.
    is_id_alone = key == "id" and (header.separator, width) == ("\t", 2) and " " not in cells[0].strip()
    if len(cells) < _least_cells(header) and not is_id_alone:
        raise InputError(f"{counts}. Keep each row on one line, with {header.separator!r} between its cells.")
    cells += [""] * (width - len(cells))
    if key and not cells[header.positions[key]].strip():
        name = "audio path" if key == "path" else key
        raise InputError(f"{where}: the {name} is empty. Fill it in or remove the row.")
    return cells


def _json_object(path: Path, row: int, line: str) -> dict:
    with suppress(ValueError, RecursionError):
        if isinstance(record := _JSON.decode(line.rstrip(", ")), dict):
            return record
    raise InputError(f"{path}, row {row} is not a JSON object. Write one whole object on each line.")


def _json_rows(path: Path, lines: Iterator[str], schema: Schema) -> Iterator[_Row]:
    """One cell for each column of the schema."""
    keys_by_layout: dict[tuple[str, ...], dict[str, str]] = {}
    required = schema.required
    for row, line in _filled(lines):
        record = _json_object(path, row, line)
        layout = tuple(record)
        if layout not in keys_by_layout:
            keys = {heading(key): key for key in layout}
            keys_by_layout[layout] = {column: keys[name] for column, name in schema.used(keys).items()}
        keys, cells = keys_by_layout[layout], []
        for column, headings in schema.headings.items():
            value = record.get(keys.get(column))
            is_aside = column not in HEADINGS and not isinstance(value, str)  # such as a list of subsets
            if is_aside or (value is None and column not in required):
                value = ""
            if not isinstance(value, str) or (column == schema.key and not value.strip()):
                raise InputError(
                    f"{path}, row {row} has no usable {column}. "
                    f"Give it one as text or a number, under a key such as {keys.get(column, headings[0])!r}."
                )
            cells.append(value)
        if "\\u" in line and (half := _SURROGATE.search("".join(cells))):
            raise InputError(f"{path}, row {row} holds {half[0]!a}, which is half a character. Remove it.")
        yield row, cells
