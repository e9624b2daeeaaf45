import math
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.recipe import Tokens
from deep_speech.core.tensors import assign_all
from deep_speech.ds2.recipes import DS2_FAST
from deep_speech.inference.parts import read_lm, read_tokenizer
from deep_speech.inference.stored import StoredModel
from deep_speech.text.vocabulary import Vocabulary
from tests.support import checkpoint, last_json, log_records, write_rows

# Two free choices of two, and a last word that repeats the first: ln 4 nats a sentence.
GRAMMAR = [f"{subject} {verb} {subject}" for subject in ("ab", "cd") for verb in ("e", "f")]
SMALL = ["--set=model.rnn_size=24", "--set=model.embedding_size=8", "--precision=float32"]


def write(path, lines):
    path.write_text("\n".join(lines), "utf-8")
    return path


def surprise(stored, sentence):
    """By the cached scorer, one token at a time."""
    tokenizer = stored.tokenizer
    lm = stored.recipe.model.build(0, tokenizer, "float32", None)
    assign_all({weight.path: weight.value for weight in lm.weights}, stored.weights, "the test")
    scorer, tokens, nats = lm.scorer(), tokenizer.encode(sentence), 0
    state = scorer.start(tf.constant(1), 1)
    for step, (read, wanted) in enumerate(
        zip([tokenizer.start, *tokens], [*tokens, tokenizer.end], strict=True)
    ):
        logits, state, _ = scorer.score(tf.constant([[read]]), tf.constant(step), state)
        nats -= float(tf.nn.log_softmax(logits)[0, 0, wanted])
    return nats


def test_learns_a_grammar_and_reports_the_perplexity_of_the_stored_model(command, tmp_path):
    text = write(tmp_path / "text.txt", GRAMMAR * 64)
    dev = write_rows(
        tmp_path / "dev.tsv", [(f"{row}.wav", line) for row, line in enumerate([*GRAMMAR, "zz"])]
    )
    changes = ["--set=model.dropout=0", "--train_epochs=15", "--learning_rate=0.03"]
    status, output, _ = command(
        "train_lm", f"--text={text}", f"--eval_text={dev}", "--out=lm", *SMALL, *changes
    )
    result = last_json(output)
    assert (status, result["sentences"], result["tokens"], result["words"]) == (0, 4, 32, 12)
    assert (result["skipped"], result["dev_skipped"]) == (0, 1)
    assert 4 ** (1 / 8) <= result["perplexity"] < 1.05 * 4 ** (1 / 8)
    stored = read_lm("lm", read_tokenizer("lm", Tokens()))
    nats = sum(surprise(stored, sentence) for sentence in GRAMMAR)
    assert result["perplexity"] == pytest.approx(math.exp(nats / 32), rel=1e-4)
    assert result["word_perplexity"] == pytest.approx(math.exp(nats / 16), rel=1e-4)
    assert result["loss"] == min(record["loss"] for record in log_records(tmp_path / "lm", "evaluation"))

    start = ["--init_from=lm", "--train_epochs=1", "--learning_rate=1e-9", "--out=more"]
    _, output, _ = command("train_lm", f"--text={text}", f"--eval_text={dev}", *start)
    assert last_json(output)["loss"] == pytest.approx(result["loss"], rel=1e-4)


def test_a_resumed_run_equals_an_unbroken_one_and_another_run_is_refused(command, tmp_path):
    text = write(tmp_path / "text.txt", [*GRAMMAR * 5, "ab", "cd f"])
    lines = [
        "parent: transformer_lm",
        "model: {width: 8, heads: 2, layers: 1, feed_forward: 8, dropout: 0.1}",
    ]
    lines += ["batching: {size: 5, joined: 2}", "optimizer: {warmup_steps: 2}", "precision: float32"]
    flags = ["train_lm", f"--text={text}", f"--recipe={write(tmp_path / 'small.yaml', lines)}"]
    _, _, errors = command(*flags, "--out=whole", "--train_epochs=2")
    assert "are held out" in errors
    assert "too small for 5,000 tokens" in errors
    command(*flags, "--out=parts", "--train_epochs=1")
    status, _, errors = command(*flags, "--out=parts", "--train_epochs=2")
    assert (status, "Resuming at step 3" in errors) == (0, True)
    np.testing.assert_equal(checkpoint(tmp_path / "parts")[0], checkpoint(tmp_path / "whole")[0])

    write(text, GRAMMAR)
    status, _, errors = command(*flags, "--out=parts")
    assert (status, "differs in the data" in errors, "another --out" in errors) == (2, True, True)


def test_the_text_is_spelt_as_the_recogniser_spells(command, tmp_path):
    vocabulary = Vocabulary(tuple("ABCDEF "))
    recipe = replace(DS2_FAST, tokens=Tokens(normalizer="gigaspeech"))
    StoredModel(recipe, vocabulary, {}).write(tmp_path / "recogniser")
    text = write(tmp_path / "text.txt", ["ab-cd uh e"] * 3)
    flags = [f"--text={text}", "--tokenizer=recogniser", "--out=lm", "--train_epochs=1"]
    assert command("train_lm", *flags, *SMALL)[0] == 0
    assert (tmp_path / "lm/held_out/dev.txt").read_text() == "AB CD E\n"
    assert read_lm("lm", vocabulary).recipe.tokens.normalizer == "gigaspeech"


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        (GRAMMAR, ["--text="], "needs --text"),
        (GRAMMAR, ["--eval_text=absent.txt"], "absent.txt cannot be read"),
        (GRAMMAR, ["--tokenizer=."], "holds no tokenizer"),
        (GRAMMAR, ["--recipe=lm_fats"], "Did you mean 'lm_fast'?"),
        (GRAMMAR, ["--set=search.beam_size=4"], "search.beam_size means nothing to a language model"),
        (GRAMMAR, ["--recipe=transformer_lm", "--set=model.heads=7"], "multiple of model.heads"),
        (GRAMMAR, ["--out=text.txt"], "--out=text.txt is a file"),
        (["", "..."], ["--set=tokens.alphabet=english"], "--text has no words"),
        (["one"], [], "none can be held out"),
        (["один", "два", "one"], ["--set=tokens.alphabet=english"], "text.txt, sentence 1: 'один' has"),
        (["word " * 300], [], "1 of 1,000 characters or more"),
    ],
)
def test_refusals(command, tmp_path, lines, flags, message):
    write(tmp_path / "text.txt", lines)
    status, output, errors = command("train_lm", "--text=text.txt", *flags)
    assert (status, output) == (2, "")
    assert message in errors
