"""Reading the text files that people bring."""

import codecs
import re
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import charset_normalizer

from deep_speech.core.errors import InputError

MAX_TEXT_BYTES = 4 << 30
MAX_LINE_CHARACTERS = 1 << 24
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

# Nearly any bytes decode as cp1252. Cyrillic, Greek or Chinese then gives runs that no Western word has,
# unless it draws out one sound ("ääääääh"), and UTF-8 with one damaged byte gives "Ã¼" for "ü".
_MOJIBAKE = re.compile(r"(?:([\xa1-\xff])(?!\1\1)){6}|Ã[\xa1-\xaa\xac-\xba\xbc]|â€")
_CLOCK = r"(?:\d+:){1,2}\d+[.,]\d+"
# Their codes would pass for words.
_MARKUP = {
    "rich text (RTF)": re.compile(r"\A\s*\{\\rtf"),
    "a web page": re.compile(r"\A\s*<(?:!doctype html|html)", re.IGNORECASE),
    "subtitles, with time codes": re.compile(rf"^[ \[]*{_CLOCK} *--> *\d|^{_CLOCK},{_CLOCK}$", re.MULTILINE),
}
_MARKUP_WITHIN_CHARACTERS = 1000
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


class MarkupError(InputError):
    """The file is text, but not plain text."""


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or cp1252 file, without a byte-order mark and with Unix newlines."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 30} GiB for text. Split it.")
        content = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from error
    # Alphabets and paths look like noise to the library's prose statistics, so it gets next to no
    # sample of them and decides by what decodes. A line like "# encoding: cp1252" may be out of date.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise _not_text(path)
    if match.encoding == "cp1252":
        _refuse_mojibake(path, str(match))
    text = str(match).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    _refuse_markup(path, text[:_MARKUP_WITHIN_CHARACTERS])
    return text


def stream_lines(path: Path) -> Generator[str]:
    """The lines of `read_text`, for a file of any size."""
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, and the text is read twice. Save it to a file.")
    try:
        with path.open(encoding=find_encoding(path)) as file:
            _refuse_markup(path, file.read(_MARKUP_WITHIN_CHARACTERS).replace("\ufeff", ""))
            file.seek(0)
            for row, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path}, row {row} reaches the limit of {MAX_LINE_CHARACTERS:,} characters. "
                        "Put one sentence or row on each line."
                    )
                yield line.removesuffix("\n").replace("\ufeff", "")
    except OSError as error:
        raise _unreadable(path, error) from error


def unquoted(cell: str) -> str:
    """Without the quotes that a spreadsheet puts round a cell which holds a comma or a quote."""
    quoted = cell.startswith('"') and _QUOTED_CELL.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def find_encoding(path: Path) -> str:
    """The first that decodes the whole file. charset-normalizer would need all of it in memory."""
    for encoding in ENCODINGS:
        with path.open("rb") as file, suppress(UnicodeError):
            for block in codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), encoding):
                if "\0" in block:
                    break
                if encoding == "cp1252":
                    _refuse_mojibake(path, block)
            else:
                return encoding
    raise _not_text(path)


def _refuse_mojibake(path: Path, text: str) -> None:
    if found := _MOJIBAKE.search(text):
        raise InputError(
            f"{path} is not sound UTF-8, and as cp1252 it would hold {found[0]!r}. It is damaged, or in "
            'another code page. Save it as UTF-8, which Excel calls "CSV UTF-8".'
        )


def _refuse_markup(path: Path, opening: str) -> None:
    for kind, sign in _MARKUP.items():
        if sign.search(opening):
            raise MarkupError(f"{path} is {kind}. Save its words alone, as plain text.")


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be read: {error.strerror}. Check the path.")


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in UTF-8, UTF-16 or cp1252. Save it as plain UTF-8 text.")
