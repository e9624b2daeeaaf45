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


@dataclass(frozen=True)
class Features:
    kind: Literal["linear", "log_mel"] = "linear"
    sample_rate: Annotated[int, Range(1000, 192_000)] = 16000
    window_ms: Annotated[float, Range(2, 1000)] = 20
    stride_ms: Annotated[float, Range(1, 1000)] = 10
    max_frequency: PositiveAmount | None = None
    mel_bands: Annotated[int, Range(1, 512)] = 80

    def __post_init__(self) -> None:
        if self.stride_ms > self.window_ms:
            raise InputError(f"stride_ms ({self.stride_ms}) may not exceed window_ms ({self.window_ms}).")
        if self.top_frequency > self.sample_rate / 2:
            raise InputError(f"max_frequency may not exceed half the sample rate, {self.sample_rate / 2} Hz.")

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
    def size(self) -> int:
        """Values in one frame."""
        if self.kind == "log_mel":
            return self.mel_bands
        return int(self.top_frequency * self.window / self.sample_rate) + 1


@dataclass(frozen=True)
class Augmentation:
    speeds: tuple[Annotated[float, Range(0.5, 2)], ...] = ()  # resampling: tempo and pitch together
    time_stretch: Annotated[float, Range(0, 0.5)] = 0  # tempo alone, by up to this share
    frequency_warp: Annotated[float, Range(0, 0.5)] = 0
    frequency_masks: Count = 0
    frequency_mask_bands: Count = 0
    time_masks_per_second: Amount = 0
    time_mask_frames: Count = 0
    ramp_steps: Count = 0  # masks grow to their full width over this many steps


@dataclass(frozen=True)
class Batching:
    size: PositiveCount = 128
    seconds: PositiveAmount | None = None  # of padded audio; `size` then only caps the utterances
    sortagrad: bool = True
    bucket_batches: PositiveCount = 1  # this many neighbouring batches exchange utterances each epoch
    max_utterance_seconds: Annotated[float, Range(0.1, 600)] = 120
