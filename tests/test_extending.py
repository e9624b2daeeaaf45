"""The package in examples/, installed as a user installs it, but into a temporary folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import deep_speech
from tests.support import data_flags, last_json

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "gated_encoder"
FILES = ("pyproject.toml", "gated_encoder/__init__.py", "gated_encoder/encoder.py")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    offline = [
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    source = shutil.copytree(EXAMPLE, folder / "source")  # building leaves files behind
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, f"--target={folder / 'site'}", source], check=True
    )
    return folder / "site"


def test_the_example_is_short_and_the_docs_show_all_of_it():
    texts = [(EXAMPLE / name).read_text() for name in FILES]
    assert sum(text.count("\n") for text in texts) < 50
    assert all(text in (ROOT / "docs" / "extending.md").read_text() for text in texts)


def test_it_trains_and_reloads_and_a_machine_without_it_is_told(site, command, monkeypatch, tmp_path):
    with monkeypatch.context() as installed:
        installed.syspath_prepend(site)
        flags = [
            "--recipe=gated_ctc",
            "--set=model.width=32",
            "--set=model.encoder_layers=2",
            "--model_dir=run",
        ]
        flags += ["--train_epochs=60", "--epochs_between_evals=60", "--precision=float32", "--beam_size=1"]
        train, _ = data_flags(tmp_path, 2, 1)
        status, output, errors = command("train", *flags, train, "--eval_data_dir=train.tsv")
        assert status == 0, errors
        assert last_json(output)["cer"] < 0.5
        shutil.move("run/best", "moved")
        _, scored, _ = command("evaluate", "--model=moved", "--manifest=train.tsv", "--precision=float32")
        assert last_json(scored)["cer"] == last_json(output)["cer"]

        model = deep_speech.load("moved", precision="float32").model
        assert type(model.encoder).__module__ == "gated_encoder.encoder"
        features = np.random.default_rng(0).standard_normal((2, 90, 64), np.float32)
        alone, _ = model.log_probabilities(features[:1, :41], [41])
        padded, lengths = model.log_probabilities(features, [41, 90])
        np.testing.assert_allclose(padded[0, : lengths[0]], alone[0], atol=1e-3)
    status, _, errors = command("evaluate", "--model=moved", "--manifest=train.tsv")
    assert status == 2 and "'gated'" in errors and "install that package" in errors


def test_a_name_that_two_packages_register_is_refused(command, monkeypatch, tmp_path):
    info = tmp_path / "rival-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: rival\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[deep_speech.recipe]\nds2 = rival:RECIPE\n")
    monkeypatch.syspath_prepend(tmp_path)
    status, _, errors = command("train", "--recipe=ds2")
    assert status == 2 and "deep_speech.ds2.recipes:DS2 and rival:RECIPE" in errors
