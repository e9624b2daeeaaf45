import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from deep_speech.ctc.loss import ctc_loss, ctc_losses
from deep_speech.pipeline.padding import pad


def loss_and_gradient(logits, lengths, labels):
    logits = tf.constant(logits, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        tokens = pad([np.int32(label) for label in labels])
        loss = ctc_loss(logits, tf.constant(lengths, tf.int32), *map(tf.constant, tokens))
    return float(loss.total), float(loss.count), tape.gradient(loss.total, logits).numpy()


@pytest.mark.parametrize("seed", range(5))
def test_value_and_gradient_equal_ctc_batch_cost(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(12, 30, size=4)
    labels = [random.integers(28, size=random.integers(1, 7), dtype=np.int32) for _ in lengths]
    logits = tf.constant(random.standard_normal((30, 4, 29)), tf.float32)
    tokens, token_lengths = pad(labels)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        probabilities = tf.nn.softmax(tf.transpose(logits, [1, 0, 2]))
        costs = tf_keras.backend.ctc_batch_cost(
            tokens, probabilities, lengths[:, None], token_lengths[:, None]
        )
    total, count, gradient = loss_and_gradient(logits, lengths, labels)
    assert (total, count) == (pytest.approx(float(tf.reduce_sum(costs)), rel=1e-5), 4)
    np.testing.assert_allclose(gradient, tape.gradient(costs, logits), atol=2e-4)


def test_value_equals_a_sum_over_every_path():
    logits = np.random.default_rng(0).standard_normal((5, 1, 3))
    probabilities = tf.nn.softmax(logits[:, 0]).numpy()
    likelihood = sum(
        probabilities[range(5), path].prod()
        for path in itertools.product(range(3), repeat=5)
        if [label for label, _ in itertools.groupby(path) if label != 2] == [1, 1, 0]
    )
    assert loss_and_gradient(logits, [5], [[1, 1, 0]])[0] == pytest.approx(-np.log(likelihood), rel=1e-5)


def test_a_confident_mistake_keeps_its_gradient():
    total, _, gradient = loss_and_gradient([[[0, 40, 0]]], [1], [[0]])
    assert total == pytest.approx(40)
    np.testing.assert_allclose(gradient[0, 0], [-1, 1, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("frames", "label", "counted"), [(6, "hello", 1), (5, "hello", 0), (0, "he", 0), (0, "", 0)]
)
def test_a_row_without_enough_frames_leaves_the_others_unchanged(frames, label, counted):
    logits = np.random.default_rng(0).standard_normal((8, 2, 5))
    alone, _, alone_gradient = loss_and_gradient(logits[:, :1], [8], [[0, 1]])
    total, count, gradient = loss_and_gradient(
        logits, [8, frames], [[0, 1], ["helo".index(c) for c in label]]
    )
    assert count == 1 + counted
    assert (total > alone) == gradient[:, 1].any() == bool(counted)
    np.testing.assert_array_equal(gradient[:, :1], alone_gradient)


@pytest.mark.parametrize(("classes", "blank"), [(6, 0), (300, 299)])
def test_showing_the_kernel_only_an_utterances_own_classes_changes_nothing(classes, blank):
    random = np.random.default_rng(0)
    logits, lengths = tf.constant(random.standard_normal((20, 3, classes)), tf.float32), np.int32([20, 14, 9])
    tokens, token_lengths = pad([random.integers(1, 5, size, np.int32) for size in (7, 4, 1)])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        losses, _ = ctc_losses(logits, lengths, tokens, token_lengths, blank)
        expected = keras.ops.ctc_loss(tokens, tf.transpose(logits, [1, 0, 2]), token_lengths, lengths, blank)
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    np.testing.assert_allclose(tape.gradient(losses, logits), tape.gradient(expected, logits), atol=2e-4)


def test_a_batch_without_tokens_has_no_loss():
    losses, alignable = ctc_losses(
        tf.ones((4, 2, 5)), [4, 0], tf.zeros((2, 0), tf.int32), tf.zeros(2, tf.int32), 0
    )
    assert losses.numpy().tolist() == [0, 0] and not alignable.numpy().any()
