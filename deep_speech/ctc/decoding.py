"""From a CTC model's frame probabilities to hypotheses: every way of decoding, for every such model."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Classes
from deep_speech.ctc.beam import prefix_beam_search
from deep_speech.words.ngram import NgramModel
from deep_speech.words.scorer import word_scorer

if TYPE_CHECKING:
    import tensorflow as tf

    from deep_speech.core.model import LanguageModel


@runtime_checkable
class CtcModel(Protocol):
    """A recogniser with a CTC head."""

    def log_probabilities(self, features: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Float32 [B, T', V], and each utterance's number of frames [B]."""


def ctc_hypotheses(
    log_probs: tf.Tensor | np.ndarray,  # float32 [B, T, V]
    lengths: tf.Tensor | np.ndarray | Sequence[int],  # [B]
    classes: Classes,
    search: Search,
    lm: LanguageModel | NgramModel | None = None,
) -> list[list[Hypothesis]]:
    """For each utterance at least one hypothesis, the best first, from its own frames alone."""
    log_probs, lengths = np.asarray(log_probs), np.asarray(lengths, np.int32)
    if lm is not None and search.lm_weight and not isinstance(lm, NgramModel):
        return lm.search_ctc(log_probs, lengths, search)
    utterances = [frames[:length] for frames, length in zip(log_probs, lengths, strict=True)]
    words = word_scorer(search, classes, lm)
    if search.beam_size == 1 and not words:
        return [[Hypothesis(_best_path_labels(frames, classes.blank))] for frames in utterances]
    return [prefix_beam_search(frames, classes.blank, search, words) for frames in utterances]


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
