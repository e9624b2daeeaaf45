import functools
import tarfile
from pathlib import Path

import numpy as np
import pytest

import deep_speech
from deep_speech.pipeline.padding import pad


@pytest.fixture(scope="session")
def whispers(tmp_path_factory):
    """What transformers wrote and computed; make_fixtures.py describes it."""
    folder = tmp_path_factory.mktemp("whisper")
    with tarfile.open(Path(__file__).with_name("fixtures.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def clips(whispers):
    return [clip / np.float32(32768) for clip in np.load(whispers / "audio.npz").values()]


@pytest.fixture(scope="session")
def untuned(whispers, clips):
    """A variant's model, and the features and lengths of both clips."""

    @functools.cache
    def load(name):
        recognizer = deep_speech.load(whispers / name, precision="float32")
        return recognizer.model, *recognizer.features(*pad(clips))

    return load
