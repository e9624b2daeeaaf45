"""Manifests for a user's own folder: audio beside `.txt` files, or listed in a table."""

import logging
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from deep_speech.audio.reading import AUDIO_SUFFIXES
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Batching
from deep_speech.corpora.audit import audit, describe_problems
from deep_speech.corpora.manifest import Manifest, default_id, from_table, make_manifest
from deep_speech.corpora.splits import PLAIN_NAMES, WITH_SPLITS, split_of_folders, splits_of_rows
from deep_speech.text.files import MarkupError, read_text
from deep_speech.text.tables import TABLE_SUFFIXES, NoHeaderError, Table, read_table

logger = logging.getLogger(__name__)

Record = dict[str, Any]

NOT_TRANSCRIPTS = {"readme", "license", "licence"}
MAX_LISTED = 20


def prepare_folder(source: Path) -> dict[str, Manifest]:
    """Manifests with durations, by split. Whatever is left out is logged as a warning."""
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Name the folder that holds the audio and transcripts.")
    source = source.resolve()
    files = list(_walk(source))
    audio = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    # Tables named after a split come last: they may be the output of an earlier run, and out of date.
    tables.sort(key=lambda table: table.stem.lower() in PLAIN_NAMES)
    index = _AudioIndex(audio)

    records = list(_from_text_files(texts, index))
    for table in tables:
        records += _from_table_file(table, source, index)
    records = _merge(records)
    listed = {record["path"] for record in records}
    _report("Left out, as audio without a transcript", [file for file in audio if str(file) not in listed])

    manifests = {}
    for split, rows in _by_split(records, source).items():
        manifest, problems = audit(make_manifest(rows))
        if problems:
            logger.warning("Left out of %s (%d):\n%s", split, len(problems), describe_problems(problems))
        usable = manifest[manifest["duration"].notna()]
        limit = Batching().max_utterance_seconds
        _report(
            f"Kept, but too long to train on (over {limit:g} s)",
            list(usable["path"][usable["duration"] > limit]),
        )
        if len(usable):
            manifests[split] = usable.sort_values("id", ignore_index=True)
    if not manifests:
        raise InputError(
            f"{source} holds no readable audio with a transcript ({len(audio)} audio files found). Put "
            "name.txt beside each name.wav, or add a metadata.csv with the columns file_name and text."
        )
    return manifests


def _walk(source: Path) -> Iterator[Path]:
    """Visible files in a fixed order, through linked folders but never round a loop."""
    visited = set()
    for folder, subfolders, names in os.walk(
        source, followlinks=True, onerror=lambda error: logger.warning("Left out: %s", error)
    ):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


