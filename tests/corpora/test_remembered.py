import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import soundfile

from deep_speech.audio import reading
from deep_speech.corpora import audit as auditing
from deep_speech.corpora import recordings, remembered
from deep_speech.corpora.manifest import make_manifest


@pytest.fixture
def clips(tmp_path, monkeypatch):
    """Of 1, 2 and 3 seconds."""
    monkeypatch.setenv("DEEP_SPEECH_CHECKS", str(tmp_path / "checks"))
    monkeypatch.setattr(recordings, "SETTLED_SECONDS", 0)
    paths = [tmp_path / f"{seconds}.flac" for seconds in (1, 2, 3)]
    for path in paths:
        soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 8000 * int(path.stem)), 8000)
    return paths


@pytest.fixture
def opened(monkeypatch):
    paths, real = [], reading.audio_seconds
    monkeypatch.setattr(reading, "audio_seconds", lambda path: paths.append(path) or real(path))
    return paths


def check(paths, decode=False):
    audited, problems = auditing.audit(make_manifest({"path": p, "transcript": "a"} for p in paths), decode)
    return audited["duration"].dropna().tolist(), [problem.kind for problem in problems]


def test_only_changed_files_are_opened_again(clips, opened):
    assert check(clips) == check(clips) == ([1, 2, 3], [])
    assert len(opened) == 3
    before = clips[0].stat()
    clips[0].write_bytes(bytes(before.st_size))
    os.utime(clips[0], ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` and rsync do
    clips[1].unlink()
    assert check(clips) == check(clips) == ([3], ["unreadable", "missing"])
    assert opened[3:] == [str(clips[0])] * 2


def test_a_file_that_has_only_just_changed_is_not_remembered(clips, opened, monkeypatch):
    monkeypatch.setattr(recordings, "SETTLED_SECONDS", 3600)
    assert check(clips) == check(clips)
    assert len(opened) == 6


def test_a_sound_header_does_not_vouch_for_the_samples(clips):
    content = clips[2].read_bytes()
    clips[2].write_bytes(content[:9000] + bytes(9000) + content[18_000:])
    assert check(clips) == ([1, 2, 3], [])
    assert check(clips, decode=True) == ([1, 2], ["unreadable"])


@pytest.mark.parametrize("damage", ["overwritten", "cut", "another value"])
def test_a_damaged_store_is_not_believed_and_heals(clips, opened, tmp_path, damage):
    check(clips)
    (store,) = (tmp_path / "checks").iterdir()
    if damage == "another value":
        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE results SET value = ?", [b"9.0"])
    else:
        store.write_bytes(b"junk" * 999 if damage == "overwritten" else store.read_bytes()[:4100])
    assert check(clips) == check(clips) == ([1, 2, 3], [])
    opened.clear()
    check(clips)
    assert not opened


def test_a_store_that_is_busy_or_cannot_be_made_changes_nothing(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(remembered, "WAIT_SECONDS", 0)
    check(clips[:1])
    with closing(sqlite3.connect(*(tmp_path / "checks").iterdir())) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert check(clips) == ([1, 2, 3], [])
    monkeypatch.setenv("DEEP_SPEECH_CHECKS", str(clips[0] / "under a file"))
    assert check(clips) == ([1, 2, 3], [])


def test_several_checks_at_once_in_processes_give_what_threads_give(clips, tmp_path, monkeypatch, opened):
    (tmp_path / "text.wav").write_text("hello")
    paths = [*clips, tmp_path / "text.wav", tmp_path / "absent.wav"]
    monkeypatch.setattr(auditing, "FILES_PER_PROCESS", range(2, 3))
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # a Path, as notebooks add by mistake
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(check, [paths] * 2)) == [([1, 2, 3], ["unreadable", "missing"])] * 2
    assert not opened
