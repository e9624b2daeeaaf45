import numpy as np
import pytest
import tensorflow as tf

from deep_speech.ds2.config import Convolution
from deep_speech.ds2.network import ConvolutionBlock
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


@pytest.mark.parametrize(
    ("sizes", "dtype", "training", "uses_bins"),
    [
        (Convolution(32, (21, 11), (2, 1)), "float32", True, True),
        (Convolution(32, (21, 11), (2, 1)), "float32", False, False),
        (Convolution(32, (21, 11), (2, 1)), "mixed_bfloat16", True, False),
        (Convolution(32, (21, 11), (2, 2)), "float32", True, False),
        (Convolution(32, (5, 5), (2, 1)), "float32", True, False),
    ],
)
def test_only_large_filters_in_float32_training_go_through_bins(sizes, dtype, training, uses_bins):
    block = ConvolutionBlock(sizes, 0.9, dtype, "block")
    traced = tf.function(lambda *inputs: block(*inputs, training=training), autograph=False)
    graph = traced.get_concrete_function(
        tf.TensorSpec([None, None, 9, 32]), tf.TensorSpec([None], tf.int32)
    ).graph
    assert ("Einsum" in {operation.type for operation in graph.get_operations()}) == uses_bins


def test_a_block_trains_alike_with_and_without_bins(monkeypatch):
    block = ConvolutionBlock(Convolution(32, (21, 11), (2, 1)), 0.9, "float32", "block")
    lengths = tf.constant([12, 0, 5])
    images = (
        tf.random.stateless_normal([3, 12, 9, 32], [0, 0])
        * tf.sequence_mask(lengths, dtype="float32")[..., None, None]
    )
    found, _ = block(images, lengths, training=True)
    monkeypatch.setattr("deep_speech.ds2.network.suits_bins", lambda *_: False)
    np.testing.assert_allclose(found, block(images, lengths, training=True)[0], atol=1e-4)
