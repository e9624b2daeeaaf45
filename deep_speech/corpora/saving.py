"""Writing into a corpus folder: one process at a time, and never over a user's own file."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from deep_speech.core.errors import InputError
from deep_speech.core.files import file_sha256, replacing, write_text
from deep_speech.corpora.manifest import Manifest, manifest_lines

logger = logging.getLogger(__name__)

LOCK_NAME = ".deep-speech.lock"
LEDGER_NAME = ".deep-speech.written"  # the fingerprint of every manifest that was written here


@dataclass
class Saved:
    path: Path
    utterances: int = 0
    seconds: float = 0.0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other process writes to the folder. A process that dies lets go."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder to write into.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK_NAME)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        logger.info("Waiting for another run that is writing to %s.", folder)
        held = lock.acquire()
    with held:
        yield


def manifest_path(folder: Path, split: str) -> Path:
    return folder / f"{split}.tsv"


def save_manifests(manifests: Mapping[str, Manifest], folder: Path) -> list[Path]:
    """Writes `<split>.tsv` for each split. If one would replace someone else's file, none is written."""
    return [saved.path for saved in save_parts(manifests.items(), folder)]


def save_parts(parts: Iterable[tuple[str, Manifest]], folder: Path) -> list[Saved]:
    """`save_manifests` for splits too large to hold. A split's parts must fill the same columns."""
    totals: dict[Path, Saved] = {}
    drafts: dict[Path, Path] = {}
    with locked(folder), ExitStack() as on_success:
        for split, part in parts:
            path = manifest_path(folder, split)
            lines = manifest_lines(part, folder)
            header = next(lines)
            if path not in drafts:
                drafts[path], totals[path] = on_success.enter_context(replacing(path)), Saved(path)
                drafts[path].write_text(header, encoding="utf-8", newline="\n")
            with drafts[path].open("a", encoding="utf-8", newline="\n") as file:
                file.writelines(lines)
            totals[path].utterances += len(part)
            totals[path].seconds += part["duration"].sum()
        fingerprints = _read_ledger(folder)
        for path, draft in drafts.items():
            fingerprint = file_sha256(draft)
            if path.exists() and file_sha256(path) != fingerprint:
                check_replaceable(path)
                logger.info("%s was written by an earlier run and is replaced.", path)
            fingerprints.add(fingerprint)
        # Before the drafts take their places, so that a kill in between leaves no file disowned.
        write_text(folder / LEDGER_NAME, "".join(f"{line}\n" for line in sorted(fingerprints)))
    return list(totals.values())


def check_replaceable(path: Path) -> None:
    if path.exists() and file_sha256(path) not in _read_ledger(path.parent):
        raise InputError(
            f"{path} exists, and deep-speech did not write it or it was edited since, so it is left "
            "as it is. Move it away, or write to another folder."
        )


def _read_ledger(folder: Path) -> set[str]:
    ledger = folder / LEDGER_NAME
    return set(ledger.read_text(encoding="utf-8").split()) if ledger.exists() else set()
