from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.audio.features import extract, log_spectrogram
from deep_speech.audio.framing import frame_count
from deep_speech.audio.mel import mel_filters
from deep_speech.audio.statistics import Statistics
from deep_speech.core.recipe import Features
from deep_speech.pipeline.padding import pad

MEL = Features(kind="log_mel", window_ms=25, mel_bands=40)
SPEECHBRAIN = Features(kind="speechbrain_mel", window_ms=25)
ESPNET = Features(kind="espnet_mel", window_ms=32, stride_ms=16)


def features_of(clips, config):
    features, lengths = extract(*map(tf.constant, pad(clips)), config)
    return features.numpy(), lengths.numpy().tolist()


def noise(samples, seed=0):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, samples).astype(np.float32)


@pytest.mark.parametrize(
    ("config", "bins"),
    [(Features(), 161), (Features(sample_rate=8000, window_ms=32), 129), (Features(max_frequency=4000), 81)],
)
def test_linear_features_equal_the_formula(config, bins):
    clip, width = noise(5000), config.window
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(width) / (width - 1))
    frames = [
        clip[start : start + width] * window for start in range(0, len(clip) - width + 1, config.stride)
    ]
    power = np.abs(np.fft.rfft(frames)) ** 2 / (config.sample_rate * np.sum(window**2))
    power[:, 1:-1] *= 2
    logs = np.log(power[:, :bins] + 1e-14)
    features, lengths = features_of([clip], config)
    assert lengths == [len(frames)]
    np.testing.assert_allclose(
        features[0, : len(frames)], (logs - logs.mean(0)) / (logs.std(0) + 1e-6), atol=2e-3
    )


@pytest.mark.parametrize("hertz", [300, 1000, 5000])
def test_a_tone_lands_in_the_band_that_the_mel_scale_gives(hertz):
    centres = np.linspace(0, 2595 * np.log10(1 + 8000 / 700), 42)[1:-1]
    expected = np.abs(centres - 2595 * np.log10(1 + hertz / 700)).argmin()
    assert abs(mel_filters(MEL)[round(hertz / 40)].argmax() - expected) <= 1


@pytest.mark.parametrize("config", [Features(), MEL, SPEECHBRAIN, ESPNET])
def test_neighbours_and_noise_in_the_padding_change_nothing(config):
    clip = noise(3000) * 1e-3
    alone, (length,) = features_of([clip], config)
    audio = np.stack([np.concatenate([clip, noise(6000, 1)]), noise(9000, 2)])
    together, lengths = extract(tf.constant(audio), tf.constant([3000, 9000]), config)
    assert lengths[0] == length
    np.testing.assert_allclose(together[0, :length], alone[0, :length], atol=1e-4)
    assert not together[0, length:].numpy().any()


@pytest.mark.parametrize("clip", [noise(0), noise(100), noise(320), noise(479), np.zeros(16000, np.float32)])
def test_under_two_frames_or_digital_silence_has_no_frames(clip):
    features, lengths = features_of([clip], Features())
    assert lengths == [0]
    assert not features.any()


def centred_power(clip, config, constant, mode):
    width = config.window
    window = constant - (1 - constant) * np.cos(2 * np.pi * np.arange(width) / width)
    padded = np.pad(clip.astype(float), width // 2, mode)
    frames = [padded[at : at + width] * window for at in range(0, len(clip) + 1, config.stride)]
    return np.abs(np.fft.rfft(frames)) ** 2, np.linspace(0, 8000, width // 2 + 1)[:, None]


def speechbrain_formula(clip, config):
    power, hertz = centred_power(clip, config, 0.54, "constant")
    points = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 8000 / 700), config.size + 2) / 2595) - 1)
    filters = np.maximum(0, 1 - np.abs(hertz - points[1:-1]) / np.diff(points)[:-1])
    decibels = 10 * np.log10(np.maximum(power @ filters, 1e-10))
    return np.maximum(decibels, decibels.max() - 80)


def espnet_formula(clip, config):
    power, hertz = centred_power(clip, config, 0.5, "reflect")
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), config.size + 2)
    points = np.array([200 * mel / 3 if mel < 15 else 1000 * 6.4 ** ((mel - 15) / 27) for mel in mels])
    low, centre, high = points[:-2], points[1:-1], points[2:]
    filters = np.maximum(0, np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)))
    return np.log(np.maximum(power @ (2 * filters / (high - low)), 1e-10))


@pytest.mark.parametrize(
    ("config", "formula"),
    [
        (SPEECHBRAIN, speechbrain_formula),
        (replace(SPEECHBRAIN, mel_bands=40), speechbrain_formula),
        (replace(SPEECHBRAIN, window_ms=32), speechbrain_formula),
        (ESPNET, espnet_formula),
    ],
)
def test_each_utterance_of_a_batch_equals_the_reference_formula(config, formula):
    with_silence = np.concatenate([noise(2000), np.zeros(1500, np.float32), noise(596, 1)])
    clips = [with_silence, noise(257, 2), noise(1279, 3) * 1e-3, noise(1280, 4), noise(3001, 5) * 1e-6]
    logs, lengths = log_spectrogram(*map(tf.constant, pad(clips)), config)
    for clip, found, length in zip(clips, logs, lengths, strict=True):
        expected = formula(clip, config)
        assert length == len(expected) == frame_count(len(clip), config)
        np.testing.assert_allclose(found[:length], expected, atol=5e-3)


@pytest.mark.parametrize("config", [SPEECHBRAIN, ESPNET, replace(ESPNET, window_ms=25.07)])
def test_centred_kinds_take_any_length_in_one_graph(config):
    signature = [tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)]
    traced = tf.function(lambda audio, counts: extract(audio, counts, config), signature, autograph=False)
    for counts in ([0], [1, 100], [0, config.stride, 4 * config.stride]):
        features, lengths = traced(np.tile(noise(max(counts)), (len(counts), 1)), counts)
        assert lengths.numpy().tolist() == [1 + n // config.stride if n > 100 else 0 for n in counts]
        assert features.shape[1] >= max(lengths)
        assert np.isfinite(features).all()


def test_global_normalisation_uses_the_given_statistics_and_insists_on_them():
    config = replace(ESPNET, normalization="global")
    statistics = Statistics(noise(80), 1 + noise(80, 1))
    batch = [*map(tf.constant, pad([noise(1000), noise(4000)]))]
    features, _ = extract(*batch, config, statistics)
    expected = (espnet_formula(noise(1000), config) - statistics.mean) / statistics.deviation
    np.testing.assert_allclose(features[0, :4], expected, atol=1e-3)
    assert not features[0, 4:].numpy().any()
    with pytest.raises(ValueError, match="statistics"):
        extract(*batch, config)
