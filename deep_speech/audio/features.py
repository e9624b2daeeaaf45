"""Spectrogram and waveform features, in TensorFlow operations so that training and exports share them."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from deep_speech.audio.framing import frame_count
from deep_speech.audio.mel import mel_filters
from deep_speech.audio.statistics import Statistics
from deep_speech.core.masks import frame_mask
from deep_speech.core.recipe import Features
from deep_speech.core.tracing import is_for_litert

DENSITY_FLOOR = 1e-14
POWER_FLOOR = 1e-10
# Digital silence would otherwise lie far below any recorded silence, and dominate the normalisation.
MEL_DYNAMIC_RANGE = 1e8
WHISPER_SECONDS = 30
WAVEFORM_VARIANCE_FLOOR = 1e-7


def extract(
    audio: tf.Tensor, sample_counts: tf.Tensor, config: Features, statistics: Statistics | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Audio [B, N] to features [B, T, F], normalised and zero where padded, and lengths [B]."""
    logs, lengths = log_spectrogram(audio, sample_counts, config)
    return normalize(logs, lengths, config, statistics), lengths


def log_spectrogram(
    audio: tf.Tensor, sample_counts: tf.Tensor, config: Features
) -> tuple[tf.Tensor, tf.Tensor]:
    """Audio [B, N] to features [B, T, F] before normalisation, with any values where padded, and lengths."""
    # A scalar zero would be broadcast, which is several times slower.
    audio = tf.where(tf.sequence_mask(sample_counts, tf.shape(audio)[1]), audio, tf.zeros_like(audio))
    lengths = frame_count(sample_counts, config)
    # One frame, or digital silence, holds nothing to recognise.
    lengths = tf.where(tf.reduce_any(tf.not_equal(audio, 0), axis=1) & (lengths > 1), lengths, 0)
    if config.kind == "waveform":
        return audio[:, :, None], lengths
    if config.kind == "whisper":
        power = _whisper_power(audio, config)
        lengths = tf.minimum(lengths, tf.shape(power)[1])
    elif config.is_centred:
        power = _centred_power(audio, sample_counts, config)
    else:
        power = _power_density(audio, config)
    return tf.ensure_shape(_compress(power, lengths, config), [None, None, config.size]), lengths


def normalize(
    logs: tf.Tensor, lengths: tf.Tensor, config: Features, statistics: Statistics | None
) -> tf.Tensor:
    """Each band of [B, T, F] to mean 0 and deviation 1, and padding to zero."""
    mask = frame_mask(lengths, logs)
    if config.normalization == "none":
        return logs * mask
    if config.normalization == "global":
        if statistics is None:
            raise ValueError("Global normalisation needs the statistics of the training set.")
        return (logs - statistics.mean) * (1 / statistics.deviation) * mask
    count = tf.maximum(tf.reduce_sum(mask, axis=1, keepdims=True), 1)
    # Measured from the first frame, a constant band is exactly zero and not amplified rounding error.
    shifted = (logs - logs[:, :1]) * mask
    centred = (shifted - tf.reduce_sum(shifted, axis=1, keepdims=True) / count) * mask
    variance = tf.reduce_sum(tf.square(centred), axis=1, keepdims=True) / count
    if config.kind == "waveform":
        return centred * tf.math.rsqrt(variance + WAVEFORM_VARIANCE_FLOOR)
    return centred * (1 / (tf.sqrt(variance) + 1e-6))


def fill_with_silence(features: tf.Tensor, lengths: tf.Tensor, frames: int | tf.Tensor) -> tf.Tensor:
    """Whisper's features [B, T, F] to [B, frames, F], as if zeros had followed each utterance's audio.

    Zeros give the floor, which follows from the utterance's peak, so their spectrum is never computed.
    """
    lowest = _whisper_scale(math.log(POWER_FLOOR))
    features = tf.pad(features, [[0, 0], [0, tf.maximum(frames - tf.shape(features)[1], 0)], [0, 0]])
    is_real = tf.sequence_mask(lengths, tf.shape(features)[1])  # [B, T]
    peak = tf.reduce_max(tf.where(is_real, tf.reduce_max(features, axis=2), lowest), axis=1)
    floor = tf.maximum(peak - math.log10(MEL_DYNAMIC_RANGE) / 4, lowest)
    return tf.where(is_real[:, :frames, None], features[:, :frames], floor[:, None, None])


def _whisper_scale(logs: Any) -> Any:
    return logs / (4 * math.log(10)) + 1


