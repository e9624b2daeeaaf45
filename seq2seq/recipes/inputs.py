"""The features, augmentation and batches of the published recipes. docs/features.md defines them."""

from dataclasses import replace

from deep_speech.core.recipe import Augmentation, Batching, Features

LIBRISPEECH_FEATURES = Features(kind="speechbrain_mel", window_ms=25, normalization="global")
CRDNN_FEATURES = replace(LIBRISPEECH_FEATURES, mel_bands=40)
LARGE_FEATURES = replace(LIBRISPEECH_FEATURES, window_ms=32)
GIGASPEECH_FEATURES = Features(kind="espnet_mel", window_ms=32, stride_ms=16, normalization="global")

_SPEEDS = (0.95, 1.0, 1.05)

WAVEFORM_CHAIN = Augmentation(
    noise_snr=(0, 15),
    speeds=_SPEEDS,
    speed_per="batch",
    band_drops=(1, 3),
    chunk_drops=(1, 5),
    keep_clean=True,
)
LIBRISPEECH_MASKS = Augmentation(
    speeds=_SPEEDS,
    time_warp_frames=5,
    frequency_masks=4,
    frequency_mask_min_bands=10,
    frequency_mask_bands=19,
    time_masks=4,
    time_mask_min_frames=15,
    time_mask_frames=24,
    mask_style="speechbrain",
)
LATE_LIBRISPEECH_MASKS = replace(LIBRISPEECH_MASKS, spectrogram_start_step=8000)
GIGASPEECH_MASKS = Augmentation(
    time_warp_frames=5,
    frequency_masks=2,
    frequency_mask_bands=29,
    time_masks=2,
    time_mask_frames=39,
    mask_style="espnet",
)

CRDNN_BATCHING = Batching(size=8, order="ascending")
# The budget is shared by all GPUs, so only accumulation joins batches. It is met long before `size`.
GIGASPEECH_BATCHING = Batching(size=10_000, elements=35_000_000, joined=4, sortagrad=False)


def dynamic_batches(seconds: float, joined: int = 1, cap: int = 128) -> Batching:
    """LibriSpeech's batches. `seconds` and `cap` are one GPU's, and `joined` is GPUs times accumulation."""
    return Batching(size=cap, seconds=seconds, buckets=200, joined=joined, sortagrad=False)
