import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq.layers import gradients

PLAIN = {
    "multiply": (gradients.multiply, tf.multiply, [(2, 3, 5)] * 2),
    "swish": (gradients.swish, lambda values: values / (1 + tf.exp(-values)), [(4, 5)]),
    "gelu": (gradients.gelu, tf.nn.gelu, [(4, 5)]),
    "layer_norm": (
        lambda *inputs: gradients.layer_norm(*inputs, 0.01),
        lambda *inputs: keras.ops.layer_normalization(*inputs, epsilon=0.01),
        [(2, 3, 5), (5,), (5,)],
    ),
}


@pytest.mark.parametrize("name", PLAIN)
def test_values_and_gradients_equal_automatic_differentiation(name):
    ours, plain, shapes = PLAIN[name]
    random = np.random.default_rng(0)
    *inputs, direction = (
        tf.constant(random.normal(0, 2, shape), tf.float32) for shape in [*shapes, shapes[0]]
    )

    def run(function):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = function(*inputs)
        return outputs, *tape.gradient(outputs, inputs, direction)

    for found, expected in zip(tf.function(lambda: run(ours), autograph=False)(), run(plain), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-5)
