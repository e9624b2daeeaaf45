"""Unpacking archives so that nothing lands outside their folder or grows without bound."""

import gzip
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from rich.filesize import decimal

from deep_speech.core.errors import InputError
from deep_speech.core.progress import progress_bar

# Audio hardly grows when unpacked, and text about threefold.
MAX_GROWTH = 20
SPARE_BYTES = 100_000_000  # so that small archives, where the ratio says little, always pass
MAX_ENTRIES = 2_000_000
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    is_file_or_folder: bool
    extract: Callable[[], object]


def unpack(archive: Path, folder: Path, only: str = "") -> None:
    """Unpacks the entries whose names start with `only` from a .tar.gz, a .zip or a single .gz file."""
    size = archive.stat().st_size
    limit = MAX_GROWTH * size + SPARE_BYTES
    kinds = {".tar.gz": _tar_entries, ".zip": _zip_entries, ".gz": _gzip_pieces}
    list_entries = next(entries for suffix, entries in kinds.items() if archive.name.endswith(suffix))
    folder.mkdir(parents=True, exist_ok=True)
    unpacked = 0
    try:
        with (
            archive.open("rb") as file,
            closing(list_entries(file, folder)) as entries,
            progress_bar(f"Unpacking {archive.name}", size, in_bytes=True) as show,
        ):
            for count, entry in enumerate(entries, start=1):
                _check_entry(entry, archive)
                unpacked += entry.size
                if unpacked > limit or count > MAX_ENTRIES:
                    raise _refusal(archive, f"unpacks to more than {decimal(limit)} or {MAX_ENTRIES:,} files")
                if entry.name.removeprefix("./").startswith(only):
                    entry.extract()
                show(file.tell())
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _refusal(archive, f"is not a sound archive ({error})") from error


def _check_entry(entry: _Entry, archive: Path) -> None:
    path = PureWindowsPath(entry.name)  # knows both kinds of slash, and drive letters
    if path.anchor or ".." in path.parts:
        raise _refusal(archive, f"holds {entry.name!r}, a path outside its folder")
    if not entry.is_file_or_folder:
        raise _refusal(archive, f"holds {entry.name!r}, which is a link or a device")


def _refusal(archive: Path, fault: str) -> InputError:
    return InputError(f"{archive.name} {fault}, so it is refused. Fetch it from another --mirror=URL.")


def _tar_entries(file: BinaryIO, folder: Path) -> Generator[_Entry]:
    with tarfile.open(fileobj=file, mode="r:gz") as tar:
        for member in tar:
            extract = partial(tar.extract, member, folder, set_attrs=False)
            yield _Entry(member.name, member.size, member.isfile() or member.isdir(), extract)


def _zip_entries(file: BinaryIO, folder: Path) -> Generator[_Entry]:
    with zipfile.ZipFile(file) as zipped:
        for member in zipped.infolist():  # zipfile never writes more than a member's stated size
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            yield _Entry(
                member.filename, member.file_size, not is_link, partial(zipped.extract, member, folder)
            )


def _gzip_pieces(file: BinaryIO, folder: Path) -> Generator[_Entry]:
    """A .gz file does not state its size reliably, so each piece counts as an entry."""
    name = Path(file.name).stem
    with gzip.open(file) as packed, (folder / name).open("wb") as unpacked:
        while piece := packed.read(CHUNK_BYTES):
            yield _Entry(name, len(piece), True, partial(unpacked.write, piece))
