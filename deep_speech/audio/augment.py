"""Augmentation of one spectrogram. It draws only from the generator given, so it repeats exactly."""

from typing import NamedTuple

import numpy as np

from deep_speech.core.recipe import Augmentation

CUBIC_SHARPNESS = -0.75  # the parameter of Keys' kernel, as PyTorch sets it


class MaskStyle(NamedTuple):
    """The details in which versions of SpecAugment differ."""

    before_normalization: bool = False
    warps_first: bool = False
    warp_keeps_ends: bool = True  # resizing aligns the middles of the end frames, not their outer edges
    masks_fit: bool = True  # otherwise a mask starts anywhere, and is cut off at the edge
    fills_with_mean: bool = False


MASK_STYLES = {
    "plain": MaskStyle(),
    "speechbrain": MaskStyle(masks_fit=False, fills_with_mean=True),
    "espnet": MaskStyle(before_normalization=True, warps_first=True, warp_keeps_ends=False),
}


def distort(
    features: np.ndarray,
    seconds: float,
    step: int,
    config: Augmentation,
    random: np.random.Generator,
    batch_random: np.random.Generator,
) -> np.ndarray:
    """Stretches, warps and masks (SpecAugment) features [T, F], giving [T', F].

    `batch_random` draws alike for all utterances of a batch.
    """
    if step < config.spectrogram_start_step or not len(features):
        return features
    style = MASK_STYLES[config.mask_style]
    if config.time_stretch:
        tempo = batch_random if config.stretch_per == "batch" else random
        frames = round(len(features) * (1 + tempo.uniform(-config.time_stretch, config.time_stretch)))
        features = features[np.linspace(0, len(features) - 1, frames).round().astype(int)]
    if config.frequency_warp:
        factor = 1 + random.uniform(-config.frequency_warp, config.frequency_warp)
        features = _warp_frequency(features, factor)
    if style.warps_first:
        features = _warp_time(features, config.time_warp_frames, style, random)
    features = features.copy()
    strength = min(1, (step - config.spectrogram_start_step + 1) / (config.ramp_steps + 1))
    # Rounding at random gives short and long utterances the same density of masks.
    time_masks = config.time_masks + int(config.time_masks_per_second * seconds + random.random())
    for values, count, narrowest, widest in (
        (features, time_masks, config.time_mask_min_frames, config.time_mask_frames),
        (features.T, config.frequency_masks, config.frequency_mask_min_bands, config.frequency_mask_bands),
    ):
        _mask_rows(values, count, round(narrowest * strength), round(widest * strength), style, random)
    return features if style.warps_first else _warp_time(features, config.time_warp_frames, style, random)


def resize_cubic(features: np.ndarray, frames: int, keeps_ends: bool) -> np.ndarray:
    """[T, F] to [frames, F] by cubic convolution: a bicubic resize that leaves the bands as they are."""
    last = len(features) - 1
    if keeps_ends:
        source = np.linspace(0, last, frames)
    else:
        source = (np.arange(frames) + 0.5) * len(features) / frames - 0.5
    neighbours = np.floor(source).astype(int) + np.arange(-1, 3)[:, None]  # [4, frames]
    distance = np.abs(neighbours - source)
    near = ((CUBIC_SHARPNESS + 2) * distance - (CUBIC_SHARPNESS + 3)) * distance**2 + 1
    far = CUBIC_SHARPNESS * (distance - 1) * (distance - 2) ** 2
    weights = np.where(distance <= 1, near, far).astype(np.float32)
    return np.einsum("nt,ntf->tf", weights, features[neighbours.clip(0, last)])


def _warp_time(features: np.ndarray, reach: int, style: MaskStyle, random: np.random.Generator) -> np.ndarray:
    """Moves one frame by up to `reach` frames, and resizes what lies on either side of it."""
    frames = len(features)
    if not 0 < 2 * reach < frames:
        return features
    centre = int(random.integers(reach, frames - reach))
    moved = centre + int(random.integers(1 - reach, reach + 1))
    sides = ((features[:centre], moved), (features[centre:], frames - moved))
    return np.concatenate([resize_cubic(side, length, style.warp_keeps_ends) for side, length in sides])


def _warp_frequency(features: np.ndarray, factor: float) -> np.ndarray:
    """Reads band k from k * factor, as if the vocal tract had another length."""
    last = features.shape[1] - 1
    source = np.minimum(np.arange(last + 1) * factor, last)
    below = source.astype(int)
    share = (source - below).astype(np.float32)
    return features[:, below] * (1 - share) + features[:, np.minimum(below + 1, last)] * share


def _mask_rows(
    values: np.ndarray, count: int, narrowest: int, widest: int, style: MaskStyle, random: np.random.Generator
) -> None:
    rows = len(values)
    fill = values.mean() if style.fills_with_mean else 0
    for _ in range(count):
        width = random.integers(min(narrowest, rows), min(widest, rows) + 1)
        start = random.integers(rows - width + 1 if style.masks_fit else rows)
        values[start : start + width] = fill
