"""Every architecture, through the real importer, against what its peer computed from the same weights.

The peers saw one utterance at a time, as padding leaks in them. Ours see all three in one padded batch.
"""

import json
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import deep_speech
from deep_speech.core import registry
from deep_speech.core.model import Batch, StepContext
from deep_speech.core.settings import changed
from deep_speech.text.yaml_values import parse_changes
from seq2seq.importers.converting import convert
from seq2seq.layers.noise import Noise
from seq2seq.model import DIVERGENCE_WEIGHT

WITH_LM = ["crdnn_1000", "crdnn_5000", "gigaspeech_e_branchformer"]
CASES = [
    *WITH_LM,
    "crdnn_1000_sligru",
    "transformer",
    "bayesspeech",
    "conformer_small",
    "conformer_large",
    "branchformer_large",
    "hyperconformer_8m",
    "hyperbranchformer_13m",
    "gigaspeech_conformer",
    "gigaspeech_conformer_legacy",
]
SEARCHES = [
    *((name, index) for name in WITH_LM for index in (0, 1)),
    ("crdnn_1000", 2),
    *((name, 0) for name in ("transformer", "conformer_small", "gigaspeech_conformer_legacy")),
]
NO_DROPOUT = {
    f"model.{key}": 0 for key in ("dropout", "front_end_dropout", "encoder_layer_drop", "decoder_layer_drop")
}


def padded(rows):
    """[B, T, ...] with a loud filling, and lengths [B]."""
    rows = [np.asarray(row) for row in rows]
    rows = [row.astype(np.int32) if row.dtype.kind == "i" else row for row in rows]
    batch = np.full((len(rows), max(map(len, rows)), *rows[0].shape[1:]), 7, rows[0].dtype)
    for place, row in zip(batch, rows, strict=True):
        place[: len(row)] = row
    return tf.constant(batch), tf.constant([len(row) for row in rows])


def assert_rows_close(batch, rows, tolerance=1e-4):
    for ours, theirs in zip(np.asarray(batch), rows, strict=True):
        np.testing.assert_allclose(ours[: len(theirs)], theirs, rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def imported(peers, tmp_path_factory):
    @cache
    def load(name):
        case = json.loads((peers / name / "case.json").read_text())
        changes = parse_changes(case["changes"]) | NO_DROPOUT
        out = tmp_path_factory.mktemp(name)
        convert(registry.lookup("recipe", case["recipe"]), changes, peers / name / "source", out)
        recognizer, outputs = deep_speech.load(out), np.load(peers / name / "outputs.npz")
        return SimpleNamespace(
            **case,
            recognizer=recognizer,
            model=recognizer.model,
            theirs=lambda kind: [outputs[f"{kind}_{index}"] for index in range(3)],
            inputs=padded([[recognizer.tokenizer.start, *tokens] for tokens in case["tokens"]])[0],
        )

    return load


@pytest.fixture(scope="module")
def audio(peers):
    return [samples / np.float32(32768) for samples in np.load(peers / "audio.npz").values()]


@pytest.mark.parametrize("name", ["crdnn_1000", "transformer", "conformer_large", "gigaspeech_conformer"])
def test_features_and_tokens(imported, audio, name):
    case = imported(name)
    features, lengths = case.recognizer.features(*padded(audio))
    assert list(lengths) == list(map(len, case.theirs("features")))
    # A band next to a loud tone is a small difference of large numbers, in either toolkit's FFT.
    assert_rows_close(features, case.theirs("features"), 1e-3)
    assert [case.recognizer.tokenizer.encode(text.lower()) for text in case.transcripts] == case.tokens


@pytest.mark.parametrize("name", CASES)
def test_encoder_ctc_and_decoder(imported, name):
    case = imported(name)
    memory, lengths = case.model.encode(*padded(case.theirs("features")))
    assert list(lengths) == list(map(len, case.theirs("memory")))
    assert_rows_close(memory, case.theirs("memory"))
    assert_rows_close(tf.nn.log_softmax(case.model.ctc(memory)), case.theirs("ctc"))
    logits = case.model.decoder(case.inputs, memory, lengths, Noise(shared_seed=tf.zeros(2, tf.int64)))
    assert_rows_close(tf.nn.log_softmax(logits), case.theirs("decoder"))


@pytest.mark.parametrize("name", WITH_LM)
def test_language_model(imported, name):
    case = imported(name)
    assert_rows_close(tf.nn.log_softmax(case.recognizer.lm(case.inputs, Noise())), case.theirs("lm"))


@pytest.mark.parametrize("name", CASES)
def test_training_loss(imported, audio, name):
    case = imported(name)
    model, tokens = case.model, padded(case.tokens[1:])
    features = case.recognizer.features(*padded([samples[: case.loss["samples"]] for samples in audio[1:]]))
    seed, mean_tokens = tf.zeros(2, tf.int64), tf.reduce_mean(tf.cast(tokens[1], tf.float32))
    before = model.get_weights()
    total, count = model.loss(Batch(*features, *tokens), StepContext(seed, seed, tf.constant(0), mean_tokens))
    model.set_weights(before)  # BatchNorm has moved
    divergence = DIVERGENCE_WEIGHT * model.divergence() if model.config.bayesian else 0
    assert float(total / count - divergence) == pytest.approx(case.loss["value"], abs=1e-4)


@pytest.mark.parametrize(("name", "index"), SEARCHES)
def test_beam_search(imported, name, index):
    case = imported(name)
    theirs = case.searches[index]
    changes = parse_changes(f"search.{change}" for change in theirs["changes"])
    search = changed(case.recognizer.recipe, changes).search
    features = case.theirs("features")[: len(theirs["results"])]
    found = case.model.hypotheses(*padded(features), search, case.recognizer.lm)
    for (best, *_), wanted in zip(found, theirs["results"], strict=True):
        assert (best.tokens, best.truncated) == (wanted["tokens"], False)
        assert best.score == pytest.approx(wanted["score"], abs=1e-4)


def test_bayesspeech_spreads_lie_with_their_means(imported):
    """The fixture's rhos are its means less 16."""
    weights = {weight.path: weight.numpy() for weight in imported("bayesspeech").model.weights}
    rhos = [path for path in weights if path.endswith("_rho")]
    assert len(rhos) == 16
    for path in rhos:
        np.testing.assert_array_equal(weights[path], weights[path.removesuffix("_rho")] - 16)


def test_legacy_positions_matter(imported):
    """Otherwise the legacy case would prove nothing."""
    case = imported("gigaspeech_conformer_legacy")
    latest = replace(case.model.config, conventions="espnet").build(80, case.model.classes, "float32", None)
    latest.set_weights(case.model.get_weights())
    memory, _ = latest.encode(*padded(case.theirs("features")))
    assert np.abs(memory[-1] - case.theirs("memory")[-1]).max() > 0.01
