"""Files of transcripts by utterance id: sclite's trn, Kaldi's `text`, and manifests."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from deep_speech.core.errors import InputError
from deep_speech.scoring.origins import Origin, origins_of
from deep_speech.text.files import read_text

_MANIFEST_SUFFIXES = {".tsv", ".csv", ".json", ".jsonl"}
_MANIFEST_HEADER = re.compile(r"\bwav_filename\b", re.IGNORECASE)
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
    return "".join(f"{text} ({trn_id(name)})\n".lstrip() for name, text in zip(ids, texts, strict=True))


def read_transcripts(path: Path) -> dict[str, str]:
    """Texts by id, in the file's order."""
    return read_with_origins(path).texts


def read_with_origins(path: Path) -> Transcripts:
    entries, origins = _entries(path)
    texts: dict[str, str] = {}
    first_lines: dict[str, int] = {}
    for line_number, written_id, text in entries:
        name = pairing_id(written_id)
        if name in texts:
            raise InputError(
                f"{path}, line {line_number}: the id {written_id!r} is already on line {first_lines[name]}. "
                "Give each utterance one line and an id of its own: `words (id)` or `id words`."
            )
        texts[name], first_lines[name] = text, line_number
    if not texts:
        raise InputError(f"{path} holds no transcripts. Write one a line, as `words (id)` or `id words`.")
    return Transcripts(texts, origins)


def _entries(path: Path) -> tuple[Iterable[_Entry], list[Origin]]:
    if path.suffix.lower() in _MANIFEST_SUFFIXES:
        return _manifest_entries(path)
    content = read_text(path)
    if _MANIFEST_HEADER.search(content, 0, 1000):  # spreadsheets export tables as .txt
        return _manifest_entries(path)
    numbered = enumerate(map(str.strip, content.split("\n")), start=1)
    lines = [(number, line) for number, line in numbered if line and not line.startswith(_TRN_COMMENT)]
    return (_trn_entries(path, lines) if _is_trn(path, lines) else _kaldi_entries(lines)), []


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
    from deep_speech.text.tables import NoHeaderError

    try:
        manifest = read_manifests([path])
    except NoHeaderError as error:
        raise InputError(
            f"{error}\nIf it is not a manifest but lines of `id words`, save it as .txt, with no header."
        ) from error
    return zip(manifest["row"], manifest["id"], manifest["transcript"], strict=True), origins_of(manifest)
