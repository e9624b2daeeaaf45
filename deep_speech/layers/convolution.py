"""Two-dimensional convolutions, kept away from oneDNN's slow kernels."""

from collections.abc import Callable

import tensorflow as tf

from deep_speech.core.tracing import is_for_litert

# From this many input channels on, products give the filters' gradient sooner than oneDNN does.
WIDE = 64

Strides = tuple[int, int]


def convolve(images: tf.Tensor, filters: tf.Tensor, strides: Strides = (1, 1)) -> tf.Tensor:
    """Images [B, T, F, D] and filters [frames, bands, D, D'] to [B, T', F', D'], with no padding."""
    if is_for_litert():
        return tf.nn.conv2d(images, filters, strides, "VALID")

    @tf.custom_gradient
    def differentiable(images: tf.Tensor, filters: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        # On AVX2 processors, TensorFlow 2.22 gives a batch of one to a kernel that is 500 times slower.
        outputs = tf.cond(
            tf.shape(images)[0] == 1,
            lambda: _in_halves(images, filters, strides),
            lambda: tf.nn.conv2d(images, filters, strides, "VALID"),
        )
        return outputs, lambda d_outputs: convolution_gradients(images, filters, d_outputs, strides)

    return differentiable(images, filters)


def convolution_gradients(
    images: tf.Tensor, filters: tf.Tensor, d_outputs: tf.Tensor, strides: Strides
) -> tuple[tf.Tensor, tf.Tensor]:
    """Those of the images and of the filters."""
    shared = {"out_backprop": d_outputs, "strides": [1, *strides, 1], "padding": "VALID"}
    d_images = tf.raw_ops.Conv2DBackpropInput(input_sizes=tf.shape(images), filter=filters, **shared)
    if filters.shape[2] >= WIDE and not tf.config.get_visible_devices("GPU"):
        return d_images, _filters_gradient(images, d_outputs, filters.shape, strides)
    return d_images, tf.raw_ops.Conv2DBackpropFilter(input=images, filter_sizes=filters.shape, **shared)


def _in_halves(image: tf.Tensor, filters: tf.Tensor, strides: Strides) -> tf.Tensor:
    """Convolves [1, T, F, D] as a batch of its two halves, which overlap."""
    window, stride = filters.shape[0], strides[0]
    frames = (tf.shape(image)[1] - window) // stride + 1
    first_frames = frames // 2
    size = (frames - first_frames - 1) * stride + window
    halves = tf.gather(image[0], tf.range(size) + tf.range(2)[:, None] * first_frames * stride)
    outputs = tf.nn.conv2d(halves, filters, strides, "VALID")
    return tf.concat([outputs[0, :first_frames], outputs[1]], 0)[None]


def _filters_gradient(
    images: tf.Tensor, d_outputs: tf.Tensor, shape: tf.TensorShape, strides: Strides
) -> tf.Tensor:
    """One product for each frame of the window, with the rows of `images` that it met."""
    (count, frames, bands, _), grid = tf.unstack(tf.shape(images)), tf.shape(d_outputs)
    places = tf.reshape(tf.range(count * frames * bands), [count, frames, bands])
    corners = tf.reshape(places[:, :: strides[0], :: strides[1]][:, : grid[1], : grid[2]], [-1])
    rows, d_rows = tf.reshape(images, [-1, shape[2]]), tf.reshape(d_outputs, [-1, shape[3]])
    met = corners[:, None] + tf.range(shape[1])  # [outputs, the window's bands]
    windows = (tf.gather(rows, met + frame * bands) for frame in range(shape[0]))
    parts = [
        tf.matmul(tf.reshape(each, [-1, shape[1] * shape[2]]), d_rows, transpose_a=True) for each in windows
    ]
    return tf.reshape(parts, shape)
