"""Test sets, --test_only, and which commands are the same run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from deep_speech.core import registry
from deep_speech.inference.stored import StoredModel
from deep_speech.training.identity import Identity
from deep_speech.training.options import resolve_recipe
from deep_speech.training.retuned import as_begun
from seq2seq.model import Seq2Seq
from tests.support import TINY, data_flags, demo_rows, last_json, log_records, write_rows

ROOT = Path(__file__).parents[2]
ATTENTION = """
parent: conformer_small
model: {width: 8, heads: 1, encoder_layers: 1, decoder_layers: 1, feed_forward: 8, decoder_feed_forward: 8}
model.convolutions: [{channels: 2}, {channels: 2}]
features.mel_bands: 20
tokens.size: 30
augmentation.noise_snr: [0, 15]
search: {beam_size: 3, lm_weight: 0.5, max_length_ratio: 0.1}
validation: {beam_size: 1, lm_weight: 0}
precision: float32
"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "test_reports" not in path.parts)
    return {path: path.read_bytes() for path in files}


def test_test_sets_are_scored_after_training_and_again_without_it(command, tmp_path):
    flags = ["train", *TINY, *data_flags(tmp_path, 5, 3), "--train_epochs=1"]
    status, _, errors = command(*flags, "--test_only")
    assert (status, "finds no trained model" in errors, Path("runs").exists()) == (2, True, False)
    write_rows(tmp_path / "bad.tsv", [("gone.wav", "go")])
    status, _, errors = command(*flags, "--test_data_dir=bad.tsv")
    assert (status, "gone.wav" in errors, Path("runs").exists()) == (2, True, False)

    write_rows(tmp_path / "test.tsv", demo_rows("dev", 7)[3:])
    status, output, errors = command(*flags, "--test_data_dir=dev.tsv,test.tsv")
    trained = last_json(output)
    run, dev, test = Path(trained["model_dir"]), trained["tests"]["dev"], trained["tests"]["test"]
    assert (dev["tuned_on"], dev["cer"], test["tuned_on"], test["utterances"]) == (
        True,
        trained["cer"],
        False,
        4,
    )
    assert "dev (tuned on" in errors
    assert (run / "test_reports" / "test" / "wer_test.txt").exists()

    before = contents(run)
    for way in (flags, ["train", f"--model_dir={run}"]):
        again = last_json(command(*way, "--test_only", "--test_data_dir=test.tsv", "--beam_size=4")[1])
        scored = last_json(command("evaluate", f"--model={run}", "--manifest=test.tsv", "--beam_size=4")[1])
        assert again["tests"]["test"]["cer"] == scored["cer"]
        assert (again["model_dir"], again["global_step"], again["wer"]) == (str(run), 2, trained["wer"])
    assert contents(run) == before
    status, _, errors = command(*flags, "--test_only", "--seed=2")
    assert (status, "differs in seed" in errors) == (2, True)


def test_an_attention_run_validates_cheaply_and_takes_an_lm_afterwards(command, tmp_path, monkeypatch):
    searches, hypotheses = [], Seq2Seq.hypotheses

    def spying(model, features, lengths, search, lm=None):
        searches.append((search.beam_size, lm is not None))
        return hypotheses(model, features, lengths, search, lm)

    monkeypatch.setattr(Seq2Seq, "hypotheses", spying)
    Path("tiny.yaml").write_text(ATTENTION)
    Path("noise").mkdir()
    soundfile.write("noise/hum.wav", np.sin(np.arange(8000)) / 4, 16000)
    flags = [
        "train",
        "--recipe=tiny.yaml",
        *data_flags(tmp_path, 12, 2),
        "--train_epochs=2",
        "--noise_dir=noise",
    ]
    status, output, errors = command(*flags)
    assert status == 0, errors
    run = Path(last_json(output)["model_dir"])
    assert [len(log_records(run, event)) for event in ("accuracy", "evaluation", "average")] == [2, 1, 1]
    stored = StoredModel.read(run)
    assert stored.statistics.mean.shape == (20,)
    assert set(searches) == {(1, False)}

    lm = registry.lookup("lm_recipe", "lm_fast")
    weights = lm.model.build(lm.features.size, stored.tokenizer, "float32", 0).weights
    StoredModel(lm, stored.tokenizer, {weight.path: weight.numpy() for weight in weights}).write(Path("lm"))
    status, output, errors = command(*flags, "--lm=lm", "--test_data_dir=dev.tsv", "--set=search.beam_size=2")
    assert (status, last_json(output)["model_dir"], "met this limit" in errors) == (0, str(run), True)
    assert set(searches) == {(1, False), (2, True)}
    renewed = StoredModel.read(run)
    assert (renewed.digest, renewed.recipe.search.beam_size, renewed.lm is None) == (stored.digest, 2, False)


