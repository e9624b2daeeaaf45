"""Files of transcripts by utterance id: sclite's trn, Kaldi's `text`, and manifests."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from deep_speech.core.errors import InputError
from deep_speech.scoring.origins import Origin, origins_of
from deep_speech.text.files import read_text, unquoted
from deep_speech.text.tables import HEADINGS, MAX_LINES_ABOVE_HEADER, NoHeaderError, is_table
from deep_speech.text.words import without_sentence_marks

_MANIFEST_SUFFIXES = {".tsv", ".csv", ".json", ".jsonl"}
_TWO_COLUMNS = re.compile(
    rf'"?(?:{"|".join(HEADINGS["id"])})"? *([\t,;]) *"?(?:{"|".join(HEADINGS["transcript"])})"?',
    re.IGNORECASE,
)
# Editors of Arabic and Hebrew put these unseen marks round a Latin id.
_DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_UNSAFE_IN_ID = re.compile(r"[\s()]")
_TRN_COMMENT = ";;"

_Entry = tuple[int, str, str]  # line number, id, text


class Transcripts(NamedTuple):
    texts: dict[str, str]
    origins: list[Origin]  # in the same order; empty unless the file is a manifest


def trn_id(utterance_id: str) -> str:
    """Percent-encodes what would end an id in a trn file. Ids made from file names often need it."""
    return _UNSAFE_IN_ID.sub(lambda unsafe: quote(unsafe[0]), utterance_id)


def pairing_id(written: str) -> str:
    """The form in which ids from any two formats pair up. macOS decomposes accents in file names."""
    return trn_id(unicodedata.normalize("NFC", written))


def format_trn(ids: Iterable[str], texts: Iterable[str]) -> str:
    lines = (f"{text} ({trn_id(name)})\n".lstrip() for name, text in zip(ids, texts, strict=True))
    return "".join(" " * line.startswith(_TRN_COMMENT) + line for line in lines)


def read_transcripts(path: Path) -> dict[str, str]:
    """Texts by id, in the file's order."""
    return read_with_origins(path).texts


def read_with_origins(path: Path) -> Transcripts:
    entries, origins = _entries(path)
    texts: dict[str, str] = {}
    first_lines: dict[str, int] = {}
    for line_number, written_id, text in entries:
        name = pairing_id(written_id.strip(_DIRECTION_MARKS))
        if name in texts:
            raise InputError(
                f"{path}, line {line_number}: the id {written_id!r} is already on line {first_lines[name]}. "
                "Give each utterance one line and an id of its own: `words (id)` or `id words`."
            )
        texts[name], first_lines[name] = without_sentence_marks(text), line_number
    if not texts:
        raise InputError(f"{path} holds no transcripts. Write one a line, as `words (id)` or `id words`.")
    return Transcripts(texts, origins)


def _entries(path: Path) -> tuple[Iterable[_Entry], list[Origin]]:
    suffix, refusal = path.suffix.lower(), None
    if suffix in _MANIFEST_SUFFIXES:
        try:
            return _manifest_entries(path)
        except NoHeaderError as error:
            refusal = error
    written = read_text(path).split("\n")
    lines = [(number, text) for number, line in enumerate(written, start=1) if (text := _content(line))]
    if lines and (header := _TWO_COLUMNS.fullmatch(lines[0][1])):
        return _two_column_entries(path, lines[1:], separator=header[1]), []
    if refusal:
        raise InputError(
            f"{refusal}\nIf it has only ids and words, save it as .txt, or head its columns `id` and `text`."
        )
    if suffix != ".trn" and is_table(path, written[: MAX_LINES_ABOVE_HEADER + 1]):  # a spreadsheet's .txt
        return _manifest_entries(path)
    return (_trn_entries(path, lines) if _is_trn(path, lines) else _kaldi_entries(lines)), []


def _content(line: str) -> str:
    """Nothing for a comment. Indented and with an id, the comment mark is text."""
    text = unquoted(line.strip().strip(_DIRECTION_MARKS).strip()).strip()
    is_comment = text.startswith(_TRN_COMMENT) and not (line.startswith(" ") and text.endswith(")"))
    return "" if is_comment else text


def _two_column_entries(path: Path, lines: list[tuple[int, str]], separator: str) -> Iterator[_Entry]:
    for number, line in lines:
        written_id, found, text = (unquoted(part.strip(" ")) for part in line.partition(separator))
        if not (written_id or text):
            continue
        # White space at a line's end is gone by now, and with it the tab before an empty transcript.
        if not written_id or not (found or (separator == "\t" and " " not in line)):
            raise InputError(
                f"{path}, line {number}: {line[:60]!r} is not an id, {separator!r} and a transcript. "
                "Keep each utterance on one line."
            )
        yield number, written_id, text


def _is_trn(path: Path, lines: list[tuple[int, str]]) -> bool:
    if path.suffix.lower() == ".trn":
        return True
    # By majority: a Kaldi line may end in "(laughs)", and a damaged trn line should be reported.
    return path.name != "text" and 2 * sum(line.endswith(")") for _, line in lines) > len(lines)


def _trn_entries(path: Path, lines: list[tuple[int, str]]) -> Iterator[_Entry]:
    for number, line in lines:
        text, opening, rest = line.rpartition("(")
        written_id = rest[:-1].strip()
        if not (opening and rest.endswith(")") and written_id):
            raise InputError(
                f"{path}, line {number}: {line[-60:]!r} does not end with an id in parentheses. "
                f"Write it as `words (id)`, or begin it with `{_TRN_COMMENT}` if it is a comment."
            )
        yield number, written_id, text.rstrip()


def _kaldi_entries(lines: list[tuple[int, str]]) -> Iterator[_Entry]:
    for number, line in lines:
        written_id, *text = line.split(maxsplit=1)
        yield number, written_id, "".join(text)


def _manifest_entries(path: Path) -> tuple[Iterable[_Entry], list[Origin]]:
    # Importing pandas takes longer than scoring a test set, so only manifests pay for it.
    from deep_speech.corpora.manifest import read_manifests

    manifest = read_manifests([path])
    return zip(manifest["row"], manifest["id"], manifest["transcript"], strict=True), origins_of(manifest)
