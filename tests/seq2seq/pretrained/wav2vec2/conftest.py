"""Tiny checkpoints that transformers wrote, and what it computed; make_fixtures.py describes them."""

import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wav2vec2")
    shutil.unpack_archive(Path(__file__).with_name("fixtures.tar.xz"), folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def clips(checkpoints):
    return [samples / np.float32(32) for samples in np.load(checkpoints / "audio.npz").values()]


@pytest.fixture(scope="session")
def batch(clips):
    """The normalised clips [B, N, 1] and a row of no samples, with loud padding; and their lengths."""
    padded = np.random.default_rng(0).normal(0, 5, (len(clips) + 1, 25_000, 1)).astype(np.float32)
    for row, clip in zip(padded, clips, strict=False):
        row[: len(clip), 0] = (clip - clip.mean()) / clip.std()
    return padded, np.array([*map(len, clips), 0], np.int32)
