"""The likeliest way in which a CTC model's frames spell known labels."""

from collections.abc import Sequence

import numpy as np

from deep_speech.ctc.decoding import frames_needed

LEAST_LOG_PROBABILITY = -1e4  # keeps a path open where a model rules a label out


def viterbi(log_probs: np.ndarray, labels: Sequence[int], blank: int) -> np.ndarray | None:
    """For log-probabilities [T, V], each frame's state [T], or None if there are too few frames.

    State 2u + 1 is label u, and the even states are the blanks around the labels.
    """
    frames, states = len(log_probs), 2 * len(labels) + 1
    if frames < max(frames_needed(labels), 1):
        return None
    classes = state_classes(labels, blank)
    emitted = np.maximum(log_probs[:, classes], LEAST_LOG_PROBABILITY)  # [T, states]
    # A path may skip the blank between two labels that differ.
    skip = np.where(classes != np.roll(classes, 2), 0, -np.inf)
    best = np.full((frames + 1, states + 2), -np.inf)  # two states of padding on the left
    best[0, 2] = 0
    for before, after, scores in zip(best, best[1:], emitted, strict=False):
        np.add(np.maximum(np.maximum(before[2:], before[1:-1]), before[:-2] + skip), scores, out=after[2:])
    path = np.empty(frames, np.int64)
    state = states - 1 - int(best[-1, -2] > best[-1, -1])
    for frame in reversed(range(frames)):
        path[frame] = state
        skipped, stepped, stayed = best[frame, state : state + 3].tolist()
        ways = [stayed, stepped, skipped + skip[state]]
        state -= ways.index(max(ways))
    return path


def state_classes(labels: Sequence[int], blank: int) -> np.ndarray:
    classes = np.full(2 * len(labels) + 1, blank)
    classes[1::2] = labels
    return classes