def test_only_the_search_that_validation_uses_makes_another_run():
    def folder(changes=(), lm=None, **options):
        return Identity(resolve_recipe("conformer_small", options, dict(changes)), "data", None, lm).folder()

    same = [{"search.beam_size": 5}, {"search.lm_weight": 0.1}, {"data.test": "a.tsv"}, {"data.lm": "lm"}]
    assert {folder(changes) for changes in same} == {folder()}
    others = [
        folder({"validation.beam_size": 2}),
        folder({"search.length_normalization": False}),
        folder(lm="a"),
    ]
    assert len({folder(), *others}) == 4
    assert folder(beam_size=2) == others[0]


def test_the_command_of_release_1_finds_its_folder_under_the_old_hash(command):
    old = shutil.copytree(ROOT / "tests" / "stored" / "run-v1", "runs/ds2_fast-0123456789")
    recipe = json.loads(Path(old, "run.json").read_text())["recipe"]
    changes = {key: recipe[key] for key in ("model", "features", "augmentation", "precision")}
    Path("ds2_fast.yaml").write_text(json.dumps({"parent": "ds2_fast", **changes}))
    status, output, errors = command("train", "--recipe=ds2_fast.yaml", "--demo", "--train_epochs=3")
    assert (status, last_json(output)["model_dir"], "met this limit" in errors) == (0, old, True)
    assert list(Path("runs").iterdir()) == [Path(old)]


def test_a_run_of_release_1_keeps_the_values_that_ds2_fast_had_then(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    then = {"model.dropout": 0.1, "optimizer.hold_steps": None, "optimizer.muon_filters": False}
    then |= {"augmentation.stretch_per": "utterance", "run.kept_features_gigabytes": 0}

    def identity(changes):
        return Identity(resolve_recipe("ds2_fast", {}, changes), "data", None)

    def store(changes):
        (folder := identity(changes).folder()).mkdir(parents=True)
        identity(changes).write(folder)

    store({"model.dropout": 0.1})  # someone's experiment
    assert as_begun(identity({})) == identity({})
    store(then)
    assert as_begun(identity({})) == identity(then)
    assert as_begun(identity({"seed": 2})) == identity({"seed": 2})
    store({})
    assert as_begun(identity({})) == identity({})


@pytest.mark.parametrize("flag", ["--rnn_type=lstm", "--rnn_hidden_size=8", "--nouse_bias"])
def test_a_flag_of_the_ds2_network_is_refused_for_another(command, flag):
    status, _, errors = command("train", "--recipe=conformer_small", "--demo", flag)
    assert (status, "flag of the DeepSpeech2 network" in errors) == (2, True)


def test_the_seq2seq_script_has_its_own_default_and_no_ds2_flags(tmp_path):
    def script(*flags):
        program = [sys.executable, "-X", "importtime", ROOT / "seq2seq" / "train.py", *flags]
        return subprocess.run(program, capture_output=True, text=True, cwd=tmp_path)

    shown = script("--help")
    assert ("test_only" in shown.stdout, "rnn_type" in shown.stdout) == (True, False)
    assert not any(f" {module}\n" in shown.stderr for module in ("tensorflow", "pandas", "numpy"))
    assert "no key 'model.blank_bias'" in script("--demo", "--set=model.blank_bias=1").stderr
