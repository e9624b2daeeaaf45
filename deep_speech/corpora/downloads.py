"""Getting OpenSLR resources into a data folder.

A resource is fetched and unpacked in a work folder, and only then renamed into its place. So whatever is in
its place is whole, and a run that is killed loses nothing but unpacking time.
"""

import logging
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import requests
from rich.filesize import decimal

from deep_speech.core.errors import InputError
from deep_speech.core.files import cache_folder
from deep_speech.corpora import transfers
from deep_speech.corpora.archives import unpack
from deep_speech.corpora.saving import locked
from deep_speech.text.files import read_text

logger = logging.getLogger(__name__)

OPENSLR = "https://www.openslr.org"
WORK_FOLDER = "unfinished-downloads"

_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{32})\s+\*?(.+)")


@dataclass(frozen=True)
class Resource:
    number: int  # OpenSLR's
    archive: str
    md5: str
    content: str  # the file or folder wanted from the archive, which gets the same path in the data folder
    growth: float = 1.1  # unpacked bytes per archive byte, rounded up


@dataclass(frozen=True)
class _Job:
    resource: Resource
    url: str
    md5: str
    size: int | None
    archive: Path

    @property
    def bytes_to_fetch(self) -> int:
        return max(0, (self.size or 0) - transfers.bytes_held(self.archive))


LIBRISPEECH_LM = Resource(
    11, "librispeech-lm-norm.txt.gz", "c83c64c726a1aedfe65f80aa311de402", "librispeech-lm-norm.txt", growth=3
)
NOISE = Resource(28, "rirs_noises.zip", "e6f48e257286e05de56413b4779d8ffb", "RIRS_NOISES/pointsource_noises")


def default_data_dir() -> Path:
    return cache_folder()


def download_resources(
    data_dir: Path, resources: Sequence[Resource], mirror: str | None = None, checksums: Path | None = None
) -> list[Path]:
    """Fetches what is not in `data_dir` yet, and returns where each resource's content lies."""
    server = _server(mirror)
    sums = read_checksums(checksums) if checksums else {}
    places = [data_dir / resource.content for resource in resources]
    work = data_dir / WORK_FOLDER
    if all(place.exists() and not work.exists() for place in places):
        return places  # without the lock, so that a finished folder may be read-only
    with locked(data_dir):
        shutil.rmtree(work / "unpacking", ignore_errors=True)
        jobs = []
        for resource, place in zip(resources, places, strict=True):
            archive = work / resource.archive
            if place.exists():
                archive.unlink(missing_ok=True)  # a run may have been killed just before removing it
                continue
            url = f"{server}/resources/{resource.number}/{resource.archive}"
            md5 = sums.get(resource.archive, resource.md5)
            jobs.append(_Job(resource, url, md5, transfers.remote_size(url), archive))
        if jobs:
            _announce(jobs, data_dir, server)
            _check_free_space(jobs, data_dir)
        for job in jobs:
            work.mkdir(exist_ok=True)
            logger.info("Getting %s.", job.resource.archive)
            transfers.fetch(job.url, job.archive, job.md5, job.size)
            _unpack_into_place(job, work / "unpacking", data_dir)
            job.archive.unlink()
        with suppress(OSError):  # it stays while it holds part of some other resource
            work.rmdir()
    return places


def read_checksums(path: Path) -> dict[str, str]:
    """File names, without their folders, and their sums from a file as `md5sum` writes it."""
    sums: dict[str, str] = {}
    for row, line in enumerate(map(str.strip, read_text(path).split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        match = _CHECKSUM_LINE.fullmatch(line)
        if not match:
            raise InputError(
                f"{path}, row {row}: expected an MD5 sum of 32 hexadecimal digits, then a file name. "
                "Make the file with: md5sum *.tar.gz"
            )
        name, md5 = PureWindowsPath(match[2]).name, match[1].lower()
        if sums.setdefault(name, md5) != md5:
            raise InputError(f"{path}, row {row}: {name} already has another sum. Keep one of the two.")
    if not sums:
        raise InputError(f"{path} holds no checksums. Make it with: md5sum *.tar.gz")
    return sums


def _server(mirror: str | None) -> str:
    server = (OPENSLR if mirror is None else mirror).strip().rstrip("/").removesuffix("/resources")
    with suppress(requests.RequestException):
        if requests.Request("GET", server).prepare().url.startswith(("http://", "https://")):
            return server
    raise InputError(f"--mirror={mirror} is not a web address. Write it as https://HOST or http://HOST:PORT")


def _announce(jobs: Sequence[_Job], data_dir: Path, server: str) -> None:
    total = decimal(sum(job.bytes_to_fetch for job in jobs))
    unknown = " and files of unknown size" if any(job.size is None for job in jobs) else ""
    logger.info("Will download %s%s from %s to %s:", total, unknown, server, data_dir)
    for job in jobs:
        size = "size unknown" if job.size is None else decimal(job.size)
        held = transfers.bytes_held(job.archive)
        logger.info(
            "  %s, %s%s", job.resource.archive, size, f", {decimal(held)} already here" if held else ""
        )


def _check_free_space(jobs: Sequence[_Job], data_dir: Path) -> None:
    # The most is needed at the end of some unpacking, just before that archive is removed.
    used = needed = 0
    for job in jobs:
        size = job.size or 0
        used += job.bytes_to_fetch + round(job.resource.growth * size)
        needed = max(needed, used)
        used -= size
    free = shutil.disk_usage(data_dir).free
    if needed > free:
        raise InputError(
            f"Downloading and unpacking needs {decimal(needed)}, but {data_dir} has {decimal(free)} free. "
            "Make room, or name a folder on a larger disk with --data_dir."
        )


def _unpack_into_place(job: _Job, scratch: Path, data_dir: Path) -> None:
    content = job.resource.content
    try:
        unpack(job.archive, scratch, only=content)
        if not (scratch / content).exists():
            raise InputError(f"{job.url} does not hold {content}. Fetch it from another --mirror=URL.")
        (data_dir / content).parent.mkdir(parents=True, exist_ok=True)
        (scratch / content).rename(data_dir / content)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
