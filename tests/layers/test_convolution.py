import numpy as np
import pytest
import tensorflow as tf

from deep_speech.layers.convolution import WIDE, convolve


@pytest.mark.parametrize(
    ("window", "strides", "channels"), [((3, 3), (1, 1), WIDE), ((3, 2), (2, 3), WIDE), ((5, 3), (3, 1), 2)]
)
def test_values_and_gradients_equal_tensorflows_own(window, strides, channels):
    random = np.random.default_rng(0)
    filters = tf.constant(random.normal(size=(*window, channels, 3)), tf.float32)

    def run(convolution, images):
        with tf.GradientTape() as tape:
            tape.watch([images, filters])
            outputs = convolution(images, filters, strides)
            loss = tf.nn.l2_loss(outputs)
        return outputs, *tape.gradient(loss, [images, filters])

    signature = [tf.TensorSpec([None, None, 7, channels])]
    ours = tf.function(lambda images: run(convolve, images), signature, autograph=False)
    for count, extra_frames in [(1, 0), (1, 1), (1, 3), (1, 4), (1, 8), (3, 5)]:
        images = tf.constant(random.normal(size=(count, window[0] + extra_frames, 7, channels)), tf.float32)
        wanted = run(lambda *arguments: tf.nn.conv2d(*arguments, "VALID"), images)
        for found, expected in zip(ours(images), wanted, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
