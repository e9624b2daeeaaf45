"""Audio files as mono float32 samples at the rate that a model wants."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import soxr

from deep_speech.audio.sources import AudioSource, BadAudioError, TruncatedError, open_with_libsndfile
from deep_speech.core.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".oga", ".opus", ".sph", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64"}
    | {".mp3", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".mka", ".webm"}
    | {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".m2ts", ".ogv", ".3gp"}
)
MAX_OVERSHOOT_SECONDS = 0.5  # annotations are rounded, and codecs pad differently
SAMPLE_RATES = range(1_000, 768_001)


def read_audio(
    path: Path | str, sample_rate: int, start: float | None = None, end: float | None = None
) -> np.ndarray:
    """float32 [samples] of a file, or of its span in seconds. NaN, like None, means no bound."""
    pieces = list(stream_audio(path, sample_rate, start, end))
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, np.float32), *pieces])


def stream_audio(
    path: Path | str, sample_rate: int, start: float | None = None, end: float | None = None
) -> Iterator[np.ndarray]:
    """`read_audio` block by block, for a recording of any length."""
    with opened_audio(path) as source:
        begin, finish = _bounds(start, end)
        first = round(begin * source.rate)
        last = None if math.isinf(finish) else round(finish * source.rate)
        stream = None
        if source.rate != sample_rate:
            stream = soxr.ResampleStream(source.rate, sample_rate, 1, dtype="float32")
        frames = 0
        for block in source.blocks(first, last):  # [frames, channels]
            mono = checked_finite(_mix_down(block))
            frames += len(mono)
            yield stream.resample_chunk(mono) if stream else mono
        if (first and not frames) or (last is not None and first + frames < last):
            span_seconds(source.seconds(), start, end)
    if stream:
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def audio_seconds(path: Path | str) -> float:
    """The length of a file, checked against its real end but without decoding all of it."""
    with opened_audio(path) as source:
        return source.seconds()


def check_samples(path: Path | str) -> None:
    """Decodes a whole file and keeps nothing, to find damage between its ends."""
    with opened_audio(path) as source:
        for block in source.blocks(0, None):
            checked_finite(block)


def span_seconds(file_seconds: float, start: float | None, end: float | None) -> float:
    """How much of a file a span covers. Raises `BadAudioError` where it does not lie in the file."""
    begin, finish = _bounds(start, end)
    if (begin and begin >= file_seconds) or file_seconds + MAX_OVERSHOOT_SECONDS < finish < math.inf:
        raise BadAudioError(
            f"lasts {file_seconds:.2f} s, but {_span_text(begin, finish)} is asked for. Give times in seconds"
        )
    return min(finish, file_seconds) - begin


def resample(samples: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """float32 [samples] at another rate."""
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate)


def from_array(array: np.ndarray, from_rate: float, to_rate: float) -> np.ndarray:
    """Mono float32 [samples] from floats or integers, with any channels along the shorter axis."""
    if isinstance(array, tuple):
        raise InputError("Give the samples and their rate apart: transcribe(samples, sample_rate=rate).")
    array = np.asarray(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise InputError(
            "Audio must be a path, or an array of finite numbers shaped [samples] or [samples, channels]; "
            f"this is {array.dtype} of shape {array.shape}."
        )
    if not SAMPLE_RATES.start <= from_rate < SAMPLE_RATES.stop:
        raise InputError(f"A sample rate of {from_rate} is not plausible. Give it in Hz, such as 16000.")
    samples = array.astype(np.float32)
    if array.dtype.kind != "f":
        # Lists and wide integer types usually hold 16-bit samples.
        is_wide = array.itemsize > 2 and np.abs(samples).max(initial=0) > 2**16
        full_scale = 2.0 ** (31 if is_wide else 8 * min(array.itemsize, 2) - 1)
        samples = samples / full_scale - (array.dtype.kind == "u")
    if samples.ndim == 2:
        samples = samples.mean(axis=int(np.argmin(samples.shape))) if samples.size else samples.ravel()
    return resample(samples, from_rate, to_rate)


def _bounds(start: float | None, end: float | None) -> tuple[float, float]:
    begin = 0.0 if start is None or math.isnan(start) else start
    finish = math.inf if end is None or math.isnan(end) else end
    if not 0 <= begin < finish:
        raise BadAudioError(f"has no span {_span_text(begin, finish)}. Make 0 <= start < end")
    return begin, finish


def _span_text(begin: float, finish: float) -> str:
    return f"{begin:g} s to {'the end' if finish == math.inf else f'{finish:g} s'}"


def checked_finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise BadAudioError("holds NaN or infinite samples. Export it again")
    return samples


def _mix_down(block: np.ndarray) -> np.ndarray:
    """[frames, channels] -> [frames]"""
    channels = block.shape[1]
    return block[:, 0] if channels == 1 else sum(block.T[1:], block[:, 0]) / np.float32(channels)


def _open(path: str) -> AudioSource:
    if source := open_with_libsndfile(path):
        return source
    from deep_speech.audio.ffmpeg import FfmpegSource  # slow to import, and most corpora never need it

    return FfmpegSource(path)


@contextmanager
def opened_audio(path: Path | str) -> Iterator[AudioSource]:
    """Opens a file, and puts its name on whatever goes wrong while it is open."""
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be read: {reason}. Check the path.") from error
    try:
        if not stat.S_ISREG(status.st_mode):
            raise BadAudioError("is not a file. Name an audio file")
        if not status.st_size:
            raise TruncatedError("it has no bytes")
        with closing(_open(os.path.abspath(path))) as source:
            if source.rate not in SAMPLE_RATES:
                raise BadAudioError(f"claims a sample rate of {source.rate} Hz. Export it again")
            yield source
    except BadAudioError as error:
        raise InputError(f"{path} {error}.") from error
