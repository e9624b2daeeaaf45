import math
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Batch
from deep_speech.pipeline.padding import pad
from deep_speech.training.schedules import learning_rate
from seq2seq.layers.noise import Noise
from seq2seq.lm.config import RecurrentLmConfig, TransformerLmConfig
from seq2seq.recipes.lm import GIGASPEECH_LSTM_LM, RNN_LM, TRANSFORMER_LM
from tests.support import context

CLASSES = SimpleNamespace(size=9, blank=0, start=1, end=2)
CONFIGS = {
    "dense_block": RecurrentLmConfig(embedding_size=4, rnn_size=6, dense_size=5, dropout=0.2),
    "plain_lstm": RecurrentLmConfig(embedding_size=4, rnn_size=6, dense_size=None, dropout=0.2),
    "transformer": TransformerLmConfig(width=8, heads=2, layers=2, feed_forward=12, dropout=0.2),
}


@pytest.fixture(scope="module", params=CONFIGS)
def lm(request):
    return CONFIGS[request.param].build(0, CLASSES, "float32", seed=3)


def text_batch(sentences):
    tokens, lengths = pad([np.array(sentence, np.int32) for sentence in sentences])
    return Batch(tf.zeros([len(tokens), 0, 1]), 0 * lengths, tf.constant(tokens), tf.constant(lengths))


@pytest.mark.usefixtures("either_product")
def test_cached_steps_equal_the_whole_sequence_as_hypotheses_change_places(lm):
    random, (utterances, beam) = np.random.default_rng(0), (2, 3)
    scorer = lm.scorer()
    state, history = scorer.start(tf.constant(utterances), beam), np.zeros((utterances, beam, 0), np.int32)
    for step in range(4):
        tokens = random.integers(CLASSES.size, size=(utterances, beam), dtype=np.int32)
        history = np.concatenate([history, tokens[:, :, None]], axis=2)
        scored = scorer.score(tf.constant(tokens), tf.constant(step), state)
        whole = lm(tf.constant(history.reshape(-1, step + 1)), Noise())[:, -1]
        np.testing.assert_allclose(scored.logits, tf.reshape(whole, scored.logits.shape), atol=1e-5)
        parents = random.integers(beam, size=(utterances, beam), dtype=np.int32)
        state = scorer.select(scored.state, tf.constant(parents))
        history = np.take_along_axis(history, parents[:, :, None], axis=1)


def test_a_padded_batch_costs_what_the_chain_rule_gives_for_each_sentence(lm):
    sentences, expected = [[3, 0, 8, 4], [], [5]], 0
    for sentence in filter(None, sentences):
        logits = lm(tf.constant([[CLASSES.start, *sentence]]), Noise())[0].numpy()
        log_probabilities = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        expected -= sum(
            row[token] for row, token in zip(log_probabilities, [*sentence, CLASSES.end], strict=True)
        )
    batch = text_batch(sentences)
    noisy = tf.where(tf.sequence_mask(batch.token_lengths), batch.tokens, 7)
    total, count = lm.surprise(noisy, batch.token_lengths, Noise())
    assert (float(total), float(count)) == (pytest.approx(expected, rel=1e-5), 7)


def test_dropout_follows_the_seed(lm):
    first, again, other = (float(lm.loss(text_batch([[3, 4, 5]]), context(seed)).total) for seed in (0, 0, 1))
    assert first == again != other


def test_class_axes_are_exactly_the_axes_of_the_vocabulary_size(lm):
    found = {weight.path: list(weight.shape).index(9) for weight in lm.weights if 9 in weight.shape}
    ranks = {weight.path: len(weight.shape) for weight in lm.weights}
    assert {path: axis % ranks[path] for path, axis in lm.class_axes.items()} == found
    assert {matrix.path for matrix in lm.hidden_matrices} == {p for p in ranks if ranks[p] == 2} - set(found)


@pytest.mark.parametrize(("name", "precision"), [("dense_block", "float16"), ("transformer", "bfloat16")])
def test_an_empty_row_gives_zero_gradients_and_a_real_one_finite_gradients(name, precision):
    lm = CONFIGS[name].build(0, CLASSES, precision, seed=1)
    norms = []
    for sentences in ([[]], [[3, 4], []]):
        with tf.GradientTape() as tape:
            total = lm.loss(text_batch(sentences), context()).total
        norms.append(float(tf.linalg.global_norm(tape.gradient(total, [w.value for w in lm.weights]))))
    assert norms[0] == 0 < norms[1] < math.inf


@pytest.mark.parametrize(
    ("recipe", "millions"), [(RNN_LM, 53.1), (TRANSFORMER_LM, 93.3), (GIGASPEECH_LSTM_LM, 85.8)]
)
def test_published_parameter_counts(recipe, millions, monkeypatch):
    shapes = []

    def note(layer, shape, *_, **__):
        shapes.append(shape)
        return SimpleNamespace(value=tf.zeros(0))

    # Both count without allocating.
    monkeypatch.setattr("keras.layers.Layer.add_weight", note)
    monkeypatch.setattr(
        "seq2seq.layers.module.Module.weight", lambda layer, _, *rest, **__: note(layer, *rest)
    )
    recipe.model.build(0, SimpleNamespace(size=recipe.tokens.size), "float32", seed=None)
    assert round(sum(map(math.prod, shapes)) / 1e6, 1) == millions


@pytest.mark.parametrize("step", [1, 1000, 250_000, 4_000_000])
def test_the_transformer_lm_follows_the_classic_noam_schedule(step):
    expected = 10 * 768**-0.5 * min(step**-0.5, step * 250_000**-1.5)
    assert learning_rate(TRANSFORMER_LM.optimizer, step - 1, 0) == pytest.approx(expected)
