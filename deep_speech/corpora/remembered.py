"""Results that took long to work out, kept between runs in the user's cache folder.

Nothing depends on them: a store that is busy, read-only or damaged only makes a run slower.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from deep_speech.core.files import cache_folder

FOLDER_VARIABLE = "DEEP_SPEECH_CHECKS"
WAIT_SECONDS = 10
KEYS_IN_QUERY = 500


def recall(store: str, stamps: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """By key, the values that were stored with the same stamp."""
    keys, values = list(stamps), {}
    with _tolerating_faults(store), _opened(store) as database:
        for first in range(0, len(keys), KEYS_IN_QUERY):
            asked = keys[first : first + KEYS_IN_QUERY]
            query = f"SELECT key, value, seal FROM results WHERE key IN ({','.join('?' * len(asked))})"
            for key, value, seal in database.execute(query, asked):
                if key in stamps and isinstance(value, bytes) and seal == _seal(key, stamps[key], value):
                    values[key] = value
    return values


def remember(store: str, stamps: Mapping[bytes, bytes], values: Mapping[bytes, bytes]) -> None:
    """A stamp says what a value was worked out from. A key holds only its latest value."""
    rows = [(key, value, _seal(key, stamps[key], value)) for key, value in values.items()]
    if rows:
        with _tolerating_faults(store), _opened(store) as database:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)


def _path(store: str) -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or cache_folder() / "checks") / f"{store}.sqlite"


def _seal(key: bytes, stamp: bytes, value: bytes) -> bytes:
    """It covers the value too, as SQLite does not notice every kind of damage."""
    return hashlib.blake2b(b"\0".join((key, stamp, value)), digest_size=8).digest()


@contextmanager
def _opened(store: str) -> Iterator[sqlite3.Connection]:
    path = _path(store)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it lists the names of the user's files
    with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value, seal) WITHOUT ROWID")
        yield database


@contextmanager
def _tolerating_faults(store: str) -> Iterator[None]:
    try:
        yield
    except OSError, RuntimeError, sqlite3.OperationalError:  # no home, read-only, full or busy
        pass
    except sqlite3.DatabaseError:  # damaged, so it starts afresh
        with suppress(OSError):
            _path(store).unlink()
