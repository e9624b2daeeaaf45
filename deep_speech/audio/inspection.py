"""What an audio file holds, for people who look over a corpus."""

import hashlib
import os
from typing import NamedTuple

import numpy as np

from deep_speech.audio.reading import checked_finite, opened_audio

FULL_SCALE = 0.999


class AudioFacts(NamedTuple):
    seconds: float
    rate: int
    identity: str  # equal for files with the same samples; without decoding, only for the same file
    # These need decoding.
    channels: int | None = None
    peak: float | None = None
    clipped_share: float | None = None


def inspect_audio(path: str, decode: bool) -> AudioFacts:
    with opened_audio(path) as source:
        facts = AudioFacts(source.seconds(), source.rate, os.path.realpath(path))
    if not decode:
        return facts
    digest, channels, peak, clipped, samples = hashlib.sha256(), None, 0.0, 0, 0
    with opened_audio(path) as source:
        for block in source.blocks(0, None):  # [frames, channels]
            digest.update(np.ascontiguousarray(checked_finite(block)).data)
            levels = np.abs(block)
            channels, peak = block.shape[1], max(peak, float(levels.max()))
            clipped, samples = clipped + int(np.count_nonzero(levels >= FULL_SCALE)), samples + block.size
    identity = digest.hexdigest()[:32] if peak else facts.identity  # two silences are not one recording
    return AudioFacts(facts.seconds, facts.rate, identity, channels, peak, clipped / max(samples, 1))
