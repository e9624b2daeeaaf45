"""From a CTC model's frame probabilities to labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import MAX_BEAM_SIZE, Search
from deep_speech.core.tokenizer import Classes
from deep_speech.ctc.beam import prefix_beam_search


@runtime_checkable
class CtcModel(Protocol):
    """A recogniser with a CTC head."""

    def log_probabilities(self, features: Any, lengths: Any) -> tuple[Any, Any]:
        """Float32 [B, T', V], and each utterance's number of frames [B]."""


def ctc_hypotheses(
    log_probs: Any, lengths: Any, classes: Classes, search: Search, lm: Any = None
) -> list[list[Hypothesis]]:
    if lm is not None:
        raise InputError("This model decodes without a language model. Leave out --lm.")
    best = decode(log_probs, np.asarray(lengths), classes.blank, search.beam_size)
    return [[Hypothesis(tokens)] for tokens in best]


def decode(
    log_probs: np.ndarray,  # float32 [batch, frames, classes]
    lengths: np.ndarray | Sequence[int],  # [batch]
    blank: int,
    beam_size: int = 1,
) -> list[list[int]]:
    """Each utterance's labels, from its own frames alone: greedy at width 1, else by prefix beam search."""
    if not 1 <= beam_size <= MAX_BEAM_SIZE:
        raise InputError(f"The beam size is {beam_size}. Choose one from 1 (greedy) to {MAX_BEAM_SIZE}.")
    utterances = [frames[:length] for frames, length in zip(np.asarray(log_probs), lengths, strict=True)]
    if beam_size == 1:
        return [_best_path_labels(frames, blank) for frames in utterances]
    return [prefix_beam_search(frames, blank, beam_size) for frames in utterances]


def frames_needed(labels: Sequence[int] | np.ndarray) -> int:
    """The fewest frames that can spell `labels`: one each, and a blank between equal neighbours."""
    return len(labels) + sum(1 for left, right in pairwise(labels) if left == right)


def why_unalignable(frames: int, labels: Sequence[int]) -> str | None:
    if frames >= (needed := frames_needed(labels)):
        return None
    return f"the audio is too short for its transcript: it gives {frames} output frames and needs {needed}"


def _best_path_labels(log_probs: np.ndarray, blank: int) -> list[int]:
    path = log_probs.argmax(axis=-1)  # [frames]
    starts_run = np.diff(path, prepend=blank) != 0
    return path[starts_run & (path != blank)].tolist()