def _compress(power: tf.Tensor, lengths: tf.Tensor, config: Features) -> tf.Tensor:
    if config.kind == "linear":
        return tf.math.log(power[:, :, : config.size] + DENSITY_FLOOR)
    filters = mel_filters(config)
    mel = _unquantized_product(power, filters) if is_for_litert() else tf.tensordot(power, filters, 1)
    if config.kind == "espnet_mel":
        return tf.math.log(tf.maximum(mel, POWER_FLOOR))
    floor = tf.reduce_max(mel * frame_mask(lengths, mel), axis=(1, 2), keepdims=True) / MEL_DYNAMIC_RANGE
    if config.kind == "log_mel":
        return tf.math.log(mel + (floor + DENSITY_FLOOR))
    logs = tf.math.log(tf.maximum(mel, tf.maximum(floor, POWER_FLOOR)))
    return _whisper_scale(logs) if config.kind == "whisper" else logs * (10 / math.log(10))


def _power_density(audio: tf.Tensor, config: Features) -> tf.Tensor:
    """One-sided power spectral density [B, T, FFT bins], with at least one frame."""
    audio = tf.pad(audio, [[0, 0], [0, tf.maximum(config.window - tf.shape(audio)[1], 0)]])
    window = np.hanning(config.window).astype(np.float32)
    bins = np.arange(config.window // 2 + 1)
    sides = np.where((bins == 0) | (2 * bins == config.window), 1, 2)
    scale = (sides / (config.sample_rate * np.sum(window**2))).astype(np.float32)
    return _power(audio, window, config.stride) * scale


def _centred_power(audio: tf.Tensor, sample_counts: tf.Tensor, config: Features) -> tf.Tensor:
    """Unscaled power [B, T, FFT bins] under periodic windows, the first centred on the first sample."""
    before = config.window // 2
    audio = tf.pad(audio, [[0, 0], [before, config.window - before]])
    if config.kind == "espnet_mel":
        audio = _reflect_ends(audio, sample_counts, before, config.window - before)
    shape = np.hanning if config.kind == "espnet_mel" else np.hamming
    return _power(audio, shape(config.window + 1)[:-1].astype(np.float32), config.stride)


def _whisper_power(audio: tf.Tensor, config: Features) -> tf.Tensor:
    """The first frames of the audio padded with zeros to 30 s, which is mirrored at the ends of those."""
    audio = tf.pad(audio, [[0, 0], [0, config.window]])[:, : WHISPER_SECONDS * config.sample_rate]
    audio = tf.pad(audio, [[0, 0], [config.window // 2] * 2], "REFLECT")[:, : -config.stride]
    return _power(audio, np.hanning(config.window + 1)[:-1].astype(np.float32), config.stride)


def _reflect_ends(audio: tf.Tensor, sample_counts: tf.Tensor, before: int, after: int) -> tf.Tensor:
    """Mirrors each utterance, which begins at `before`, into the room at its own two ends."""
    last = sample_counts[:, None] - 1  # [B, 1]
    leading = tf.zeros_like(last) + tf.range(-before, 0)
    places = tf.concat([leading, last + tf.range(1, after + 1)], axis=1)  # [B, before + after]
    sources = tf.maximum(last - tf.abs(last - tf.abs(places)), 0)
    rows = tf.zeros_like(places) + tf.range(tf.shape(audio)[0])[:, None]
    mirrored = tf.gather(audio, before + sources, batch_dims=1)
    return tf.tensor_scatter_nd_update(audio, tf.stack([rows, before + places], axis=2), mirrored)


def _power(audio: tf.Tensor, window: np.ndarray, stride: int) -> tf.Tensor:
    frames = tf.signal.frame(audio, len(window), stride)
    if is_for_litert():  # its FFT takes only powers of two
        basis = np.fft.rfft(np.diag(window.astype(np.float64)))
        real, imaginary = (_unquantized_product(frames, part) for part in (basis.real, basis.imag))
    else:
        spectrum = tf.signal.rfft(frames * window)
        real, imaginary = tf.math.real(spectrum), tf.math.imag(spectrum)
    return tf.square(real) + tf.square(imaginary)


def _unquantized_product(values: tf.Tensor, matrix: np.ndarray) -> tf.Tensor:
    """LiteRT's int8 conversion rounds every constant matrix, and a spectrum's range is too wide for that."""
    one_at_run_time = tf.cast(tf.size(values) >= 0, tf.float32)
    return tf.matmul(values, one_at_run_time * matrix.astype(np.float32))
