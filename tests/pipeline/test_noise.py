import tracemalloc

import numpy as np
import pytest
import soundfile

from deep_speech.core.errors import InputError
from deep_speech.corpora.downloads import NOISE
from deep_speech.pipeline.noise import NoiseRecordings, find_noise
from tests.support import small_recipe


def record(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT" if path.suffix == ".wav" else None)
    return path


def found(snr=(0, 15), **data):
    return find_noise(small_recipe("ds2_fast", {"augmentation.noise_snr": snr, "data": data}))


def test_a_folder_gives_its_readable_audio_in_order(tmp_path, caplog):
    good = [record(tmp_path / name, np.ones(99) / 2) for name in ("a/rain é.FLAC", "b.wav")]
    record(tmp_path / "empty.wav", np.zeros(0))
    for name in ("README", "._b.wav", "broken.wav"):
        (tmp_path / name).write_text("text")
    assert found(noise=tmp_path) == good
    assert "Leaving out 2 of the noise recordings" in caplog.text
    assert "broken.wav" in caplog.text


def test_the_download_is_the_default_and_its_absence_is_announced(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert found() == []
    assert "without added noise" in caplog.text
    cached = record(tmp_path / "deep-speech" / NOISE.content / "hum.wav", np.ones(99))
    named = record(tmp_path / "data" / NOISE.content / "hum.wav", np.ones(99))
    assert (found(), found(folder=tmp_path / "data")) == ([cached], [named])


def test_a_named_folder_without_noise_is_refused(tmp_path):
    with pytest.raises(InputError, match="missing is not a folder"):
        found(noise=tmp_path / "missing")
    with pytest.raises(InputError, match="holds no noise"):
        found(noise=tmp_path)


def test_a_folder_that_the_recipe_has_no_use_for_is_pointed_out(tmp_path, caplog):
    assert found(snr=None, noise=tmp_path) == []
    assert "augmentation.noise_snr" in caplog.text


@pytest.mark.parametrize("recorded", [300, 1000, 1001, 50_000])
def test_a_stretch_starts_anywhere_and_loops_a_short_recording(tmp_path, recorded):
    noise = NoiseRecordings([record(tmp_path / "ramp.wav", np.arange(recorded, dtype=float))], 16000)
    stretches = [noise.stretch(1000, np.random.default_rng(seed)) for seed in range(20)]
    for stretch in stretches:
        np.testing.assert_array_equal(stretch, (stretch[0] + np.arange(1000)) % recorded)
    assert len({stretch[0] for stretch in stretches}) > (1 if recorded == 1001 else 15)


def test_only_the_stretch_is_read_and_it_is_resampled(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(8000 * 120) / 8000)
    noise = NoiseRecordings([record(tmp_path / "long.wav", np.stack([tone, tone], axis=1), 8000)], 16000)
    tracemalloc.start()
    stretch = noise.stretch(16000, np.random.default_rng(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6  # the file has 7.7 MB
    assert np.abs(np.fft.rfft(stretch)).argmax() == 440


def test_a_recording_that_vanishes_gives_silence_and_one_warning(tmp_path, caplog):
    noise = NoiseRecordings([tmp_path / "gone.wav"], 16000)
    assert [noise.stretch(3, np.random.default_rng(seed)).tolist() for seed in range(2)] == [[0, 0, 0]] * 2
    assert caplog.text.count("gone.wav") == 1
