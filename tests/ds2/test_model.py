import math

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from deep_speech.core.model import Batch
from deep_speech.core.recipe import Search
from deep_speech.core.settings import changed
from deep_speech.ctc.portable import best_path
from deep_speech.ds2.recipes import DS2
from deep_speech.text.vocabulary import Vocabulary
from tests.support import CLASSES, VOCABULARY, batch_of, context, random_utterances, small_recipe

VARIANTS = [
    ("ds2", {}),
    ("ds2", {"model.rnn_type": "lstm", "model.use_bias": False}),
    ("ds2", {"model.rnn_type": "rnn", "model.is_bidirectional": False}),
    ("ds2_fast", {"model.dropout": 0}),
]


def random_model(recipe, features=12):
    """Offsets and means away from zero, so that any leak from the padding shows."""
    model = recipe.model.build(features, VOCABULARY, "float32", seed=0)
    random = np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1 or weight.name == "bias":
            weight.assign(random.uniform(0.3, 1, weight.shape))
    return model


def with_noisy_padding(batch, extra_frames):
    shape = np.add(batch.features.shape, (0, extra_frames, 0))
    features = np.random.default_rng(1).normal(0, 9, shape).astype(np.float32)
    for row, length in enumerate(batch.lengths):
        features[row, :length] = batch.features[row, :length]
    return batch._replace(features=features)


def test_the_reference_has_its_published_size():
    model = DS2.model.build(DS2.features.size, Vocabulary.english(), "float32", seed=None)
    assert sum(math.prod(weight.shape) for weight in model.weights if weight.trainable) == 62_723_133


def test_the_reference_equals_the_same_network_of_stock_layers():
    model = random_model(
        changed(DS2, {"model.rnn_hidden_size": 8, "model.rnn_hidden_layers": 2}), features=161
    )
    network, layers = model.network, tf_keras.layers
    features = np.random.default_rng(0).standard_normal((1, 53, 161), np.float32)

    def through(layer, weights, values):
        layer.build(values.shape)
        layer.set_weights(weights)
        return layer(values)

    def normalized(norm, values):
        return through(layers.BatchNormalization(epsilon=1e-5), norm.get_weights()[:4], values)

    values = tf.constant(features[..., None])
    for block, sizes in zip(
        network.blocks, [((20, 5), (41, 11), (2, 2)), ((10, 5), (21, 11), (2, 1))], strict=True
    ):
        convolution = layers.Conv2D(32, *sizes[1:], use_bias=False, activation=tf.nn.relu6)
        values = layers.ZeroPadding2D(sizes[0])(values)
        values = normalized(block.norm, through(convolution, block.convolution.get_weights(), values))
    values = tf.reshape(values, [1, 14, 2592])
    for recurrent, norm in zip(network.recurrents, network.norms, strict=True):
        both = layers.Bidirectional(layers.GRU(8, return_sequences=True))
        values = normalized(norm, through(both, recurrent.get_weights(), values))
    expected = tf.nn.log_softmax(through(layers.Dense(CLASSES), network.classifier.get_weights(), values))
    np.testing.assert_allclose(model.log_probabilities(features, [53])[0], expected, atol=1e-4)


@pytest.mark.parametrize(("name", "changes"), VARIANTS)
def test_an_utterance_gives_the_same_output_alone_and_in_a_batch(name, changes):
    model, utterances = random_model(small_recipe(name, changes)), random_utterances([101, 200, 7, 2, 0, 34])
    batch = with_noisy_padding(batch_of(utterances), 5)
    together, lengths = model.log_probabilities(batch.features, batch.lengths)
    assert lengths.numpy().tolist() == [26, 50, 2, 1, 0, 9]
    texts = [model.hypotheses(batch.features, batch.lengths, Search(beam)) for beam in (1, 4)]
    for row, length in enumerate(lengths):
        alone = batch_of(utterances[row : row + 1])
        np.testing.assert_allclose(
            together[row, :length], model.log_probabilities(*alone[:2])[0][0, :length], atol=1e-5
        )
        assert [model.hypotheses(*alone[:2], Search(beam))[0][0].tokens for beam in (1, 4)] == [
            text[row][0].tokens for text in texts
        ]
    portable, _ = model.portable_log_probabilities(tf.constant(batch.features), tf.constant(batch.lengths))
    for row, (best,) in enumerate(texts[0]):
        assert best_path(portable[row, : lengths[row]], VOCABULARY.blank).numpy().tolist() == best.tokens


@pytest.mark.parametrize(("name", "changes"), VARIANTS)
def test_loss_gradients_and_statistics_do_not_depend_on_padding_or_empty_rows(name, changes):
    def trained_on(batch):
        model = random_model(small_recipe(name, changes))
        with tf.GradientTape() as tape:
            loss = model.loss(Batch(*map(tf.constant, batch)), context())
        gradients = tape.gradient(loss.total, [weight.value for weight in model.weights if weight.trainable])
        return [*loss, *gradients, *(weight.value for weight in model.weights if not weight.trainable)]

    utterances = random_utterances([41, 23, 30, 0])
    padded = trained_on(with_noisy_padding(batch_of(utterances), 11))
    for found, wanted in zip(padded, trained_on(batch_of(utterances[:3])), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=2e-4)


def test_dropout_follows_its_seed():
    model, batch = (
        random_model(small_recipe("ds2_fast")),
        Batch(*map(tf.constant, batch_of(random_utterances([40] * 4)))),
    )
    first, again, other = (
        float(model.loss(batch, seed).total) for seed in (context(), context(), context(100))
    )
    assert first == again != other


@pytest.mark.parametrize(("frames", "is_trainable"), [(20, False), (21, True)])
def test_hello_needs_six_output_frames(frames, is_trainable):
    assert (DS2.model.why_untrainable(frames, [7, 4, 11, 11, 14]) is None) == is_trainable
