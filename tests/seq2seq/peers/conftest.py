"""What SpeechBrain and ESPnet wrote and computed; make_fixtures.py describes it."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def peers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    with tarfile.open(Path(__file__).with_name("fixtures.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def source(peers, tmp_path):
    """Copies a case's files to source/, where a test may spoil them. Gives the flags that convert them."""

    def copy(name):
        shutil.copytree(peers / name / "source", tmp_path / "source")
        case = json.loads((peers / name / "case.json").read_text())
        changes = [f"--set={change}" for change in case["changes"]]
        return [f"--recipe={case['recipe']}", *changes, "--source=source", "--out=out"]

    return copy
