"""One language of a Common Voice release: `clips/` and its tables."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from deep_speech.core.errors import InputError
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import Manifest, from_table, locate
from deep_speech.text.files import stream_lines
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.tables import read_table

logger = logging.getLogger(__name__)

CLIPS, DURATIONS, VALIDATED = "clips", "clip_durations.tsv", "validated"
HELD_OUT = ("dev", "test")
OFFICIAL = ("train", *HELD_OUT)
# The official training set takes one recording of each sentence, often a small part of what is validated.
LARGER_TRAIN = "train_validated"
SPLITS = (*OFFICIAL, LARGER_TRAIN)


def prepare_common_voice(source: Path) -> Iterator[tuple[str, Manifest]]:
    """The official splits, then all validated clips that share no speaker or sentence with dev and test.

    A release without official splits, such as a delta, gives its validated clips as `train`.
    """
    folder = _find_language(source.resolve())
    release = _Release(folder)
    splits = {split: rows for split in OFFICIAL if (rows := release.read(split)) is not None}
    if (validated := release.read(VALIDATED)) is not None:
        held_out = [splits[split] for split in HELD_OUT if split in splits]
        splits[LARGER_TRAIN if "train" in splits else "train"] = _apart_from(validated, held_out)
    written = False
    for split, rows in splits.items():
        if len(usable := release.usable(rows, split)):
            written = True
            yield split, usable
    if not written:
        raise InputError(
            f"No row of train.tsv, dev.tsv, test.tsv or validated.tsv in {folder} has both a sentence and a "
            f"readable file in {CLIPS}/. Unpack the whole release."
        )


class _Release:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clips = set(os.listdir(folder / CLIPS))  # once, as a language can have millions
        self._seconds = _read_durations(folder / DURATIONS) if (folder / DURATIONS).exists() else {}

    def read(self, name: str) -> Manifest | None:
        """None for a table that is absent, or that has only a header, as small languages' tables do."""
        path = self._folder / f"{name}.tsv"
        if not (path.exists() and (table := read_table(path)).rows):
            return None
        names = [name if "." in name else f"{name}.mp3" for name in table.columns["path"]]  # early releases
        table.columns.update(path=names, id=[name.rpartition(".")[0] for name in names])
        return from_table(table, path, self._folder / CLIPS).assign(clip=names)

    def usable(self, rows: Manifest, split: str) -> Manifest:
        rows = _without(rows, rows["transcript"] == "", split, "with no sentence")
        rows = _without(rows, ~rows["clip"].isin(self._clips), split, f"whose file is not in {CLIPS}/")
        rows = _without(rows, rows["id"].duplicated(), split, "that repeat a clip")
        if len(unmeasured := rows[~rows["clip"].isin(self._seconds.keys())]):
            self._seconds.update(zip(unmeasured["clip"], audit(unmeasured)[0]["duration"], strict=True))
        rows = rows.assign(
            duration=pd.Series([self._seconds[clip] for clip in rows["clip"]], rows.index, float)
        )
        return _without(rows, ~(rows["duration"] > 0), split, "whose audio is empty or unreadable")


def _find_language(source: Path) -> Path:
    """An archive unpacks to cv-corpus-<version>/<language>/clips."""
    for pattern in (CLIPS, f"*/{CLIPS}", f"*/*/{CLIPS}"):
        found = sorted(clips.parent for clips in source.glob(pattern) if clips.is_dir())
        if len(found) > 1:
            names = ", ".join(str(folder.relative_to(source)) for folder in found[:10])
            raise InputError(f"{source} holds several languages or releases: {names}. Give --source one.")
        if found:
            return found[0]
    raise InputError(
        f"{source} holds no {CLIPS} folder. Name one language of an unpacked Common Voice release, such as "
        "cv-corpus-17.0-2024-03-15/cy."
    )


def _read_durations(path: Path) -> dict[str, float]:
    """Lines of a clip and its milliseconds. Any other line is passed over, and its clip measured."""
    cells = (line.partition("\t") for line in stream_lines(path))
    return {clip: int(length) / 1000 for clip, _, length in cells if length.strip().isdecimal()}


def _apart_from(rows: Manifest, held_out: list[Manifest]) -> Manifest:
    if not held_out:
        return rows
    held, normalize = pd.concat(held_out), get_normalizer("basic")
    sentences = rows["transcript"].map(normalize).isin(set(held["transcript"].map(normalize)))
    return rows[~(sentences | rows["speaker"].isin(set(held["speaker"]) - {""}))]


def _without(rows: Manifest, mask: pd.Series, split: str, reason: str) -> Manifest:
    if mask.any():
        first = locate(rows[mask].iloc[0])
        logger.warning(f"{split}: left out rows {reason}: {mask.sum():,}, such as {first}.")
    return rows[~mask]