class _AudioIndex:
    """Finds audio by its name, with or without the suffix, whatever the letter case."""

    def __init__(self, audio: list[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        for file in sorted(audio, key=lambda file: file.suffix.lower() not in (".wav", ".flac")):
            for name in (_fold(file.name), _fold(file.stem)):
                self._by_name[name].append(file)
                self._by_place[file.parent, name].append(file)

    def at(self, folder: Path, name: str) -> Path | None:
        """The file of that name in a folder; of several formats, WAV or FLAC."""
        found = self._by_place.get((folder, _fold(name)), [])
        exact = [file for file in found if name in (file.name, file.stem)]
        return next(iter(exact or found), None)

    def anywhere(self, name: str) -> Path | None:
        """The file of that name, if there is just one."""
        found = self._by_name.get(_fold(name), [])
        return found[0] if len(found) == 1 else None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _from_text_files(texts: list[Path], index: _AudioIndex) -> Iterator[Record]:
    namesakes: dict[str, int] = defaultdict(int)
    for file in texts:
        namesakes[_fold(file.stem)] += 1
    without_audio, unusable = [], []
    for file in texts:
        audio = index.at(file.parent, file.stem)
        if audio is None and namesakes[_fold(file.stem)] == 1:  # parallel folders, such as wav/ and txt/
            audio = index.anywhere(file.stem)
        if audio is None:
            if file.stem.lower() not in NOT_TRANSCRIPTS:
                without_audio.append(file)
            continue
        try:
            transcript = " ".join(read_text(file).split())
        except InputError as error:
            unusable.append(str(error))
            continue
        if transcript:
            yield {"path": str(audio), "transcript": transcript, "source": str(file), "row": 1}
        else:
            unusable.append(f"{file} is empty.")
    _report("Left out, as text files without audio of the same name", without_audio)
    _report("Left out, as unusable transcripts", unusable)


def _from_table_file(file: Path, source: Path, index: _AudioIndex) -> Iterator[Record]:
    try:
        table = read_table(file, WITH_SPLITS)
    except MarkupError as error:
        logger.warning("Left out: %s", error)
        return
    except NoHeaderError as error:
        if not (pipe_table := _read_pipe_table(file)):
            logger.warning("Left out: %s", error)
            return
        table = pipe_table
    splits = splits_of_rows(table, file, source)
    records = from_table(table, file, file.parent).to_dict("records")
    ids = table.columns.get("id", [""] * len(records))
    for record, given_id, written, split in zip(records, ids, table.columns["path"], splits, strict=True):
        path = Path(record["path"])
        if not os.path.isfile(path):
            # Tables often give bare names for audio that sits in wavs/ or clips/.
            found = index.at(path.parent, path.name)
            path = found or (index.anywhere(path.name) if written == path.name else None) or path
        yield record | {"path": str(path), "id": given_id and record["id"], "split": split}


def _read_pipe_table(file: Path) -> Table | None:
    """LJSpeech's form: no header; the name, the text, and perhaps the text with numbers spelled out."""
    lines = enumerate(read_text(file).split("\n"), start=1)
    rows = {row: [cell.strip() for cell in line.split("|")] for row, line in lines if line.strip()}
    if not rows or any(len(cells) not in (2, 3) for cells in rows.values()):
        return None
    if any(len(cells) == 3 for cells in rows.values()) and not _last_cells_are_text(rows.values()):
        return None
    paths = [cells[0] for cells in rows.values()]
    transcripts = [cells[-1] or cells[1] for cells in rows.values()]
    return Table({"path": paths, "transcript": transcripts}, list(rows))


def _last_cells_are_text(rows: Iterable[list[str]]) -> bool:
    """False for name|text|speaker, whose last column is far shorter than its second."""
    lengths = [(len(cells[1]), len(cells[-1] or cells[1])) for cells in rows]
    return sum(last for _, last in lengths) >= 0.8 * sum(second for second, _ in lengths)


def _span(record: Record) -> tuple[float, float]:
    return record.get("start", math.nan), record.get("end", math.nan)


def _merge(records: list[Record]) -> list[Record]:
    """One record for each span of audio. The first transcript stands; later ones may add columns."""
    merged: dict[str, Record] = {}
    conflicts = []
    for record in records:
        kept = merged.setdefault(default_id(record["path"], *_span(record)), record)
        if kept is record:
            continue
        if kept.get("split") and record.get("split") and kept["split"] != record["split"]:
            raise InputError(f"{kept['path']} is listed for {kept['split']} and {record['split']}. Keep one.")
        if kept["transcript"].split() != record["transcript"].split():
            conflicts.append(f"{record['source']}, row {record['row']} differs from {kept['source']}")
        kept |= {name: record.get(name) for name in ("id", "speaker", "split") if not kept.get(name)}
    _report("Left out, as a second transcript of the same audio", conflicts)
    return list(merged.values())


def _by_split(records: list[Record], source: Path) -> dict[str, list[Record]]:
    given_ids = [record["id"] for record in records if record.get("id")]
    ids_are_unique = len(set(given_ids)) == len(given_ids)  # tables often number their rows from 1
    prefix = os.path.join(source, "")
    splits = defaultdict(list)
    for record in records:
        relative = record["path"].removeprefix(prefix)
        if not (ids_are_unique and record.get("id")):
            record["id"] = default_id(relative, *_span(record))
        folders = [] if os.path.isabs(relative) else relative.split(os.sep)[:-1]
        splits[record.get("split") or split_of_folders(folders) or "train"].append(record)
    return {split: splits[split] for split in ("train", "dev", "test") if split in splits}


def _report(heading: str, items: list[Path] | list[str]) -> None:
    if items:
        more = [f"... and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
        logger.warning(
            "%s (%d):\n  %s", heading, len(items), "\n  ".join([*map(str, items[:MAX_LISTED]), *more])
        )
