import numpy as np
import pytest
import tensorflow as tf

from deep_speech.layers.convolution import WIDE, convolve
from deep_speech.layers.spectral import convolve_by_bins


def by_bins(images, filters, strides):
    return convolve_by_bins(images, filters, strides[0])


@pytest.mark.parametrize(
    ("method", "window", "strides", "bands", "channels"),
    [
        (convolve, (3, 3), (1, 1), 7, WIDE),
        (convolve, (3, 2), (2, 3), 7, WIDE),
        (convolve, (5, 3), (3, 1), 7, 2),
        (by_bins, (21, 11), (2, 1), 15, 32),
        (by_bins, (4, 2), (3, 1), 8, 2),
    ],
)
def test_values_and_gradients_equal_tensorflows_own(method, window, strides, bands, channels):
    random = np.random.default_rng(0)
    filters = tf.constant(random.normal(size=(*window, channels, 3)), tf.float32)

    def run(convolution, images):
        with tf.GradientTape() as tape:
            tape.watch([images, filters])
            outputs = convolution(images, filters, strides)
            loss = tf.nn.l2_loss(outputs)
        return outputs, *tape.gradient(loss, [images, filters])

    signature = [tf.TensorSpec([None, None, bands, channels])]
    ours = tf.function(lambda images: run(method, images), signature, autograph=False)
    for count, extra_frames in [(1, 0), (1, 1), (1, 3), (1, 4), (1, 8), (3, 5)]:
        shape = count, window[0] + extra_frames, bands, channels
        images = tf.constant(random.normal(size=shape), tf.float32)
        wanted = run(lambda *arguments: tf.nn.conv2d(*arguments, "VALID"), images)
        for found, expected in zip(ours(images), wanted, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
