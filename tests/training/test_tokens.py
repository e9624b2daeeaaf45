"""Which tokenizer a run gets, and what it inherits by symbol."""

from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe, Tokens
from deep_speech.core.settings import changed
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tokenizer_files import save_tokenizer
from deep_speech.text.tokenizers import train_tokenizer
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.training import tokens
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.fitting import fit
from deep_speech.training.transfer import copy_weights
from deep_speech.words.kneser_ney import estimate
from seq2seq.lm.config import RecurrentLmConfig
from seq2seq.recipes.librispeech import CONFORMER_SMALL
from tests.support import demo_rows, write_rows

ROWS = demo_rows("train", 20)
UPPER_CASE = [text.upper() for _, text in ROWS]


@pytest.fixture
def recipe(tmp_path):
    dev = [(demo_rows("dev", 1)[0][0], "привет")]
    data = {"train": write_rows(tmp_path / "train.tsv", ROWS), "eval": write_rows(tmp_path / "dev.tsv", dev)}
    return changed(CONFORMER_SMALL, {"data": data, "tokens.size": 40})


def test_a_run_learns_from_training_text_and_keeps_what_it_learned(recipe, tmp_path, monkeypatch):
    first = prepare_corpus(recipe).settled_in(tmp_path / "run")
    assert (first.tokenizer.size, first.tokenizer.unknown("go п")) == (40, ["п"])
    (tmp_path / "run/checkpoint.safetensors").touch()
    monkeypatch.setattr(  # as after an upgrade of SentencePiece
        tokens, "train_tokenizer", lambda texts, config: train_tokenizer(texts, replace(config, kind="bpe"))
    )
    later = prepare_corpus(recipe)
    assert later.tokenizer != first.tokenizer
    assert later.fingerprint() == first.fingerprint()
    assert later.settled_in(tmp_path / "run").tokenizer == first.tokenizer


def test_an_lm_brings_its_tokenizer_in_any_case_and_stays_out_of_the_fingerprint(recipe, tmp_path):
    tokenizer = train_tokenizer(UPPER_CASE, recipe.tokens)
    recipe, fingerprints = changed(recipe, {"data.lm": tmp_path / "lm"}), set()
    for value in (0, 1):
        lm = StoredModel(Recipe("lm", RecurrentLmConfig()), tokenizer, {"kernel": np.float32([value])})
        lm.write(tmp_path / "lm")
        corpus = prepare_corpus(recipe)
        assert (corpus.tokenizer, corpus.lm.digest, corpus.skipped) == (tokenizer, lm.digest, [])
        fingerprints.add(corpus.fingerprint())
    assert len(fingerprints) == 1
    save_tokenizer(Vocabulary.english(), tmp_path / "characters")
    with pytest.raises(InputError, match="has another tokenizer"):
        prepare_corpus(changed(recipe, {"data.tokenizer": tmp_path / "characters"}))


def test_an_ngram_lm_leaves_the_tokenizer_to_the_recipe_and_is_read_whole_before_training(recipe, tmp_path):
    estimate(UPPER_CASE, 3).write(path := tmp_path / "lm.arpa")
    without, recipe = prepare_corpus(recipe), changed(recipe, {"data.lm": path})
    corpus = prepare_corpus(recipe)
    assert (corpus.lm.path, corpus.tokenizer) == (path, without.tokenizer)
    assert corpus.fingerprint() == without.fingerprint()
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut short"):
        prepare_corpus(recipe)


def test_testing_a_run_with_another_tokenizers_lm_says_so(recipe, tmp_path):
    save_tokenizer(train_tokenizer(UPPER_CASE, recipe.tokens), tmp_path / "run/best")
    lm = StoredModel(Recipe("lm", RecurrentLmConfig()), Vocabulary.english(), {"kernel": np.float32([0])})
    lm.write(tmp_path / "lm")
    with pytest.raises(InputError, match="has another tokenizer than the recogniser"):
        fit(recipe, test_only=True, lm=tmp_path / "lm", model_dir=tmp_path / "run")


def test_a_starting_model_brings_its_tokenizer_unless_another_is_asked_for(recipe, caplog):
    start = StoredModel(recipe, train_tokenizer(UPPER_CASE, recipe.tokens), {})
    assert prepare_corpus(recipe, start).tokenizer == start.tokenizer
    assert prepare_corpus(changed(recipe, {"tokens.size": 35}), start).tokenizer.size == 35
    assert "has another tokens.size" in caplog.text


def test_a_given_tokenizer_that_is_not_the_starting_models_is_announced(recipe, tmp_path, caplog):
    start = StoredModel(recipe, train_tokenizer(UPPER_CASE, recipe.tokens), {})
    for tokenizer in (start.tokenizer, Vocabulary.english()):
        assert "another tokenizer" not in caplog.text
        save_tokenizer(tokenizer, tmp_path / "given")
        prepare_corpus(changed(recipe, {"data.tokenizer": tmp_path / "given"}), start)
    assert "another tokenizer" in caplog.text


def test_classes_are_inherited_by_symbol_and_role_along_any_axis():
    old = train_tokenizer(["bcd"], Tokens("data", layout="separate"))  # blank, start, end, b, c, d
    new = train_tokenizer(["abd"], Tokens("data", layout="espnet"))  # blank, unknown, a, b, d, start and end
    rows = np.arange(6, dtype=np.float32)[:, None] * np.ones(2, np.float32)
    embedding, output = (
        keras.Variable(np.full(shape, -1, np.float32), name=name)
        for name, shape in (("embedding", (6, 2)), ("output", (2, 6)))
    )
    model = SimpleNamespace(weights=[embedding, output], class_axes={"embedding": 0, "output": -1})
    copy_weights(StoredModel(CONFORMER_SMALL, old, {"embedding": rows, "output": rows.T}), model, new, "old")
    assert embedding.numpy()[:, 1].tolist() == output.numpy()[0].tolist() == [0, 0, -1, 3, 5, 1]
