"""Fetching one large file over a connection that may break."""

import hashlib
import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
import urllib3

from deep_speech.core.errors import InputError
from deep_speech.core.progress import progress_bar

logger = logging.getLogger(__name__)


RETRY_WAITS = (1, 2, 4, 8, 16)  # seconds; the series starts again whenever a try gains ground
TIMEOUTS = (15, 60)  # seconds to connect, and of silence once connected
CHUNK_BYTES = 1 << 20
UNCHANGED_BYTES = {"Accept-Encoding": "identity"}  # offsets and sums refer to the file as it is stored


def remote_size(url: str) -> int | None:
    """The file's size in bytes, or None where the server does not tell."""

    def ask() -> int | None:
        response = requests.head(url, headers=UNCHANGED_BYTES, timeout=TIMEOUTS, allow_redirects=True)
        if response.status_code in (HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED, 501):
            return None  # some servers answer nothing but GET
        _check_status(response, url)
        length = response.headers.get("Content-Length", "")
        return (int(length) or None) if length.isdecimal() else None

    return _with_retries(ask, url, gained=lambda: 0)


def fetch(url: str, path: Path, md5: str, size: int | None) -> None:
    """Completes `path`, which may hold the start of the file, and checks its sum."""
    # Bytes left by an earlier run may be the damaged ones, so they do not use up one of the two tries.
    for _ in range(3 if path.exists() else 2):
        _with_retries(lambda: _transfer_rest(url, path, size), url, lambda: bytes_held(path))
        found = _md5(path, _file_name(url))
        if found == md5:
            return
        path.unlink()
        logger.warning("%s arrived with the wrong checksum and was discarded.", _file_name(url))
    raise InputError(
        f"{url} keeps arriving with the MD5 checksum {found}, but {md5} is expected. Try another "
        "--mirror=URL or, if this file is meant to differ, give its sum with --checksums=FILE."
    )


def bytes_held(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer_rest(url: str, path: Path, size: int | None) -> None:
    held = bytes_held(path)
    if size is not None and held >= size:
        return
    headers = UNCHANGED_BYTES | ({"Range": f"bytes={held}-"} if held else {})
    with requests.get(url, headers=headers, timeout=TIMEOUTS, stream=True) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to send
        _check_status(response, url)
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        if held and not resumed:
            logger.info("The server cannot resume %s, so it starts again.", _file_name(url))
        label = f"Downloading {_file_name(url)}"
        with path.open("ab" if resumed else "wb") as file, progress_bar(label, size, in_bytes=True) as show:
            # Undecoded, because some servers label every .gz file as gzip-encoded.
            for chunk in response.raw.stream(CHUNK_BYTES, decode_content=False):
                file.write(chunk)
                show(file.tell())
    if size is not None and bytes_held(path) < size:
        raise requests.ConnectionError("the transfer ended early")


def _with_retries[T](attempt: Callable[[], T], url: str, gained: Callable[[], int]) -> T:
    waits = iter(RETRY_WAITS)
    most_gained = gained()
    while True:
        try:
            return attempt()
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if gained() > most_gained:
                most_gained, waits = gained(), iter(RETRY_WAITS)
            wait = next(waits, None)
            if wait is None:
                raise InputError(
                    f"{url} could not be fetched: {_root_cause(error)}. Check the connection and run the "
                    "command again, which resumes, or name another server with --mirror=URL."
                ) from error
            logger.warning("%s: %s. Trying again in %g s.", url, _root_cause(error), wait)
            time.sleep(wait)


def _check_status(response: requests.Response, url: str) -> None:
    """Refuses at once where waiting cannot help, and leaves the other failures to be retried."""
    status = response.status_code
    if 400 <= status < 500 and status not in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        raise InputError(
            f"{url} could not be fetched: the server answers {status} {response.reason}. "
            "Give --mirror=URL the address of a server that holds this file, up to but without /resources."
        )
    response.raise_for_status()


def _root_cause(error: BaseException) -> BaseException:
    """The plain reason, such as "Connection refused", beneath the HTTP libraries' wrappers."""
    beneath = error.__cause__ or error.__context__
    return _root_cause(beneath) if beneath else error


def _md5(path: Path, name: str) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb") as file, progress_bar(f"Checking {name}", bytes_held(path), in_bytes=True) as show:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            show(file.tell())
    return digest.hexdigest()


def _file_name(url: str) -> str:
    return url.rpartition("/")[2]
