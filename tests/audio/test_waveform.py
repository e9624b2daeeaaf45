import shutil

import numpy as np
import pytest

from deep_speech.audio.waveform import drop_bands, mix, perturb
from deep_speech.core.recipe import Augmentation

ONES = np.ones(16000, np.float32)


def white(samples, random):
    return random.standard_normal(samples, np.float32)


def perturbed(samples, config, seed=0, batch=0, noise=white):
    return perturb(samples, 16000, config, noise, np.random.default_rng(seed), np.random.default_rng(batch))


def rms(samples):
    return np.sqrt(np.mean(np.square(samples, dtype=float)))


@pytest.mark.skipif(not shutil.which("sox"), reason="the sox program is not installed")
@pytest.mark.parametrize("speed", [0.9, 1.1])
def test_speed_perturbation_equals_sox(speed):
    import sox

    time = np.arange(16000) / 16000
    clip = (0.4 * np.sin(2 * np.pi * (200 + 1500 * time) * time) * np.hanning(16000)).astype(np.float32)
    expected = sox.Transformer().speed(speed).build_array(input_array=clip, sample_rate_in=16000)
    np.testing.assert_allclose(perturbed(clip, Augmentation(speeds=(speed,))), expected, atol=1e-3)


@pytest.mark.parametrize(("per", "in_one_batch", "over_batches"), [("batch", 1, 3), ("utterance", 3, 1)])
def test_speed_is_drawn_for_a_batch_or_for_an_utterance(per, in_one_batch, over_batches):
    config = Augmentation(speeds=(0.95, 1, 1.05), speed_per=per)
    assert len({len(perturbed(ONES, config, seed=seed)) for seed in range(20)}) == in_one_batch
    assert len({len(perturbed(ONES, config, batch=batch)) for batch in range(20)}) == over_batches


def test_noise_is_mixed_in_at_ratios_all_over_the_range():
    def alternating(samples, _):
        return np.resize(np.float32([7, -7]), samples)

    ratios = []
    for seed in range(100):
        mixed = perturbed(ONES / 4, Augmentation(noise_snr=(3, 15)), seed, noise=alternating)
        speech, noise = mixed.mean(), mixed.std()
        assert speech + noise == pytest.approx(1 / 4, rel=1e-4)
        ratios.append(20 * np.log10(speech / noise))
    assert 3 <= min(ratios) < 4 < 14 < max(ratios) <= 15


def test_without_noise_or_with_silence_speech_stays_as_it_is():
    np.testing.assert_array_equal(perturbed(ONES, Augmentation(noise_snr=(0, 0)), noise=None), ONES)
    np.testing.assert_array_equal(mix(ONES, 0 * ONES, 5), ONES)


@pytest.mark.parametrize("centres", [[0.3], [0.0], [1.0], [0.2, 0.5, 0.8]])
def test_band_drop_removes_tones_in_its_notches_and_passes_others_in_phase(centres):
    for frequency in np.linspace(0, 1, 21):
        tone = np.cos(np.pi * frequency * np.arange(1000)).astype(np.float32)
        filtered = drop_bands(tone, centres)[100:-100]
        distance = np.abs(frequency - np.array(centres)).min().round(2)
        gain = {0: 0, 0.05: 0.5}.get(distance, 1)
        np.testing.assert_allclose(filtered, gain * tone[100:-100], atol=0.02)


def test_a_batch_shares_its_notches():
    config, clip = Augmentation(band_drops=(1, 3)), white(500, np.random.default_rng(0))
    np.testing.assert_array_equal(perturbed(clip, config, seed=1), perturbed(clip, config, seed=2))
    assert rms(perturbed(clip, config, batch=1) - perturbed(clip, config, batch=2)) > 0.1


def test_chunk_drop_zeroes_stretches_of_the_stated_number_and_length():
    lengths = [(perturbed(ONES, Augmentation(chunk_drops=(1, 1)), seed) == 0).sum() for seed in range(200)]
    assert 1000 <= min(lengths) < 1050 < 1950 < max(lengths) <= 2000
    config = Augmentation(chunk_drops=(1, 5), chunk_drop_ms=(1, 1))
    assert {np.ceil((perturbed(ONES, config, seed) == 0).sum() / 16) for seed in range(50)} == {1, 2, 3, 4, 5}
    assert ONES.all()


@pytest.mark.parametrize("samples", [0, 1, 2, 60, 5000])
@pytest.mark.parametrize("speed", [1, 2])
def test_the_chain_takes_any_length(samples, speed):
    config = Augmentation(noise_snr=(0, 15), speeds=(speed,), band_drops=(1, 3), chunk_drops=(1, 2))
    found = perturbed(ONES[:samples], config)
    assert abs(len(found) - samples / speed) < 1
    assert found.dtype == np.float32
    assert np.isfinite(found).all()
