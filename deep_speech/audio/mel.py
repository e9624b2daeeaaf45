"""Mel filters, as each kind of features draws them."""

import numpy as np

from deep_speech.core.recipe import Features

# Slaney's scale takes 15 mels to reach 1 kHz, evenly, and then 27 for each factor of 6.4.
KNEE_HERTZ, KNEE_MELS = 1000, 15
LOG_PER_MEL = np.log(6.4) / 27


def mel_filters(config: Features) -> np.ndarray:
    """Triangles, evenly spaced on a mel scale: [FFT bins, bands]."""
    follows_slaney = config.kind in ("espnet_mel", "whisper")
    spaced = _slaney_points if follows_slaney else _htk_points
    points = spaced(config.top_frequency, config.mel_bands + 2)
    corners = np.stack([points[:-2], points[1:-1], points[2:]], axis=1)  # [bands, 3]
    if config.kind == "speechbrain_mel":  # each falls as steeply as it rises
        corners[:, 2] = 2 * corners[:, 1] - corners[:, 0]
    bins = np.fft.rfftfreq(config.window, 1 / config.sample_rate)
    filters = np.stack([np.interp(bins, triangle, [0, 1, 0]) for triangle in corners], axis=1)
    if follows_slaney:  # an area of 1, where the others have a peak of 1
        filters *= 2 / (corners[:, 2] - corners[:, 0])
    return filters.astype(np.float32)


def _htk_points(top_frequency: float, count: int) -> np.ndarray:
    return 700 * (10 ** np.linspace(0, np.log10(1 + top_frequency / 700), count) - 1)


def _slaney_points(top_frequency: float, count: int) -> np.ndarray:
    top = top_frequency / KNEE_HERTZ
    mels = np.linspace(0, KNEE_MELS * top if top < 1 else KNEE_MELS + np.log(top) / LOG_PER_MEL, count)
    return KNEE_HERTZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, np.exp((mels - KNEE_MELS) * LOG_PER_MEL))
