import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """What transformers wrote and computed; make_fixtures.py describes it."""
    folder = tmp_path_factory.mktemp("speechllm")
    with tarfile.open(Path(__file__).with_name("fixtures.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
