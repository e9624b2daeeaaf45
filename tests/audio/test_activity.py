"""Cutting at pauses, and telling speech from steady noise."""

import numpy as np
import pytest
import soundfile

from deep_speech.audio.activity import audible, speech_spans
from deep_speech.audio.pauses import stream_parts
from deep_speech.audio.reading import read_audio, resample, stream_audio
from deep_speech.corpora.manifest import read_manifests
from tests.support import demo_rows

RATE = 16000
TIME = np.arange(10 * RATE) / RATE


def noise(size, slope=0, seed=0):
    """White, pink or brown, for a slope of 0, 1 or 2."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(size))
    samples = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (slope / 2), size)
    return np.float32(samples / samples.std())


@pytest.mark.parametrize("longest", [None, 30, 8])
@pytest.mark.parametrize("seed", range(3))
def test_long_audio_is_cut_inside_its_pauses_whatever_its_blocks(seed, longest):
    random = np.random.default_rng(seed)
    speech = [random.uniform(0.1, 1, random.integers(500, 2000)) for _ in range(200)]
    audio = np.concatenate([part for burst in speech for part in (burst, np.zeros(400))])
    parts = list(stream_parts([audio], 1000, longest))
    np.testing.assert_array_equal(np.concatenate([part.samples for part in parts]), audio)
    assert all(np.array_equal(audio[first : first + len(samples)], samples) for first, samples in parts)
    assert all(1000 < len(part.samples) <= 1000 * (longest or 40) for part in parts)
    assert not any(part.samples[:100].any() for part in parts[1:])
    blocks = np.split(audio, np.sort(random.integers(len(audio), size=300)))
    assert [part.first for part in stream_parts(blocks, 1000, longest)] == [part.first for part in parts]


@pytest.mark.parametrize(("count", "expected"), [(10, 1), (40, 40)])
def test_only_long_audio_is_cut_into_phrases_and_a_breath_is_none(count, expected):
    phrase = [np.zeros(200), noise(1500), np.zeros(100), noise(500), np.zeros(200)]
    audio = np.concatenate([np.zeros(100), noise(200), np.zeros(200), *phrase * count])
    parts = list(stream_parts([audio], 1000, by_phrase=True))
    np.testing.assert_array_equal(np.concatenate([part.samples for part in parts]), audio)
    assert [(part.first - 500 + 100) % 2500 < 200 for part in parts[1:]] == [True] * (expected - 1)


def test_a_streamed_file_is_resampled_as_if_whole(tmp_path):
    stereo = 0.1 * noise(2 * 2_200_000).reshape(-1, 2)
    soundfile.write(tmp_path / "long.wav", stereo, 44100, "FLOAT")
    blocks = list(stream_audio(tmp_path / "long.wav", RATE))
    assert max(map(len, blocks)) < 25 * RATE
    np.testing.assert_allclose(np.concatenate(blocks), resample(stereo.mean(axis=1), 44100, RATE), atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: 0 * TIME,
        lambda: 0 * TIME + 0.1,
        *(lambda slope=slope: noise(len(TIME), slope) for slope in range(3)),
        lambda: np.round(0.4 * noise(len(TIME))) / 32768,
        lambda: np.sin(2 * np.pi * 440 * TIME),
        lambda: np.sign(np.sin(2 * np.pi * 50 * TIME + 0.1)) + 0.01 * noise(len(TIME)),
        lambda: noise(len(TIME), 1) * (1.1 + np.sin(TIME)),
        lambda: noise(len(TIME)) * (abs(TIME - 5) < 2),
        lambda: 0.001 * noise(len(TIME)) + (np.arange(len(TIME)) % 7000 == 999),
    ],
    ids=["zeros", "offset", "white", "pink", "brown", "dither", "tone", "buzz", "swell", "burst", "clicks"],
)
def test_noise_holds_no_speech(make):
    assert speech_spans(np.float32(make()), RATE) == []


@pytest.mark.parametrize(("peak", "expected"), [(0, 0), (1e-4, 0.1), (0.02, 0.02)])
def test_only_faint_audio_is_made_louder(peak, expected):
    np.testing.assert_allclose(audible(np.float32([-1, 0.5]) * peak), [-expected, expected / 2], rtol=1e-6)


def test_only_long_gaps_are_left_out_even_beside_far_louder_speech():
    speech = read_audio(demo_rows("dev", 1)[0][0], RATE)
    pieces = [np.zeros(5 * RATE), speech, np.zeros(RATE), speech, np.zeros(6 * RATE), speech / 1000]
    edges = np.cumsum([len(piece) for piece in pieces])
    first, second = speech_spans(np.float32(np.concatenate(pieces) + 1e-6 * noise(edges[-1])), RATE)
    assert edges[0] - RATE < first[0] < edges[0] < edges[3] < first[1] < edges[3] + RATE
    assert edges[4] - RATE < second[0] < edges[4] < edges[5] == second[1]


@pytest.mark.parametrize(("gain", "noise_share"), [(1e-3, 0), (1, 1), (0.01, 1)])
def test_real_speech_is_kept_whole_when_quiet_or_as_loud_as_the_noise(real_data, gain, noise_share):
    for seed, path in enumerate(read_manifests([real_data / "librispeech-dev/dev.tsv"])["path"][::12]):
        speech = read_audio(path, RATE)
        heard = gain * (speech + noise_share * speech.std() * noise(len(speech), seed % 2, seed))
        assert speech_spans(heard, RATE) == [(0, len(speech))]
