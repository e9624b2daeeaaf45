from pathlib import Path

import pytest

from deep_speech.core.recipe import Tokens
from deep_speech.corpora.demo import demo_manifests
from deep_speech.inference.parts import read_tokenizer
from tests.support import last_json, run_process

TRAIN = ["train_tokenizer", f"--text={demo_manifests()[0]}"]
UNIGRAM = ["--recipe=conformer_small", "--set=tokens.size=40"]


def test_another_process_quietly_learns_the_same_tokenizer(command):
    status, output, _ = command(*TRAIN, *UNIGRAM, "--out=one")
    assert (status, last_json(output)["size"]) == (0, 40)
    process = run_process(*TRAIN, *UNIGRAM, "--out=two")
    assert (process.returncode, process.stderr) == (0, "")
    assert read_tokenizer("one", Tokens()) == read_tokenizer("two", Tokens())


def test_an_earlier_tokenizer_is_replaced_whole(command):
    assert command(*TRAIN, "--out=out")[0] == command(*TRAIN, *UNIGRAM, "--out=out")[0] == 0
    assert command(*TRAIN, "--recipe=ds2", "--out=out")[0] == 0
    assert [path.name for path in Path("out").iterdir()] == ["vocabulary.json"]
    assert read_tokenizer("out", Tokens()).size == 29


@pytest.mark.parametrize("name", ["tokenizer.model", "vocabulary.json", "weights.safetensors"])
def test_nothing_else_is_overwritten(command, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    for out in ("out", f"out/{name}", f"out/{name}/deeper"):
        status, _, errors = command(*TRAIN, *UNIGRAM, f"--out={out}")
        assert (status, name in errors) == (2, True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]
