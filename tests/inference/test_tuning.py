"""--lm, --hotwords and `tune`, on a DeepSpeech2 whose network always says the same."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf

import deep_speech
from deep_speech.audio.reading import read_audio
from deep_speech.core.recipe import Recipe, Search
from deep_speech.core.tensors import values_of
from deep_speech.ds2.model import DeepSpeech2
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tuning import LADDERS, descend
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.words.kneser_ney import estimate
from deep_speech.words.ngram import NgramModel
from seq2seq.lm.config import RecurrentLmConfig
from tests.support import demo_rows, last_json, small_recipe, write_rows

CLIP = demo_rows("dev", 1)[0][0]
LETTERS = Vocabulary(tuple(" abcde"))
# "a ced", with the "a" of "cad" 1.5 nats behind, and the "b" of "bad" 6 behind the "c".
LOGITS = 20 * np.eye(7, dtype=np.float32)[[1, 0, 3, 5, 4]]
LOGITS[2, 2], LOGITS[3, 1] = 14, 18.5


def write_untrained(recipe, folder):
    model = recipe.model.build(recipe.features.size, LETTERS, "float32", seed=1)
    StoredModel(recipe, LETTERS, values_of({weight.path: weight for weight in model.weights})).write(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    write_untrained(small_recipe("ds2_fast", {"model.rnn_hidden_layers": 1}), folder / "model")
    write_untrained(Recipe("lm", RecurrentLmConfig(0, 4, 1, 4, None)), folder / "neural")
    estimate(["A BAD"] * 20 + ["A CAD"] * 2, 2).write(folder / "lm.arpa.gz")
    estimate(["да нет"], 2).write(folder / "russian.arpa")
    write_rows(folder / "dev.tsv", [(CLIP, "a bad")])
    return folder


@pytest.fixture
def passes(monkeypatch):
    """The size of each batch that the network ran on."""
    sizes, build = [], DeepSpeech2.__init__

    def log_probabilities(features, lengths):
        sizes.append(len(lengths))
        return tf.nn.log_softmax([LOGITS] * len(lengths)), tf.fill([len(lengths)], len(LOGITS))

    def scripted(model, *arguments):
        build(model, *arguments)
        model.log_probabilities = log_probabilities

    monkeypatch.setattr(DeepSpeech2, "__init__", scripted)
    return sizes


def test_an_lm_or_hotwords_alone_are_enough(command, folder, passes):
    def text(*flags):
        return command("transcribe", f"--model={folder}/model", *flags, CLIP)[1].strip()

    lm = f"--lm={folder}/lm.arpa.gz"
    assert [text(), text(lm), text(lm, "--set=search.lm_weight=0")] == ["a ced", "a cad", "a ced"]
    assert text("--hotwords=A Cad,Zoë") == "a cad"
    assert deep_speech.load(folder / "model", hotwords=["a cad"]).transcribe(CLIP) == "a cad"


def test_a_neural_lm_serves_deep_speech_2(folder, passes):
    recognizer = deep_speech.load(folder / "model", folder / "neural")
    assert (recognizer.recipe.search.lm_weight, recognizer.transcribe(CLIP)) == (0.5, "a ced")


def test_tune_runs_the_network_once_and_saves_a_copy_that_stands_alone(command, folder, passes):
    before = {path: path.read_bytes() for path in (folder / "model").iterdir()}
    Path("lm.arpa.gz").write_bytes((folder / "lm.arpa.gz").read_bytes())
    flags = [f"--model={folder}/model", f"--manifest={folder}/dev.tsv", "--lm=lm.arpa.gz", "--out=tuned"]
    status, output, _ = command("tune", *flags, "--set=search.word_bonus=0", "--hotwords=bad")
    result = last_json(output)
    assert (status, result["wer_before"], result["wer"], passes) == (0, 0.5, 0, [1])
    assert result["lm_weight"] > 0.5 and result["trials"] > 2 and "word_bonus" not in result
    assert {path: path.read_bytes() for path in (folder / "model").iterdir()} == before

    Path("lm.arpa.gz").unlink()
    assert deep_speech.load(Path("tuned").rename("moved")).transcribe(CLIP) == "a bad"
    estimate(["a ced"], 2).write(Path("moved/lm/ngram.arpa.gz"))
    with pytest.raises(deep_speech.InputError, match="not the language model that was saved"):
        deep_speech.load("moved")


def test_tune_takes_a_manifests_name_from_python(folder, passes):
    recognizer = deep_speech.load(folder / "model", folder / "lm.arpa.gz", hotwords="bad")
    tuning = deep_speech.tune(recognizer, f"{folder}/dev.tsv", fixed=["unknown_penalty"])
    assert (tuning.scores.wer, list(tuning.weights)) == (0, ["lm_weight", "word_bonus"])


def test_tune_keeps_the_weights_where_only_the_cer_would_fall(folder, passes, tmp_path):
    recognizer = deep_speech.load(folder / "model", folder / "lm.arpa.gz", hotwords="bad")
    # "a bad" is a letter nearer to this than "a cad" is, and as wrong.
    tuning = deep_speech.tune(recognizer, write_rows(tmp_path / "dev.tsv", [(CLIP, "a bade")]))
    assert (tuning.search, tuning.scores.wer) == (recognizer.recipe.search, 0.5)


def test_tune_cuts_a_long_row_where_decoding_does(folder, passes, tmp_path):
    phrase = np.pad(read_audio(CLIP, 16000), [0, 8000])
    soundfile.write(long := tmp_path / "long.wav", np.resize(phrase, 45 * 16000), 16000)
    recognizer = deep_speech.load(folder / "model", folder / "lm.arpa.gz")
    tuning = deep_speech.tune(recognizer, write_rows(tmp_path / "dev.tsv", [(long, "a bad")]))
    text = recognizer.transcribe(long, skip_silence=False)
    assert tuning.scores_before.hypotheses == (text,) and text.count("a cad") > 10


def test_a_stored_lm_gives_way_to_one_of_any_other_kind(folder, tmp_path):
    estimate(["a ced"], 2).write(plain := f"{tmp_path}/plain.arpa")
    model, neural = StoredModel.read(folder / "model"), StoredModel.read(folder / "neural")
    for lm in (NgramModel(Path(plain)), neural, NgramModel(folder / "lm.arpa.gz"), NgramModel(Path(plain))):
        replace(model, lm=lm).write(tmp_path / "best")
        assert StoredModel.read(tmp_path / "best").lm.digest == lm.digest
    assert [path.name for path in (tmp_path / "best/lm").iterdir()] == ["ngram.arpa"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune --model={}/model --manifest={}/dev.tsv", "--lm"),
        ("tune --model={}/model --manifest={}/dev.tsv --lm={}/lm.arpa.gz --out={}/model", "left as it is"),
        ("evaluate --model={}/model --manifest={}/dev.tsv --lm=models/lm.arpa", "lm.arpa cannot be read"),
        ("evaluate --model={}/model --manifest={}/dev.tsv --lm={}/dev.tsv", "not an n-gram model"),
        ("evaluate --model={}/model --manifest={}/dev.tsv --lm={}/russian.arpa", "cannot spell"),
        ("evaluate --model={}/model --manifest={}/dev.tsv --hotwords=B52", "lacks the letters"),
        ("train --demo --lm={}/russian.arpa", "cannot spell"),
    ],
)
def test_what_cannot_work_is_refused_before_the_network_runs(command, folder, passes, arguments, message):
    status, _, errors = command(*arguments.replace("{}", str(folder)).split())
    assert (status, message in errors, passes) == (2, True, [])


def test_the_descent_finds_the_bottom_of_a_slanted_valley_in_few_trials():
    tried = set()

    def cost(search):
        tried.add(search)
        return ((search.word_bonus - 3 * search.lm_weight) ** 2 + 200 * (search.lm_weight - 1) ** 2,)

    start = Search(lm_weight=0.45, word_bonus=-1)
    assert descend(start, ["lm_weight", "word_bonus"], cost) == replace(start, lm_weight=1, word_bonus=3)
    assert len(tried) < len(LADDERS["lm_weight"]) * len(LADDERS["word_bonus"]) / 8
