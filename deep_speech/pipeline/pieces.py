"""Cutting a step's batches into pieces that fit in memory, as many for each replica."""

from collections.abc import Sequence

import numpy as np

from deep_speech.core.recipe import Recipe


def seconds_that_fit(recipe: Recipe, classes: int, piece_bytes: float) -> float:
    """How much padded audio a piece may hold, allowing for augmentation to slow it down and to copy it."""
    config = recipe.augmentation
    growth = (1 + config.time_stretch) / min(config.speeds, default=1)
    if config.keep_clean:  # both copies are padded to the longer
        growth = config.copies * max(growth, 1)
    frames = piece_bytes / recipe.model.training_bytes_per_frame(recipe.features.size, classes)
    return frames / recipe.features.frames_per_second / growth


def pieces_needed(sizes: np.ndarray, longest: np.ndarray, piece_seconds: float) -> np.ndarray:
    """For batches of `sizes` utterances, the fewest pieces that fit."""
    rows_per_piece = np.clip(piece_seconds / longest, 1, sizes).astype(int)
    return -(-sizes // rows_per_piece)


def split_step(
    batches: Sequence[np.ndarray], durations: np.ndarray, piece_seconds: float, replicas: int
) -> list[np.ndarray]:
    """The rows of each piece. Some may be empty, and none mixes batches, whose durations differ."""
    sizes = np.array([len(rows) for rows in batches])
    longest = np.array([durations[rows].max() for rows in batches])
    counts = pieces_needed(sizes, longest, piece_seconds)
    for _ in range(-counts.sum() % replicas):  # replicas that would idle share the largest pieces
        counts[np.argmax((counts < sizes) * sizes * longest / counts)] += 1
    return [
        piece for rows, count in zip(batches, counts, strict=True) for piece in np.array_split(rows, count)
    ]


def pieces_of(own: range, pieces: list[np.ndarray], replicas: int) -> list[np.ndarray]:
    """Those that the replicas `own` take, as the pieces are dealt out to all in turn."""
    return [piece for place, piece in enumerate(pieces) if place % replicas in own]
