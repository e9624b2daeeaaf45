import shutil
from pathlib import Path

import filelock
import h5py
import numpy as np
import pytest

from deep_speech.core.errors import InputError
from deep_speech.core.model import Span
from deep_speech.core.recipe import Base
from seq2seq.pretrained.speechllm import extraction
from seq2seq.pretrained.speechllm.cache import Source, StoredFeatures, stored_source

SOURCE = Source(Base("owner/encoder", "commit", "a" * 64), layers=2, size=4)


@pytest.fixture
def spans(tmp_path):
    """The cache never decodes audio, so any bytes will do."""
    for name in "ab":
        (tmp_path / name).write_text(name)
    first, second = str(tmp_path / "a"), str(tmp_path / "b")
    return [Span(first, None, None), Span(second, 0, 1), Span(second, 1, 2)]


@pytest.fixture
def encoded(monkeypatch):
    """Puts `frames_of` in the encoder's place, and lists what it is asked for."""
    asked = []
    monkeypatch.setattr(
        extraction, "start_encoder", lambda *_: lambda span: asked.append(span) or frames_of(span)
    )
    return asked


def frames_of(span):
    return np.random.default_rng(int(span.end or 0)).standard_normal((3, 4), np.float32)


@pytest.fixture
def cache(tmp_path, spans, encoded):
    cache = StoredFeatures(tmp_path / "cache", SOURCE)
    assert extraction.extract(None, cache, spans + spans[:1]) == 3
    return cache


def test_entries_follow_the_audio_and_its_span_wherever_the_files_move(cache, spans, tmp_path):
    moved = Path(spans[1].path).rename(tmp_path / "renamed")
    Path(spans[0].path).write_text("edited")
    cache = StoredFeatures(cache.folder.rename(tmp_path / "elsewhere"), SOURCE)
    for span in spans[1:]:
        np.testing.assert_array_equal(cache.read(span._replace(path=str(moved))), frames_of(span))
    with pytest.raises(InputError, match=f"lacks the features of 2 utterances, such as {spans[0].path}"):
        cache.check([spans[0], Span(str(moved), 0, 2), Span(str(moved), 0, 1)])
    with h5py.File(cache.folder / "cache.hdf5") as file:
        assert [(entry.shape, entry.compression) for entry in file.values()] == [((3, 4), "gzip")] * 3


def test_a_kill_costs_only_the_part_that_was_being_written(tmp_path, spans, encoded, monkeypatch):
    killed, add = tmp_path / "killed", StoredFeatures.add

    def copy_as_a_kill_would_leave_it(cache, features):
        if spans[2] in features and not killed.exists():
            shutil.copytree(cache.folder, killed)
            (killed / ".part-0.hdf5.partial").write_bytes(b"\x89HDF")
        add(cache, features)

    monkeypatch.setattr(extraction, "PART_BYTES", 1)
    monkeypatch.setattr(StoredFeatures, "add", copy_as_a_kill_would_leave_it)
    extraction.extract(None, StoredFeatures(tmp_path / "cache", SOURCE), spans)
    resumed = StoredFeatures(killed, SOURCE)
    assert extraction.extract(None, resumed, spans) == 1
    assert encoded == [*spans, spans[2]] and not list(killed.glob("*.partial"))
    for span in spans:
        np.testing.assert_array_equal(resumed.read(span), frames_of(span))


def test_another_encoder_or_layer_is_refused_and_a_copy_is_not(cache, spans):
    assert stored_source(cache.folder) == SOURCE
    for other in (Source(Base("owner/other", None, "b" * 64), 2, 4), Source(SOURCE.encoder, 3, 4)):
        with pytest.raises(InputError, match="come from layer 2 of owner/encoder"):
            StoredFeatures(cache.folder, other)
    assert not StoredFeatures(cache.folder, Source(Base("/copy", None, "a" * 64), 2, 4)).missing(spans)


def test_a_second_writer_is_refused(cache, spans):
    with filelock.FileLock(cache.folder / ".lock"), pytest.raises(InputError, match="Another process"):
        extraction.extract(None, cache, spans)


def test_a_damaged_or_lost_part_is_named_before_training_and_then_made_again(cache, spans):
    (part,) = cache.folder.glob("part-*")
    part.write_bytes(part.read_bytes()[:1000])
    with pytest.raises(InputError, match=f"{part} is damaged"):
        cache.check(spans)
    part.unlink()
    with pytest.raises(InputError, match="lacks the features of 3"):
        cache.check(spans)
    assert extraction.extract(None, cache, spans) == 3


def test_features_are_remembered_up_to_the_limit(spans, encoded):
    memory = extraction.RememberedFeatures(None, SOURCE, limit=2 * 48)
    for span in spans + spans:
        np.testing.assert_array_equal(memory.read(span), frames_of(span))
    assert encoded == [*spans, spans[2]]
