import keras
import numpy as np
import pytest
import tensorflow as tf

from deep_speech.layers.recurrent import KINDS, Recurrent

LENGTHS, UNITS, WIDTH = [7, 3, 1, 5], 6, 4


def random_layer(kind, bidirectional=True, dtype="float32"):
    layer = Recurrent(kind, UNITS, bidirectional, dtype=dtype)
    layer.build((None, None, WIDTH))
    random = np.random.default_rng(0)
    for weight in layer.weights:
        weight.assign(random.normal(0, 0.5, weight.shape))
    return layer


def outputs_and_gradients(forward, weights, lengths):
    """`forward` takes inputs [B, T, D], whose padding is noise, and their mask."""
    inputs = tf.random.stateless_normal([len(lengths), 8, WIDTH], [1, 2])
    mask = tf.sequence_mask(lengths, 8)

    @tf.function(autograph=False)
    def run(inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.cast(forward(inputs, mask), tf.float32)
            loss = tf.reduce_sum(outputs * tf.random.stateless_normal(tf.shape(outputs), [3, 4]))
        return [outputs, *tape.gradient(loss, [inputs, *(weight.value for weight in weights)])]

    return run(inputs)


def ours(layer, lengths=LENGTHS, **options):
    def forward(inputs, mask):
        valid = tf.cast(tf.transpose(mask), tf.float32)[:, :, None]
        directions = layer(tf.transpose(inputs, [1, 0, 2]), valid, training=True, **options)
        return tf.transpose(tf.concat(directions, axis=-1), [1, 0, 2])

    return outputs_and_gradients(forward, layer.weights, lengths)


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("either_product")
def test_outputs_and_gradients_equal_keras(kind, bidirectional):
    layer = random_layer(kind, bidirectional)
    stock = KINDS[kind][0](UNITS, return_sequences=True, zero_output_for_mask=True)
    stock = keras.layers.Bidirectional(stock) if bidirectional else stock
    stock.build((None, None, WIDTH))
    stock.set_weights(layer.get_weights())
    expected = outputs_and_gradients(lambda x, mask: stock(x, mask=mask), stock.trainable_weights, LENGTHS)
    for found, wanted in zip(ours(layer), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_path_for_gpus_equals_the_scan_even_with_an_empty_row(kind):
    layer, lengths = random_layer(kind), [7, 0, 2]
    for found, wanted in zip(ours(layer, lengths), ours(layer, lengths, use_stock=True), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_bfloat16_stays_close_to_float32(kind):
    low, exact = ours(random_layer(kind, dtype="mixed_bfloat16")), ours(random_layer(kind))
    for found, wanted in zip(low, exact, strict=True):
        assert 0 < np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)


@pytest.mark.parametrize("use_stock", [False, True])
def test_a_second_bias_adds_to_the_first_and_shares_its_gradient(use_stock):
    single, double = random_layer("lstm", False), Recurrent("lstm", UNITS, False, second_bias=True)
    double.build((None, None, WIDTH))
    kernel, recurrent_kernel, bias = single.get_weights()
    double.set_weights([0.75 * bias, kernel, recurrent_kernel, 0.25 * bias])
    outputs, d_inputs, *d_weights = ours(single)
    expected = [outputs, d_inputs, d_weights[-1], *d_weights]
    for found, wanted in zip(ours(double, use_stock=use_stock), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)
