"""Augmentation of one waveform. It draws only from the generators given, so it repeats exactly."""

from collections.abc import Callable

import numpy as np

from deep_speech.audio.reading import resample
from deep_speech.core.recipe import Augmentation

NOTCH_TAPS = 101
NOTCH_HALF_WIDTH = 0.05  # of the Nyquist frequency

Noise = Callable[[int, np.random.Generator], np.ndarray]  # gives that many samples


def perturb(
    samples: np.ndarray,
    sample_rate: int,
    config: Augmentation,
    noise: Noise | None,
    random: np.random.Generator,
    batch_random: np.random.Generator,
) -> np.ndarray:
    """Noise, speed, band drop and chunk drop. `batch_random` draws alike for all utterances of a batch."""
    if not len(samples):
        return samples
    if config.noise_snr and noise:
        snr = random.uniform(*config.noise_snr)
        samples = mix(samples, noise(len(samples), random), snr)
    if config.speeds:  # as SoX's `speed` effect does
        speed = (batch_random if config.speed_per == "batch" else random).choice(config.speeds)
        samples = resample(samples, round(sample_rate * speed), sample_rate)
    if any(config.band_drops) and len(samples):
        samples = drop_bands(samples, batch_random.random(_between(config.band_drops, batch_random)))
    if any(config.chunk_drops):
        samples = samples.copy()
        shortest, longest = (round(ms * sample_rate / 1000) for ms in config.chunk_drop_ms)
        for _ in range(_between(config.chunk_drops, random)):
            length = min(_between((shortest, longest), random), len(samples))
            start = random.integers(len(samples) - length + 1)
            samples[start : start + length] = 0
    return samples


def mix(samples: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """Speech and noise, `snr` decibels apart, whose amplitudes add up to that of the speech alone."""
    noise_amplitude = _amplitude(noise)
    if noise_amplitude < 1e-10:  # silence cannot be brought to any level
        return samples
    share = 1 / (1 + 10 ** (snr / 20))
    return (1 - share) * samples + (share * _amplitude(samples) / noise_amplitude) * noise


def drop_bands(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Cuts a notch at each of `centres`, which are shares of the Nyquist frequency."""
    middle = NOTCH_TAPS // 2
    offsets = np.arange(NOTCH_TAPS) - middle
    impulse = (offsets == 0).astype(float)
    taps = impulse
    for centre in centres:
        low, high = max(centre - NOTCH_HALF_WIDTH, 0), min(centre + NOTCH_HALF_WIDTH, 1)
        band = (high * np.sinc(high * offsets) - low * np.sinc(low * offsets)) * np.blackman(NOTCH_TAPS)
        taps = np.convolve(taps, impulse - band, "same")
    return np.convolve(samples, taps.astype(np.float32))[middle:-middle]


def _amplitude(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples).mean()))


def _between(limits: tuple[int, int], random: np.random.Generator) -> int:
    return int(random.integers(*limits, endpoint=True))
