"""Files of transcripts by utterance id: sclite's trn, Kaldi's `text`, and tables."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from deep_speech.core.errors import InputError
from deep_speech.scoring.origins import Origin, origins_of
from deep_speech.text.files import read_text, unquoted
from deep_speech.text.headings import DIRECTION_MARKS, MANIFEST, TEXTS_BY_ID, Schema
from deep_speech.text.tables import MAX_LINES_ABOVE_HEADER, find_schema, read_table
from deep_speech.text.words import without_sentence_marks

_TABLES = (MANIFEST, TEXTS_BY_ID)
# A table of results, such as NeMo's, holds the reference as `text` and the hypothesis beside it.
_PREDICTED = ("pred_text", "hypothesis", "hyp", "prediction", "predicted", "predicted_text", "pred")
_HYPOTHESES = (*(table.with_headings(transcript=_PREDICTED) for table in _TABLES), *_TABLES)
_SAID = ("reference", "ref")  # beside a manifest's transcript, such a column may be a citation
_REFERENCES = (MANIFEST, *(table.with_headings(transcript=_SAID) for table in _TABLES), TEXTS_BY_ID)

_SIGN_OF_AN_ID = re.compile(r"[\d_]|\w[-./:]\w")
_JOINED_TO_TEXT = re.compile(r"[,;|]\w")
_UNSAFE_IN_ID = re.compile(r"[\s()]")
_TRN_COMMENT = ";;"

_Entry = tuple[int, str, str]  # line number, id, text


class Transcripts(NamedTuple):
    texts: dict[str, str]
    origins: list[Origin]  # in the same order; empty unless the file is a table
    schema: Schema | None  # by which a table was read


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
    return read_references(path).texts


def read_references(path: Path) -> Transcripts:
    return _read(path, _REFERENCES)


def read_hypotheses(path: Path) -> Transcripts:
    return _read(path, _HYPOTHESES)


def _read(path: Path, schemas: Sequence[Schema]) -> Transcripts:
    written = read_text(path).split("\n")
    head = written[: MAX_LINES_ABOVE_HEADER + 1]
    schema = None if path.suffix.lower() == ".trn" else find_schema(path, head, schemas)
    entries, origins = _table_entries(path, written, schema) if schema else (_line_entries(path, written), [])
    texts: dict[str, str] = {}
    first_lines: dict[str, int] = {}
    for line_number, written_id, text in entries:
        name = pairing_id(written_id.strip(DIRECTION_MARKS))
        if name in texts:
            raise InputError(
                f"{path}, line {line_number}: the id {written_id!r} is already on line {first_lines[name]}. "
                "Give each utterance one line and an id of its own: `words (id)` or `id words`."
            )
        texts[name], first_lines[name] = without_sentence_marks(text), line_number
    if not texts:
        raise InputError(f"{path} holds no transcripts. Write one a line, as `words (id)` or `id words`.")
    return Transcripts(texts, origins, schema)


def _line_entries(path: Path, written: list[str]) -> Iterable[_Entry]:
    lines = [(number, text) for number, line in enumerate(written, start=1) if (text := _content(line))]
    if _is_trn(path, lines):
        return _trn_entries(path, lines)
    # Before an empty transcript the tab ends the line, so it is looked for before trimming.
    tabbed = {number for number, _ in lines if "\t" in written[number - 1].lstrip()}
    has_text_after_a_tab = any("\t" in line for _, line in lines)  # unlike a spreadsheet's empty last column
    by_tabs = 2 * len(tabbed) > len(lines) and has_text_after_a_tab
    return _kaldi_entries(path, lines, tabbed if by_tabs else set())


def _content(line: str) -> str:
    """Nothing for a comment. Indented and with an id, the comment mark is text."""
    text = unquoted(line.strip().strip(DIRECTION_MARKS).strip()).strip()
    is_comment = text.startswith(_TRN_COMMENT) and not (line.startswith(" ") and text.endswith(")"))
    return "" if is_comment else text


def _is_trn(path: Path, lines: list[tuple[int, str]]) -> bool:
    if path.suffix.lower() == ".trn":
        return True
    # By majority: a Kaldi line may end in "(laughs)", and a damaged trn line should be reported.
    return path.name != "text" and 2 * sum(_ends_in_its_id(line) for _, line in lines) > len(lines)


def _ends_in_its_id(line: str) -> bool:
    """Not so `a1.wav (music)`, whose start looks more like an id than its end."""
    if not line.endswith(")"):
        return False
    start, *_ = line.split("\t" if "\t" in line else None, maxsplit=1)
    return bool(_SIGN_OF_AN_ID.search(line.rpartition("(")[2])) or not _SIGN_OF_AN_ID.search(start)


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


def _kaldi_entries(path: Path, lines: list[tuple[int, str]], tabbed: set[int]) -> list[_Entry]:
    """In the `tabbed` lines an id runs up to the tab: `transcribe` prints paths, which may hold spaces."""
    entries = []
    for number, line in lines:
        written_id, *text = line.split("\t" if number in tabbed else None, maxsplit=1)
        entries.append((number, unquoted(written_id.strip()), unquoted("".join(text).strip())))
    if path.name != "text":
        _refuse_doubtful(path, entries, by_tabs=bool(tabbed))
    return entries


def _refuse_doubtful(path: Path, entries: list[_Entry], by_tabs: bool) -> None:
    """Any text reads as `id words`. Lines without ids would lose a word; a third column would add some."""

    def refuse_if_most(doubtful: list[tuple[int, str]], problem: str) -> None:
        if 2 * len(doubtful) > len(entries):
            number, text = doubtful[0]
            raise InputError(f"{path}, line {number}: {text[:60]!r} {problem}")

    head_it = "Head the columns, with `id` and `text` among them."
    if by_tabs:
        further_tabs = [(number, text) for number, _, text in entries if "\t" in text]
        refuse_if_most(further_tabs, f"holds another tab. {head_it}")
        return
    refuse_if_most(
        [(number, name) for number, name, _ in entries if _JOINED_TO_TEXT.search(name)],
        f"seems to be an id and a word. {head_it}",
    )
    refuse_if_most(
        [(number, name) for number, name, _ in entries if not _SIGN_OF_AN_ID.search(name)],
        "may be an id or the first word of a transcript. Begin each line with an id and a tab. "
        "To pair two files line by line, number them with `nl -ba`.",
    )


def _table_entries(path: Path, written: list[str], schema: Schema) -> tuple[Iterable[_Entry], list[Origin]]:
    table = read_table(path, schema, written)
    if not table.rows:
        return [], []
    if schema.key == "id":
        origins = list(map(Origin, table.columns.get("speaker", ())))
        return zip(table.rows, table.columns["id"], table.columns["transcript"], strict=True), origins
    # Importing pandas takes longer than scoring a test set, so only manifests pay for it.
    from deep_speech.corpora.manifest import from_table

    manifest = from_table(table, path, path.parent.resolve())
    return zip(manifest["row"], manifest["id"], manifest["transcript"], strict=True), origins_of(manifest)
