import numpy as np
import pytest
import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.core.errors import InputError
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline import statistics
from deep_speech.pipeline.statistics import measure_statistics
from deep_speech.pipeline.utterances import AudioSpans
from tests.support import demo_rows, small_recipe, write_rows

ROWS = 40


def recipe_with(**features):
    return small_recipe("ds2_fast", {"features": {"normalization": "global", **features}})


@pytest.fixture
def manifest(tmp_path):
    return audit(read_manifests([write_rows(tmp_path / "train.tsv", demo_rows("train", ROWS))]))[0]


def normalised_frames(manifest, recipe, measured):
    clips = map(AudioSpans(manifest, 16000).read, range(len(manifest)))
    return np.concatenate(
        [extract(clip[None], tf.constant([len(clip)]), recipe.features, measured)[0][0] for clip in clips]
    )


@pytest.mark.parametrize("kind", ["speechbrain_mel", "espnet_mel"])
def test_the_real_frames_of_the_readable_rows_come_out_standard(manifest, kind):
    recipe = recipe_with(kind=kind)
    manifest.loc[0, "path"] += ".gone"
    frames = normalised_frames(manifest[1:], recipe, measure_statistics(manifest, recipe))
    np.testing.assert_allclose(frames.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(frames.std(axis=0), 1, atol=1e-3)


def test_normalisation_per_utterance_needs_none(manifest):
    assert measure_statistics(manifest, recipe_with(normalization="utterance")) is None


def test_a_band_that_never_varies_stays_near_zero(manifest):
    recipe = recipe_with(kind="espnet_mel", window_ms=10, mel_bands=200)  # some filters fall between the bins
    frames = normalised_frames(manifest[:3], recipe, measure_statistics(manifest[:3], recipe))
    assert np.abs(frames).max(axis=0).min() < 1e-3
    assert np.abs(frames).max() < 20


@pytest.mark.parametrize(("limit", "value"), [("SAMPLE_UTTERANCES", 8), ("SAMPLE_SECONDS", 8)])
def test_a_large_set_is_sampled_all_over_and_repeatably(manifest, monkeypatch, limit, value):
    read, real_read = [], AudioSpans.read
    monkeypatch.setattr(statistics, limit, value)
    monkeypatch.setattr(
        AudioSpans, "read", lambda self, row: read.append(self._paths[row]) or real_read(self, row)
    )
    first, second = (measure_statistics(manifest, recipe_with()) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    sample = manifest[manifest["path"].isin(read)]
    assert (len(sample) if limit == "SAMPLE_UTTERANCES" else sample["duration"].sum()) <= value
    assert sample.index.max() > ROWS / 2


def test_a_set_without_sound_is_refused(manifest):
    with pytest.raises(InputError, match=r"gone\.wav"):
        measure_statistics(manifest.assign(path="gone.wav"), recipe_with())
