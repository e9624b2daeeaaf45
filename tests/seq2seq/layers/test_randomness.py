import numpy as np
import pytest
import tensorflow as tf

from seq2seq.layers.feed_forward import BayesianDense
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise


def noise(seed, shared=0):
    return Noise(tf.constant([seed, 0], tf.int64), tf.constant([shared, 0], tf.int64))


def test_dropout_keeps_the_mean_and_drops_its_share_of_every_channel():
    ones = tf.ones([10, 50, 40])
    masks = np.stack([noise(seed).dropout(ones, 0.25) for seed in range(40)])
    np.testing.assert_allclose(np.unique(masks), [0, 1 / 0.75], rtol=1e-6)
    np.testing.assert_allclose((masks == 0).mean(axis=(0, 1, 2)), 0.25, atol=0.035)
    assert Noise().dropout(ones, 0.25) is ones


def test_dropout_repeats_for_a_seed_and_differs_between_places_and_seeds():
    ones, first = tf.ones([20, 30]), noise(1)
    masks = [first.dropout(ones, 0.5), first.dropout(ones, 0.5), noise(2).dropout(ones, 0.5)]
    np.testing.assert_array_equal(masks[0], noise(1).dropout(ones, 0.5))
    for other in masks[1:]:
        assert np.mean(masks[0] == other) == pytest.approx(0.5, abs=0.1)


def test_replicas_drop_the_same_layers_at_the_stated_rate():
    def kept(replica, name):
        return [float(noise(replica, step).layer_drop(0.0, 1.0, 0.2, name)) for step in range(100)]

    assert kept(0, "a") == kept(1, "a") != kept(0, "b")
    assert np.mean(kept(0, "a")) == pytest.approx(0.8, abs=0.1)
    assert Noise().layer_drop(0.0, 1.0, 0.9, "a") == 1


@pytest.fixture
def bayesian():
    layer, random = BayesianDense(Scope("dense"), 3, 2), np.random.default_rng(0)
    for mean, rho in layer.pairs:
        assert (mean.numpy() == 0).all() and (rho.numpy() == -5).all()
        mean.assign(random.normal(0, 1, mean.shape))
        rho.assign(random.normal(-1, 0.5, rho.shape))
    return layer, [(mean.numpy(), np.log1p(np.exp(rho.numpy()))) for mean, rho in layer.pairs]


def test_bayesian_outputs_have_the_mean_and_variance_of_independent_weights(bayesian):
    layer, ((kernel, kernel_spread), (bias, bias_spread)) = bayesian
    inputs = np.float32([[1, -2, 0.5]])
    outputs = tf.map_fn(
        tf.function(lambda step: layer.sample(Noise(shared_seed=tf.stack([step, 0])))(inputs)[0]),
        tf.range(2000, dtype=tf.int64),
        fn_output_signature=tf.float32,
    ).numpy()
    np.testing.assert_allclose(outputs.mean(0), inputs[0] @ kernel + bias, atol=0.08)
    np.testing.assert_allclose(outputs.var(0), inputs[0] ** 2 @ kernel_spread**2 + bias_spread**2, rtol=0.1)


def test_the_divergence_is_the_expected_log_ratio_of_posterior_and_prior(bayesian):
    layer, pairs = bayesian
    means, spreads = (np.concatenate([pair[part].ravel() for pair in pairs]) for part in (0, 1))
    weights = np.random.default_rng(1).normal(means, spreads, (200_000, len(means)))

    def log_density(mean, spread):
        return -np.log(spread) - ((weights - mean) / spread) ** 2 / 2

    expected = (log_density(means, spreads) - log_density(0, np.exp(-1))).sum(1).mean()
    assert float(layer.divergence()) == pytest.approx(expected, rel=0.01)
