"""The other things that users store, as an earlier release wrote them. See make_examples.py."""

import hashlib
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from deep_speech.core.folder import FORMAT_VERSION
from deep_speech.core.recipe import Tokens
from deep_speech.inference.parts import read_lm, read_tokenizer
from tests.stored.examples import BASES, HERE, MOVED, SENTENCE, best_transcript, write_data
from tests.support import demo_rows, last_json, log_records

EXPECTED = json.loads((HERE / "expected-v2.json").read_text())
BASE_FLAGS = [f"--{flag}={folder}" for flag, folder in BASES.items()]
TEXT = ["--text=train.txt", "--eval_text=dev.txt"]
AUDIO = ["--train_data_dir=train.tsv", "--eval_data_dir=dev.tsv"]
LM_RUN = [
    *("train_lm", *TEXT, f"--tokenizer={HERE / 'run-v1'}", "--precision=float32"),
    *("--set=model.embedding_size=8", "--set=model.rnn_size=16"),
]
ADAPTER_RUN = [
    *("train", "--recipe=speechllm_ssl_feats", *BASE_FLAGS, *AUDIO, "--precision=float32"),
    *("--learning_rate=0.02", "--set=model.lora_rank=2", "--set=model.stacked_frames=2"),
]


@pytest.fixture
def copy(tmp_path):
    write_data(tmp_path)
    return lambda name: shutil.copytree(HERE / name, tmp_path / "copy")


def entries(cache):
    with h5py.File(Path(cache, "cache.hdf5"), locking=False) as index:
        return {key: index[key][()] for key in index}


def test_the_tokenizer_gives_the_classes_that_it_gave():
    tokenizer = read_tokenizer(HERE / "tokenizer-v2", Tokens())
    assert tokenizer.encode(SENTENCE) == EXPECTED["tokenizer-v2"]
    assert tokenizer.decode(EXPECTED["tokenizer-v2"]) == SENTENCE


@pytest.mark.parametrize(("name", "options"), [("with-ngram-v2", {}), ("adapter-v2", BASES)])
def test_the_model_gives_the_text_and_the_score_that_it_gave(name, options):
    text, score = EXPECTED[name]
    assert best_transcript(HERE / name, **options) == [text, pytest.approx(score, rel=1e-3)]


def test_the_language_model_resumes_and_has_the_perplexity_that_it_had(command, copy):
    lm = read_lm(copy("lm-v2"))
    assert lm.digest == EXPECTED["lm-v2"]
    still = ["--init_from=copy", "--learning_rate=1e-9", "--train_epochs=1", "--precision=float32"]
    _, output, errors = command("train_lm", *TEXT, *still)
    assert last_json(output)["perplexity"] == pytest.approx(lm.evaluation["perplexity"], rel=1e-4), errors
    _, output, _ = command(*LM_RUN, "--out=copy", "--train_epochs=4")
    assert (log_records(Path("copy"), "start")[-1]["global_step"], last_json(output)["global_step"]) == (
        21,
        28,
    )
    assert last_json(output)["perplexity"] < lm.evaluation["perplexity"]


def test_the_cache_holds_what_the_encoder_computes_under_the_documented_keys(command, copy):
    stored = entries(copy("features-v1"))
    flags = ["--manifest=train.tsv,dev.tsv", f"--ssl_model={BASES['ssl_model']}", "--set=precision=float32"]
    assert last_json(command("extract_features", *flags, "--feats_cache_dir=copy")[1])["added"] == 0
    assert last_json(command("extract_features", *flags, "--feats_cache_dir=now")[1])["added"] == 4
    for key, frames in entries("now").items():
        np.testing.assert_allclose(stored[key], frames, atol=1e-3)
    audio, encoder = (
        hashlib.sha256(Path(path).read_bytes()).hexdigest()
        for path in (demo_rows("dev", 1)[0][0], BASES["ssl_model"] / "model.safetensors")
    )
    assert hashlib.sha256(f"{audio} 0.0 None {encoder} 2 16".encode()).hexdigest()[:32] in stored


def test_the_adapters_resume_from_the_cache(command, copy):
    run, cache = copy("adapter-v2"), f"--feats_cache_dir={HERE / 'features-v1'}"
    status, _, errors = command(*ADAPTER_RUN, cache, "--model_dir=copy", "--train_epochs=4")
    assert status == 0, errors
    first, *_, last = log_records(run, "train")
    assert (log_records(run, "start")[-1]["global_step"], last["global_step"]) == (3, 4)
    assert last["loss"] < 0.8 * first["loss"]


def test_the_adapters_ask_for_their_base_and_refuse_another(command):
    flags = [f"--model={HERE / 'adapter-v2'}", demo_rows("dev", 1)[0][0]]
    status, _, errors = command("transcribe", *flags)
    assert status == 2 and f"was in {MOVED}/bases/llm, which is gone" in errors
    weights = shutil.copytree(BASES["base_model"], Path("other")) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    status, _, errors = command("transcribe", *flags, *BASE_FLAGS, "--base_model=other")
    assert status == 2 and "are not those that this model was trained on" in errors


@pytest.mark.parametrize(
    ("name", "file", "line"),
    [
        ("run-v1", "run.json", ["train", "--demo", "--model_dir=copy"]),
        ("run-v1", "run.json", ["train", "--test_only", "--model_dir=copy"]),
        ("run-v1", "run.json", ["train", "--test_only", "--demo", "--recipe=ds2_fast", "--model_dir=copy"]),
        ("run-v1", "run.json", ["evaluate", "--model=copy", "--manifest=dev.tsv"]),
        ("run-v1", "run.json", ["report", "copy"]),
        ("run-v1", "best/recipe.json", ["train", "--init_from=copy", *AUDIO]),
        ("with-ngram-v2", "recipe.json", ["transcribe", "--model=copy", demo_rows("dev", 1)[0][0]]),
        ("with-ngram-v2", "recipe.json", ["export", "--model=copy", "--out=out"]),
        ("with-ngram-v2", "recipe.json", ["train", "--tokenizer=copy", *AUDIO]),
        ("tokenizer-v2", "vocabulary.json", ["train_lm", "--tokenizer=copy", *TEXT]),
        ("lm-v2", "run.json", [*LM_RUN, "--out=copy"]),
        ("lm-v2/best", "recipe.json", ["train", "--lm=copy", *AUDIO]),
        ("lm-v2/best", "recipe.json", ["train_lm", "--init_from=copy", *TEXT]),
    ],
)
def test_a_newer_folder_is_refused_by_name_whatever_else_it_holds(command, copy, name, file, line):
    folder = copy(name)
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        path.rename(f"{path}.new")
    (folder / file).write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    before = {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
    status, output, errors = command(*line)
    assert (status, output) == (2, "")
    assert f"copy/{file} has format version {FORMAT_VERSION + 1}" in errors and "Upgrade" in errors
    assert before == {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("line", [["extract_features", "--manifest=dev.tsv", BASE_FLAGS[1]], ADAPTER_RUN])
def test_a_newer_cache_is_refused_by_name(command, copy, line):
    path = copy("features-v1") / "cache.hdf5"
    with h5py.File(path, "r+") as index:
        index.attrs["format_version"] = 2
    before = path.read_bytes()
    status, _, errors = command(*line, "--feats_cache_dir=copy")
    assert status == 2 and "copy/cache.hdf5 has format version 2, and this release reads up to 1" in errors
    assert path.read_bytes() == before
