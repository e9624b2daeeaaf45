"""Audio small enough to travel inside a page."""

import base64
import io
import logging
from collections.abc import Sequence
from typing import NamedTuple

import av
import numpy as np

from deep_speech.audio.reading import audio_seconds, read_audio
from deep_speech.core.errors import InputError
from deep_speech.scoring.origins import Origin

logger = logging.getLogger(__name__)

MAX_SECONDS = 30
SAMPLE_RATE = 16_000
BIT_RATE = 32_000
ENCODER_OPTIONS = {"compression_level": "5"}  # a middling effort; libsndfile's encoder takes thrice as long


class Clip(NamedTuple):
    source: str = ""  # a data: address
    note: str = ""


def make_clips(origins: Sequence[Origin]) -> list[Clip]:
    """Audio that cannot be read costs only its own player."""
    clips, failures = [], []
    for origin in origins:
        try:
            clips.append(_clip(origin) if origin.path else Clip())
        except InputError as error:
            clips.append(Clip(note="audio missing or unreadable"))
            failures.append(error)
    if failures:
        logger.warning(
            f"The page lacks the audio of {len(failures)} of its utterances. The first: {failures[0]} "
            "If the corpus has moved, give `report` its manifest as --manifest."
        )
    return clips


def _clip(origin: Origin) -> Clip:
    limit = (origin.start or 0) + MAX_SECONDS
    is_cut = (origin.end or audio_seconds(origin.path)) > limit
    samples = read_audio(origin.path, SAMPLE_RATE, origin.start, limit if is_cut else origin.end)
    if not len(samples):
        return Clip(note="the audio is empty")
    source = "data:audio/mpeg;base64," + base64.b64encode(_mp3(samples)).decode()
    return Clip(source, f"the first {MAX_SECONDS} s" if is_cut else "")


def _mp3(samples: np.ndarray) -> bytes:
    """The compressed format that every browser plays."""
    frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(encoded := io.BytesIO(), "w", format="mp3") as file:
        stream = file.add_stream("mp3", SAMPLE_RATE, ENCODER_OPTIONS, layout="mono", bit_rate=BIT_RATE)
        file.mux(stream.encode(frame) + stream.encode(None))
    return encoded.getvalue()
