"""Paths as users give them, and writing files so that a crash or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def user_path(location: str | os.PathLike) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a name like `~notes.tsv`, which names no user."""
    return Path(os.path.expanduser(location))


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
