import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from deep_speech.audio.statistics import Statistics
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe, Tokens
from deep_speech.ds2.recipes import DS2_FAST
from deep_speech.inference.parts import read_lm, read_recognizer, read_tokenizer
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tokenizer_files import save_tokenizer
from deep_speech.text.subwords import Subwords
from deep_speech.text.tokenizers import train_tokenizer
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.lm.config import RecurrentLmConfig

TEXTS = ["go left and stop", "stop and go right", "left right left"]
TOKENS = Tokens(kind="bpe", size=24, layout="espnet")


@pytest.fixture
def model():
    tokenizer = train_tokenizer(TEXTS, TOKENS)
    lm = StoredModel(Recipe("lm", RecurrentLmConfig()), tokenizer, {"kernel": np.ones(3, np.float32)})
    weights = {"kernel": np.arange(6, dtype=np.float32).reshape(2, 3).T}  # not in C order, as when imported
    statistics = Statistics(np.float32([1, 2]), np.float32([3, 4]))
    return StoredModel(DS2_FAST, tokenizer, weights, {"wer": 0.5}, statistics, lm)


def test_a_moved_folder_reads_back_whole(model, tmp_path):
    model.write(tmp_path / "here")
    read = StoredModel.read((tmp_path / "here").rename(tmp_path / "there"))
    assert (read.recipe, read.tokenizer, read.evaluation) == (model.recipe, model.tokenizer, {"wer": 0.5})
    np.testing.assert_equal(
        (dict(read.weights), read.statistics, read.lm.weights),
        (model.weights, model.statistics, model.lm.weights),
    )


def test_every_tokenizer_reads_back(model, tmp_path):
    first, second, *pieces, last = model.tokenizer.symbols
    reordered = Subwords(model.tokenizer.model, "espnet", [first, second, *pieces[::-1], last])
    for tokenizer in (reordered, Vocabulary.english(), Vocabulary.english().laid_out("separate")):
        save_tokenizer(tokenizer, tmp_path)
        assert read_tokenizer(tmp_path, Tokens()) == tokenizer


def test_an_unchanged_lm_is_written_once_and_another_replaces_it(model, tmp_path):
    model.write(tmp_path)
    (tmp_path / "first").hardlink_to(tmp_path / "lm/weights.safetensors")
    replace(model, evaluation=None).write(tmp_path)
    assert (tmp_path / "first").samefile(tmp_path / "lm/weights.safetensors")
    replace(model, lm=replace(model.lm, weights={"kernel": np.zeros(3, np.float32)})).write(tmp_path)
    assert not StoredModel.read(tmp_path).lm.weights["kernel"].any()


@pytest.mark.parametrize("survivors", range(4))
def test_a_kill_at_any_file_leaves_the_previous_model(model, tmp_path, monkeypatch, survivors):
    model.write(tmp_path)
    rename, renamed = Path.replace, []

    def rename_until_killed(*paths):
        if len(renamed) == survivors:
            raise KeyboardInterrupt
        renamed.append(rename(*paths))

    monkeypatch.setattr(Path, "replace", rename_until_killed)
    with pytest.raises(KeyboardInterrupt):
        replace(model, weights={"kernel": np.zeros(1)}, evaluation={"wer": 0.1}).write(tmp_path)
    read = StoredModel.read(tmp_path)
    assert (read.digest, read.evaluation) == (model.digest, {"wer": 0.5})


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["tokenizer.model"], "not the one that vocabulary.json names"),
        (["tokenizer.model", "vocabulary.json"], "not the vocabulary that"),
        (["lm/weights.safetensors", "lm/tokenizer.model", "lm/vocabulary.json"], "not the language model"),
    ],
)
def test_parts_of_another_model_are_refused(model, tmp_path, names, message):
    other = train_tokenizer(["quite other words in this one"], TOKENS)
    model.write(tmp_path / "ours")
    replace(model, tokenizer=other, lm=replace(model.lm, tokenizer=other)).write(tmp_path / "other")
    for name in names:
        shutil.copy(tmp_path / "other" / name, tmp_path / "ours" / name)
    with pytest.raises(InputError, match=message):
        StoredModel.read(tmp_path / "ours")


def test_folders_serve_only_in_their_own_roles(model, tmp_path):
    run, lm = tmp_path / "run", tmp_path / "run/best/lm"
    model.write(run / "best")
    assert read_tokenizer(run, Tokens()) == read_tokenizer(lm, Tokens()) == model.tokenizer
    assert read_lm(lm, model.tokenizer).digest == model.lm.digest
    for message, read in {
        "holds a language model": lambda: read_recognizer(lm),
        "holds a recogniser.*best/lm": lambda: read_lm(run, model.tokenizer),
        "24 classes against 29": lambda: read_lm(lm, Vocabulary.english()),
        "class 0 is '<blank>' against": lambda: read_lm(lm, Subwords(model.tokenizer.model, "separate")),
        "holds no tokenizer": lambda: read_tokenizer(tmp_path, Tokens()),
        "holds no language model": lambda: read_lm(tmp_path, model.tokenizer),
    }.items():
        with pytest.raises(InputError, match=message):
            read()
    shutil.rmtree(lm)
    with pytest.raises(InputError, match="lm is missing"):
        StoredModel.read(run)
