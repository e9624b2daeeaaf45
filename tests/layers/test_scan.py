import numpy as np
import pytest
import tensorflow as tf

from deep_speech.layers.cells import SliGruCell
from deep_speech.layers.scan import Scan


@pytest.mark.parametrize("backwards", [False, True])
def test_the_written_sligru_gradients_equal_those_of_its_formula(backwards):
    random, units = np.random.default_rng(0), 5
    driven, kernel, targets = (
        tf.constant(random.standard_normal(shape, np.float32))
        for shape in [(6, 3, 2 * units), (units, 2 * units), (6, 3, units)]
    )
    valid = tf.transpose(tf.sequence_mask([6, 0, 3], 6, tf.float32))[:, :, None]
    dropout = tf.constant(random.choice([0, 1.25], (3, units), p=[0.2, 0.8]), tf.float32)

    def formula():
        output, outputs = tf.zeros([3, units]), {}
        for t in sorted(range(6), reverse=backwards):
            mean, variance = tf.nn.moments(output @ kernel, [1], keepdims=True)
            new, keep = tf.split(driven[t] + (output @ kernel - mean) / tf.sqrt(variance + 1e-5), 2, 1)
            keep = tf.sigmoid(keep)
            outputs[t] = output = (keep * output + (1 - keep) * tf.nn.relu(new) * dropout) * valid[t]
        return tf.stack([outputs[t] for t in range(6)])

    def with_gradients(run):
        with tf.GradientTape() as tape:
            tape.watch([driven, kernel])
            outputs = run()
        return outputs, *tape.gradient(outputs, [driven, kernel], targets)

    ours = with_gradients(lambda: Scan(SliGruCell(dropout), valid, backwards)(driven, kernel, None, True))
    for found, wanted in zip(ours, with_gradients(formula), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5, rtol=1e-5)
