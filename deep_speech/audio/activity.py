"""Where audio may hold speech, whatever its level. In doubt, it does.

Syllables are bumps in the energy of some band: longer than a click, and over within a second or so.
Hiss, hum, tones and slow swells have none. Music, knocks and barking do, and are left to the model.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FRAME_SECONDS = 0.016
BAND_EDGES = (100, 400, 700, 1000, 1400, 1900, 2500, 3200, 4000)  # Hz
CLICK_FRAMES = 9
SYLLABLE_FRAMES = 95
LEAST_RISE_DECIBELS = 5.5
DYNAMIC_RANGE = 1e-5  # far under a frame's strongest band lie only leakage and rounding
SHORTEST_GAP_SECONDS = 3.0
MARGIN_SECONDS = 0.75
LEVEL_SECONDS = 0.01
FAINT_PEAK, RAISED_PEAK = 0.01, 0.1


def speech_spans(samples: np.ndarray, sample_rate: int) -> list[tuple[int, int]]:
    """Ranges of samples that leave out only long stretches without a syllable."""
    hop = round(FRAME_SECONDS * sample_rate)
    if len(samples) < hop * (CLICK_FRAMES + 1):  # too short to judge
        return [(0, len(samples))] if samples.any() else []
    active = (np.flatnonzero(_rises(samples, sample_rate, hop) > LEAST_RISE_DECIBELS) + 1) * hop
    if not active.size:
        return []
    gap, margin = SHORTEST_GAP_SECONDS * sample_rate, round(MARGIN_SECONDS * sample_rate)
    runs = np.split(active, np.flatnonzero(np.diff(active) > gap) + 1)
    return [
        (
            int(run[0]) - margin if run[0] > gap else 0,
            int(run[-1]) + margin if len(samples) - run[-1] > gap else len(samples),
        )
        for run in runs
    ]


def audible(samples: np.ndarray) -> np.ndarray:
    """A copy, made louder if it is so faint that a model might take it for silence."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * (RAISED_PEAK / peak if 1e-20 < peak < FAINT_PEAK else 1.0)


def sounding(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """For every `LEVEL_SECONDS`, whether it stands out from the pauses of these samples."""
    hop = round(LEVEL_SECONDS * sample_rate)
    frames = _without_rumble(samples)[: len(samples) // hop * hop].reshape(-1, hop)
    levels = _decibels(np.square(frames).mean(axis=1))
    if not levels.size:
        return np.zeros(0, bool)
    floor, peak = np.percentile(levels, [5, 95])
    floor = max(floor, peak - 45)
    return levels > floor + 0.25 * (peak - floor)


def _rises(samples: np.ndarray, sample_rate: int, hop: int) -> np.ndarray:
    """[T]: by how many decibels each frame tops its surroundings, in the band where it does most."""
    frames = sliding_window_view(_without_rumble(samples), 2 * hop)[::hop] * np.hanning(2 * hop).astype(
        np.float32
    )
    power = np.square(np.abs(np.fft.rfft(frames)))  # [T, bins]
    power += DYNAMIC_RANGE * power.max(axis=1, keepdims=True) + 1e-20
    # With every bin at one level, a band averages over all of its bins, so steady noise barely moves it.
    power /= np.exp(np.log(power).mean(axis=0))
    edges = [round(edge * 2 * hop / sample_rate) for edge in BAND_EDGES if edge <= sample_rate / 2]
    bands = _decibels(np.add.reduceat(power[:, : edges[-1]], edges[:-1], axis=1))  # [T, bands]
    smooth = _rolling(np.median, bands, CLICK_FRAMES)
    background = _rolling(np.max, _rolling(np.min, smooth, SYLLABLE_FRAMES), SYLLABLE_FRAMES)
    return (smooth - background).max(axis=1)


def _without_rumble(samples: np.ndarray) -> np.ndarray:
    return np.diff(samples, prepend=samples[:1])


def _rolling(reduce: Callable[..., np.ndarray], values: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(values, [(width // 2, width // 2), (0, 0)], mode="reflect")
    return reduce(sliding_window_view(padded, width, axis=0), axis=-1)


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + 1e-20)
