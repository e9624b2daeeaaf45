import gc
import json
import logging
import os
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from deep_speech.commands import cli
from deep_speech.core.backend import start_tensorflow
from tests.support import last_json, run_process

# These start first, so that no core is left with a long file at the end.
LONGEST_FILES = ("test_training_faults", "test_recipes", "test_loop", "test_formats", "test_resume")

start_tensorflow()  # before another conftest.py can import it with other settings


@pytest.fixture(scope="session")
def real_data():
    """The folder of real speech, which is not part of the project."""
    folder = os.environ.get("DEEP_SPEECH_TEST_DATA")
    if not folder:
        pytest.skip("set DEEP_SPEECH_TEST_DATA to a folder of real speech (docs/development.md)")
    return Path(folder).resolve()


def pytest_configure(config):
    """Two logical CPUs, so that whatever trains inside this process does so on two replicas."""
    config.option.loadscopereorder = False  # xdist would order the files by their number of tests
    gc.set_threshold(200_000)  # as `cli.main` does, since tracing makes millions of objects
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session", autouse=True)
def own_audio_checks(tmp_path_factory):
    """Keeps the audio check's memory out of the home folder, in child processes too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEEP_SPEECH_CHECKS", str(tmp_path_factory.mktemp("checks")))
        yield


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """`train --demo`, run once as a user runs it: its folder, and the finished process."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, record = shared / "demo", shared / "demo.json"
    with FileLock(shared / "demo.lock"):
        if not record.exists():
            folder.mkdir()
            process = run_process("train", "--demo", "--export_dir=exported", cwd=folder)
            record.write_text(json.dumps(vars(process)))
    process = subprocess.CompletedProcess(**json.loads(record.read_text()))
    assert process.returncode == 0, process.stderr
    return folder, process


@pytest.fixture(scope="session")
def demo_model(demo_run):
    folder, process = demo_run
    return folder / last_json(process.stdout)["model_dir"]


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a verb in this process, in an empty folder. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = cli.run(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def restore_logging():
    """A verb routes the package's log to standard error, which would hide it from later tests."""
    yield
    logger = logging.getLogger("deep_speech")
    logger.handlers, logger.propagate = [], True


@pytest.fixture(params=["plain", "as_if_wide"])
def either_product(request, monkeypatch):
    """Also sends a small layer's products the way of those whose width is a multiple of 1,024."""
    if request.param == "as_if_wide":
        monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
        values = {"COLLIDING_WIDTH": 1, "PANEL_COLUMNS": 1, "LEAST_FOR_PANELS": 0, "NARROW": range(100)}
        for name, value in values.items():
            monkeypatch.setattr(f"deep_speech.layers.products.{name}", value)
