"""When each token was spoken, in frames, and how sure the model is of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deep_speech.core.timing import Attention
from deep_speech.ctc.alignment import state_classes, viterbi

SMOOTHING_FRAMES = 5


class TokenTimes(NamedTuple):
    starts: np.ndarray  # [U]
    ends: np.ndarray  # [U]: one past the last frame
    probabilities: np.ndarray  # [U]
    frames: int
    # [U, T], for attention: its spans have no gaps, so this tells a word from the pause beside it.
    focus: np.ndarray | None = None


def ctc_times(log_probs: np.ndarray, tokens: Sequence[int], blank: int) -> TokenTimes | None:
    """For log-probabilities [T, V]. None if the frames are too few to spell the tokens."""
    if (path := viterbi(log_probs, tokens, blank)) is None:
        return None
    labels = 2 * np.arange(len(tokens)) + 1
    starts, ends = np.searchsorted(path, labels), np.searchsorted(path, labels, side="right")
    return TokenTimes(starts, ends, _ctc_probabilities(log_probs, tokens, blank, path, starts), len(path))


def attention_times(attention: Attention) -> TokenTimes:
    weights = attention.weights  # [H, U + 1, T]
    # Standardising over the tokens cancels the frames that every token looks at.
    standard = (weights - weights.mean(axis=1, keepdims=True)) / (weights.std(axis=1, keepdims=True) + 1e-9)
    padded = np.pad(standard.mean(axis=0), [(0, 0), (SMOOTHING_FRAMES // 2,) * 2], mode="edge")
    scores = np.median(sliding_window_view(padded, SMOOTHING_FRAMES, axis=1), axis=-1)  # [U + 1, T]
    starts = monotonic_starts(scores)
    probabilities = np.exp(attention.log_probabilities)
    return TokenTimes(starts[:-1], starts[1:], probabilities, scores.shape[1], weights.mean(axis=0)[:-1])


def monotonic_starts(scores: np.ndarray) -> np.ndarray:
    """Dynamic time warping: where the best path through `scores` [U, T] enters each row.

    It runs from corner to corner, and each step goes right, down or both.
    """
    sums = np.cumsum(scores, axis=1, dtype=np.float64)
    best, columns = sums[0], np.arange(scores.shape[1])
    entries, diagonals = [], []
    for row, running in zip(scores[1:], sums[1:], strict=True):
        shifted = np.concatenate([[-np.inf], best[:-1]])
        entering = np.maximum(best, shifted) + row - running
        highest = np.maximum.accumulate(entering)
        entries.append(np.maximum.accumulate(np.where(entering == highest, columns, 0)))
        diagonals.append(shifted > best)
        best = highest + running
    starts, column = [], len(columns) - 1
    for entry, diagonal in zip(reversed(entries), reversed(diagonals), strict=True):
        starts.append(entry[column])
        column = starts[-1] - diagonal[starts[-1]]
    return np.array([0, *reversed(starts)])


def _ctc_probabilities(
    log_probs: np.ndarray, tokens: Sequence[int], blank: int, path: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """A token's peak, lowered by any rival between it and the next token.

    The blank and the tokens on either side are no rivals: they only move a boundary.
    """
    if not len(tokens):
        return np.zeros(0)
    frames, classes = np.arange(len(path)), state_classes(tokens, blank)
    on_path = np.exp(log_probs[frames, classes[path]])
    peaks = np.maximum.reduceat(np.where(path % 2, on_path, 0), starts)
    near = np.sort(classes[np.clip(path[:, None] + np.arange(-2, 3), 0, len(classes) - 1)], axis=1)  # [T, 5]
    is_new = np.diff(near, axis=1, prepend=-1) != 0
    agreeing = (np.exp(log_probs[frames[:, None], near]) * is_new).sum(axis=1)
    return peaks * np.minimum.reduceat(agreeing, starts)
