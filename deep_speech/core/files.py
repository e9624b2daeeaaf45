"""Paths as users give them, and writing files so that a crash or a full disk never leaves half of one."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

Location = str | os.PathLike


def user_path(location: Location) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a name like `~notes.tsv`, which names no user."""
    return Path(os.path.expanduser(location))


def one_or_several(locations: Location | Sequence[Location]) -> Sequence[Location]:
    return [locations] if isinstance(locations, str | os.PathLike) else locations


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deep-speech"


def nearest_existing(path: Path) -> Path:
    """The path itself, or else the closest one above it."""
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def file_sha256(path: Location) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that takes `path`'s place only once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
