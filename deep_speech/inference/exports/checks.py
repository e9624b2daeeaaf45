"""Comparing what an export makes of some speech with what its checkpoint does."""

import logging
import os
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deep_speech.audio.pauses import filled
from deep_speech.audio.reading import stream_audio
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.corpora.demo import demo_manifests
from deep_speech.inference.batches import longest_part_seconds

logger = logging.getLogger(__name__)

DEMO_CLIPS = ("dev-002.opus", "dev-009.opus", "dev-003.opus")  # three lengths
# The most `drift` that an export may show. docs/exporting.md has measured values.
MAX_FLOAT_DRIFT, MAX_INT8_DRIFT = 0.001, 0.25


class Clip(NamedTuple):
    name: str
    samples: np.ndarray


class Check(NamedTuple):
    """What the check of an export found."""

    clips: int
    same_text: int  # all of them, unless the export is in int8
    drift: float | None = None  # for LiteRT


def read_clips(paths: Sequence[str | os.PathLike], recipe: Recipe) -> list[Clip]:
    """The start of each file, as much as is never cut; or else synthetic speech from the demo."""
    rate = recipe.features.sample_rate
    most = round(rate * longest_part_seconds(recipe.model))
    demo = [demo_manifests()[1].with_name("audio") / name for name in DEMO_CLIPS]
    return [
        Clip(os.fspath(path), filled(np.zeros(0, np.float32), stream_audio(path, rate), most)[:most])
        for path in map(os.path.expanduser, paths or demo)
    ]


def check_texts(clips: Sequence[Clip], expected: Sequence[str], found: Sequence[str]) -> Check:
    for clip, wanted, text in zip(clips, expected, found, strict=True):
        # TensorFlow cannot compose a letter with its accent, as a pretrained model's tokenizer does.
        if unicodedata.normalize("NFC", wanted) != unicodedata.normalize("NFC", text):
            raise failure(f"in {clip.name} it hears {text!r}, where it should hear {wanted!r}")
    if not any(expected):
        logger.warning(
            "The model hears no words in the audio that checks the export, so the check shows little. "
            "Name some speech that it knows with --check_audio."
        )
    return Check(len(clips), len(clips))


def check_frames(
    expected: Sequence[np.ndarray], found: Sequence[np.ndarray], blank: int, int8: bool
) -> float:
    """The `drift` of each clip's log probabilities [T, V], taken together."""
    if (shapes := [frames.shape for frames in found]) != (wanted := [frames.shape for frames in expected]):
        raise failure(f"its probabilities have the shapes {shapes}, not {wanted}")
    share = drift(np.concatenate(expected), np.concatenate(found), blank)
    if not share <= (limit := MAX_INT8_DRIFT if int8 else MAX_FLOAT_DRIFT):  # NaN fails too
        mend = " Leave out --int8, or name speech that the model knows with --check_audio." * int8
        raise failure(f"its probabilities drift by {share:.1%}, and {limit:.1%} is allowed", mend)
    return share


def drift(expected: np.ndarray, found: np.ndarray, blank: int) -> float:
    """The probability that moves to another class, as a share of that which is not the blank's.

    Most frames are blank, so in a plain mean an export that hears nothing could pass.
    """
    before, after = np.exp(expected), np.exp(found)
    return float(np.abs(after - before).sum() / 2 / max((1 - before[:, blank]).sum(), 1))


def failure(problem: str, mend: str = "") -> InputError:
    return InputError(f"The export does not match its checkpoint: {problem}. Nothing was written.{mend}")
