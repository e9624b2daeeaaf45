"""The ARPA format of back-off n-gram models. Its numbers are logarithms to base 10."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing

MARKS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = range(len(MARKS))  # they come first wherever words are numbered
NEVER = -99  # by custom, the logarithm of zero
MIN_ORDER, MAX_ORDER = 2, 6
SUFFIXES = (".arpa", ".arpa.gz")
END_MARK = "\\end\\"
MAX_LINE = 1 << 16

_GZIP_MAGIC = b"\x1f\x8b"
_DATA = "\\data\\"
_COUNT = re.compile(r"ngram\s+\d+\s*=\s*(\d{1,18})")
_MAX_LINES_ABOVE_DATA = 1000
_LEAST_ROW_BYTES, _MOST_GROWTH = 4, 100


class Head(NamedTuple):
    """What can be read in a moment, however large the file."""

    counts: list[int]  # of the n-grams of each order
    unigrams: dict[str, float]


def read_head(path: Path) -> Head:
    counts: list[int] = []
    unigrams: dict[str, float] = {}
    with below_data_mark(path) as (file, first_row):
        rows = _numbered(file, first_row)
        for _, line in rows:
            if not (count := _COUNT.fullmatch(line)):
                break
            counts.append(int(count[1]))
        if not MIN_ORDER <= len(counts) <= MAX_ORDER:
            raise InputError(
                f"{path} counts n-grams of {len(counts)} orders under {_DATA}. "
                f"Use a model of order {MIN_ORDER} to {MAX_ORDER}."
            )
        # Memory is set aside for all that is promised.
        if sum(counts) * _LEAST_ROW_BYTES > path.stat().st_size * (
            _MOST_GROWTH if is_compressed(path) else 1
        ):
            raise InputError(
                f"{path} promises {sum(counts):,} n-grams, which it is too small to hold. "
                "If it is cut short, fetch it again."
            )
        for row, line in rows:
            if line.startswith("\\"):
                break
            try:
                probability, word, *_ = _columns(line)
                unigrams[word] = float(probability)
            except ValueError:
                raise InputError(
                    f"{path}, row {row}: {line[:40]!r} is not a log probability and a word. "
                    "Make the file again."
                ) from None
    if len(unigrams) != counts[0]:
        raise InputError(
            f"{path} promises {counts[0]:,} different words under {heading(1)} but lists {len(unigrams):,}. "
            "If it is cut short, fetch it again."
        )
    return Head(counts, unigrams)


def heading(order: int) -> str:
    return f"\\{order}-grams:"


def write_arpa(path: Path, counts: Sequence[int], sections: Iterable[Iterable[str]]) -> None:
    """`sections` has the text of each order's rows, in any pieces."""
    with (
        replacing(path) as scratch,
        scratch.open("wb") as raw,
        # With no name and no time in it, the same model gives the same bytes.
        gzip.GzipFile("", "wb", 3, raw, mtime=0) if path.suffix.lower() == ".gz" else raw as file,
    ):
        file.write(f"{_DATA}\n".encode())
        file.writelines(f"ngram {order}={count}\n".encode() for order, count in enumerate(counts, start=1))
        for order, section in enumerate(sections, start=1):
            file.write(f"\n{heading(order)}\n".encode())
            file.writelines(map(str.encode, section))
        file.write(f"\n{END_MARK}\n".encode())


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC


@contextmanager
def below_data_mark(path: Path) -> Iterator[tuple[IO, int]]:
    """The open text, and the number of its next line."""
    try:
        opener = gzip.open if is_compressed(path) else open
        with opener(path, "rb") as raw:  # PowerShell's `>` writes UTF-16
            encoding = "utf-16" if raw.read(2) == codecs.BOM_UTF16_LE else "utf-8"
        with opener(path, "rt", encoding=encoding, errors="surrogateescape") as file:
            for row, line in islice(_numbered(file, 1), _MAX_LINES_ABOVE_DATA):
                if line.removeprefix("\ufeff") == _DATA:
                    yield file, row + 1
                    return
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}. Check the path, or fetch it again.") from error
    raise InputError(
        f"{path} is not an n-gram model in the ARPA format: it has no {_DATA} line. KenLM's binary "
        "files are not read. To make a model from text, run: deep-speech train_lm --text=FILE --out=lm.arpa"
    )


def _columns(line: str) -> list[str]:
    """A word may hold a no-break space, at which `split()` would cut it."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _numbered(file: IO, first_row: int) -> Iterator[tuple[int, str]]:
    """The lines with any text."""
    lines = (line.strip(" \t\n") for line in iter(lambda: file.readline(MAX_LINE), ""))
    return ((row, line) for row, line in enumerate(lines, first_row) if line)
