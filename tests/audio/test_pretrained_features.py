import numpy as np
import pytest

from deep_speech.audio.features import extract, fill_with_silence
from deep_speech.audio.framing import frame_count
from deep_speech.audio.mel import mel_filters
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Features
from deep_speech.core.settings import changed
from deep_speech.ds2.recipes import DS2_FAST
from deep_speech.pipeline.padding import pad


def whisper_by_the_book(samples, config):
    padded = np.pad(np.pad(samples, (0, 480_000 - len(samples))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:-1]
    power = np.abs(np.fft.rfft(frames * np.sin(np.pi * np.arange(400) / 400) ** 2)) ** 2
    logs = np.log10(np.maximum(power @ mel_filters(config), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@pytest.mark.parametrize(("bands", "sizes"), [(80, [16_000, 16_121, 700]), (128, [480_000, 479_900, 5000])])
def test_whisper_features_equal_those_of_the_audio_padded_to_30_seconds(bands, sizes):
    config, random = (
        Features("whisper", window_ms=25, mel_bands=bands, normalization="none"),
        np.random.default_rng(0),
    )
    # The last is so quiet that its floor is the absolute one.
    clips = [
        random.standard_normal(size, np.float32) * gain
        for size, gain in zip(sizes, (0.5, 0.05, 1e-4), strict=True)
    ]
    features, lengths = extract(*pad(clips), config)
    assert features.shape[1] < max(sizes) / 160 * 1.1
    assert lengths.numpy().tolist() == [min(frame_count(size, config), 3000) for size in sizes]
    expected = np.stack([whisper_by_the_book(clip, config) for clip in clips])
    for frames in (3000, 50):
        np.testing.assert_allclose(
            fill_with_silence(features, lengths, frames), expected[:, :frames], atol=1e-4
        )


@pytest.mark.parametrize("normalization", ["utterance", "none"])
def test_a_waveform_is_normalised_over_its_real_samples(normalization):
    clips = [np.random.default_rng(size).normal(0.1, 0.01, size).astype(np.float32) for size in (900, 3000)]
    audio, counts = pad(clips)
    audio[0, 900:] = 1
    features, lengths = extract(audio, counts, Features("waveform", normalization=normalization))
    if normalization == "utterance":
        clips = [(clip - clip.mean()) / np.sqrt(clip.var() + 1e-7) for clip in clips]
    np.testing.assert_allclose(features[:, :, 0], pad(clips)[0], atol=1e-4)
    assert lengths.numpy().tolist() == [900, 3000]


def test_a_waveform_takes_no_spectrogram_augmentation():
    with pytest.raises(InputError, match="works on a spectrogram"):
        changed(DS2_FAST, {"features.kind": "waveform"})
