"""A convolution whose window spans many bands, in a fraction of the multiplications.

Along the bands it is a product of Fourier transforms: Y = X conj(W) in each bin. That leaves, for each bin,
a convolution along time alone, whose channels are the real parts and then the imaginary parts.
For a window over 11 of 91 bands, 46 bins of 4 real products take the place of 81 x 11.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from deep_speech.layers.convolution import Strides, convolution_gradients

# Smaller filters would save little more than the transforms cost.
LEAST_SHAPE = (15, 7, 32, 32)


def suits_bins(filters: tf.Tensor, strides: Strides) -> bool:
    """A GPU chooses such methods for itself, and 16-bit transforms would be too coarse."""
    is_large = all(np.greater_equal(filters.shape.as_list(), LEAST_SHAPE)) and strides[1] == 1
    return is_large and filters.dtype == tf.float32 and not tf.config.get_visible_devices("GPU")


def convolve_by_bins(images: tf.Tensor, filters: tf.Tensor, time_stride: int) -> tf.Tensor:
    """Images [B, T, F, D] and filters [frames, bands, D, D'] to [B, T', F', D'], with no padding."""
    (_, _, size, depth), (_, bands, _, channels) = images.shape, filters.shape
    forward, inverse = _transforms(size)
    count, bins = tf.shape(images)[0], len(forward)
    rows = tf.maximum(count, 2)  # oneDNN's kernel for a batch of one is very slow
    images = tf.pad(images, [[0, rows - count], [0, 0], [0, 0], [0, 0]])

    spectra = tf.einsum("kpf,btfd->kbtpd", forward, images)  # [bins, B, T, 2, D]
    real, imaginary = tf.unstack(tf.einsum("kpf,tfde->pktde", forward[:, :, :bands], filters))
    kernels = tf.concat([tf.concat([real, -imaginary], 3), tf.concat([imaginary, real], 3)], 2)
    # Time lies along an image's width, over which oneDNN unrolls its loops.
    spectra = tf.reshape(spectra, [bins, rows, 1, -1, 2 * depth])
    products = _convolve_each(spectra, kernels[:, None], (1, time_stride))
    products = tf.reshape(products, [bins, rows, -1, 2, channels])
    return tf.einsum("kpf,kbtpe->btfe", inverse[:, :, : size - bands + 1], products)[:count]


def _convolve_each(images: tf.Tensor, filters: tf.Tensor, strides: Strides) -> tf.Tensor:
    """For each bin, its own images with its own filters."""

    @tf.custom_gradient
    def differentiable(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradients(d_outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.map_fn(
                lambda parts: convolution_gradients(parts[0], parts[1], parts[2], strides),
                (*inputs, d_outputs),
                fn_output_signature=(tf.float32, tf.float32),
            )

        outputs = tf.map_fn(
            lambda pair: tf.nn.conv2d(*pair, strides, "VALID"), inputs, fn_output_signature=tf.float32
        )
        return outputs, gradients

    return differentiable(images, filters)


def _transforms(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The real Fourier transform and its inverse, each [bins, 2, size]."""
    waves = np.fft.rfft(np.eye(size), axis=0)
    forward = np.stack([waves.real, waves.imag], axis=1)
    inverse = np.stack([np.fft.irfft(np.eye(len(waves)) * part, size) for part in (1, 1j)], axis=1)
    return forward.astype(np.float32), inverse.astype(np.float32)
