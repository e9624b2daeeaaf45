"""The sections of a recipe that turn audio into batches."""

from dataclasses import dataclass
from typing import Annotated, Literal

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.ranges import (
    Amount,
    Count,
    PositiveAmount,
    PositiveCount,
    Range,
)

Decibels = Annotated[float, Range(-100, 100)]
Drops = Annotated[int, Range(0, 100)]
Milliseconds = Annotated[float, Range(0, 60_000)]


@dataclass(frozen=True)
class Features:
    kind: Literal["linear", "log_mel", "speechbrain_mel", "espnet_mel", "whisper", "waveform"] = "linear"
    sample_rate: Annotated[int, Range(1000, 192_000)] = 16000
    window_ms: Annotated[float, Range(2, 1000)] = 20
    stride_ms: Annotated[float, Range(1, 1000)] = 10
    max_frequency: PositiveAmount | None = None
    mel_bands: Annotated[int, Range(1, 512)] = 80
    normalization: Literal["utterance", "global", "none"] = "utterance"

    def __post_init__(self) -> None:
        if self.stride_ms > self.window_ms:
            raise InputError(f"stride_ms ({self.stride_ms}) may not exceed window_ms ({self.window_ms}).")
        if self.top_frequency > self.sample_rate / 2:
            raise InputError(f"max_frequency may not exceed half the sample rate, {self.sample_rate / 2} Hz.")
        if self.kind == "whisper" and self.normalization != "none":
            raise InputError("Whisper's features are scaled already. Set features.normalization to none.")

    @property
    def top_frequency(self) -> float:
        return self.max_frequency or self.sample_rate / 2

    @property
    def window(self) -> int:
        return round(self.sample_rate * self.window_ms / 1000)

    @property
    def stride(self) -> int:
        return round(self.sample_rate * self.stride_ms / 1000)

    @property
    def frames_per_second(self) -> float:
        """A waveform's frames are its samples."""
        return self.sample_rate if self.kind == "waveform" else 1000 / self.stride_ms

    @property
    def is_centred(self) -> bool:
        """Whether frame t is centred on sample t * stride, instead of beginning there."""
        return self.kind in ("speechbrain_mel", "espnet_mel", "whisper")

    @property
    def size(self) -> int:
        """Values in one frame."""
        if self.kind == "waveform":
            return 1
        if self.kind != "linear":
            return self.mel_bands
        return int(self.top_frequency * self.window / self.sample_rate) + 1


@dataclass(frozen=True)
class Augmentation:
    """A pair is the least and the most of a uniform draw."""

    # Of the waveform, in this order.
    noise_snr: tuple[Decibels, Decibels] | None = None
    speeds: tuple[Annotated[float, Range(0.5, 2)], ...] = ()  # resampling: tempo and pitch together
    speed_per: Literal["utterance", "batch"] = "utterance"
    band_drops: tuple[Drops, Drops] = (0, 0)
    chunk_drops: tuple[Drops, Drops] = (0, 0)
    chunk_drop_ms: tuple[Milliseconds, Milliseconds] = (62.5, 125)

    # Of the spectrogram.
    time_stretch: Annotated[float, Range(0, 0.5)] = 0  # tempo alone, by up to this share
    stretch_per: Literal["utterance", "batch"] = "utterance"  # one tempo for a batch adds no padding
    frequency_warp: Annotated[float, Range(0, 0.5)] = 0
    time_warp_frames: Count = 0
    frequency_masks: Count = 0
    frequency_mask_bands: Count = 0
    frequency_mask_min_bands: Count = 0
    time_masks: Count = 0
    time_masks_per_second: Amount = 0  # besides `time_masks`
    time_mask_frames: Count = 0
    time_mask_min_frames: Count = 0
    mask_style: Literal["plain", "speechbrain", "espnet"] = "plain"  # see audio/augment.py
    spectrogram_start_step: Count = 0
    ramp_steps: Count = 0  # masks grow to their full width over this many steps

    keep_clean: bool = False  # a batch holds each utterance twice: as it is, and augmented

    def __post_init__(self) -> None:
        for key in ("noise_snr", "band_drops", "chunk_drops", "chunk_drop_ms"):
            least, most = getattr(self, key) or (0, 0)
            if least > most:
                raise InputError(f"augmentation.{key} must give the smaller value first: [{most}, {least}].")
        for key in ("frequency_mask_min_bands", "time_mask_min_frames"):
            limit = key.replace("_min", "")
            if getattr(self, key) > getattr(self, limit):
                raise InputError(f"augmentation.{key} may not exceed {limit} ({getattr(self, limit)}).")

    @property
    def changes_waveform(self) -> bool:
        return bool(self.noise_snr or self.speeds or any(self.band_drops) or any(self.chunk_drops))

    @property
    def spectrogram_key(self) -> str | None:
        """One of the keys that change the spectrogram, if any is set."""
        warps = ("time_stretch", "frequency_warp", "time_warp_frames")
        masks = ("frequency_masks", "time_masks", "time_masks_per_second")
        return next((key for key in (*warps, *masks) if getattr(self, key)), None)

    @property
    def copies(self) -> int:
        """How many rows of a batch one utterance fills."""
        return 2 if self.keep_clean else 1


@dataclass(frozen=True)
class Batching:
    size: PositiveCount = 128
    seconds: PositiveAmount | None = None  # of padded audio; `size` then only caps the utterances
    buckets: Annotated[int, Range(1, 10_000)] | None = None  # of durations, with log-normal edges
    elements: PositiveCount | None = None  # samples and token scores: a budget in place of `seconds`
    joined: PositiveCount = 1  # this many batches make one training step
    order: Literal["random", "ascending", "descending"] = "random"
    sortagrad: bool = True  # a random order ascends in the first epoch
    bucket_batches: PositiveCount = 1  # this many neighbouring batches exchange utterances each epoch
    max_utterance_seconds: Annotated[float, Range(0.1, 600)] = 120

    def __post_init__(self) -> None:
        if self.buckets and not self.seconds:
            raise InputError("batching.buckets needs batching.seconds. Give both, or set both to none.")
        if self.elements and self.seconds:
            raise InputError("batching.elements and batching.seconds are two budgets. Set one to none.")
