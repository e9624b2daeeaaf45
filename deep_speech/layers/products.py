"""Matrix products with a width that is a multiple of 1,024, which oneDNN would run at half its speed.

Where a product is narrow, oneDNN reads its matrices where they lie. Rows of 4 KiB then all compete for the
same few lines of the processor's cache.
"""

import os
from collections.abc import Callable

import tensorflow as tf

from deep_speech.core.tracing import is_for_export

COLLIDING_WIDTH = 1024
NARROW = range(64, 384)  # above these, oneDNN makes its own copies. Below them, copying gains nothing.
PANEL_COLUMNS = 16
LEAST_FOR_PANELS = 1 << 20  # values in a kernel. A smaller one gains nothing.

Product = Callable[[tf.Tensor], tf.Tensor]


def times(kernel: tf.Tensor, transposed: bool = False) -> Product:
    """For a loop that multiplies a few rows by one kernel again and again. Call it before the loop.

    It may keep a copy of the kernel until the loop ends.
    """
    whole = tf.transpose(kernel) if transposed else kernel
    inputs, outputs = whole.shape
    if inputs * outputs < LEAST_FOR_PANELS or not _collides(outputs, kernel.dtype):
        return lambda rows: tf.matmul(rows, whole)
    # [panels, inputs, columns], so that each panel is read from end to end
    if transposed:
        panels = tf.transpose(tf.reshape(kernel, [-1, PANEL_COLUMNS, inputs]), [0, 2, 1])
    else:
        panels = tf.transpose(tf.reshape(kernel, [inputs, -1, PANEL_COLUMNS]), [1, 0, 2])
    return lambda rows: tf.cond(
        tf.shape(rows)[0] == 1,  # which has a quick kernel of its own
        lambda: tf.matmul(rows, kernel, transpose_b=transposed),
        lambda: tf.reshape(tf.transpose(tf.matmul(rows[None], panels), [1, 0, 2]), [-1, outputs]),
    )


def product(rows: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[B, M] times [M, N], with `kernel_gradient` where that is quicker than TensorFlow's own."""
    if not _gradient_collides(kernel.shape[0], kernel.shape[1], kernel.dtype):
        return tf.matmul(rows, kernel)

    @tf.custom_gradient
    def differentiable(rows: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        return tf.matmul(rows, kernel), lambda d_outputs: (
            tf.matmul(d_outputs, kernel, transpose_b=True),
            kernel_gradient(rows, d_outputs),
        )

    return differentiable(rows, tf.convert_to_tensor(kernel))


def kernel_gradient(inputs: tf.Tensor, d_outputs: tf.Tensor) -> tf.Tensor:
    """For outputs [..., N] = inputs [..., M] @ kernel: the sum over every row, as one product."""
    inputs, d_outputs = (tf.reshape(values, [-1, values.shape[-1]]) for values in (inputs, d_outputs))
    if _gradient_collides(inputs.shape[1], d_outputs.shape[1], inputs.dtype):
        # A batch of products goes to another kernel, which always copies.
        return tf.squeeze(tf.matmul(inputs[None], d_outputs[None], transpose_a=True), 0)
    return tf.matmul(inputs, d_outputs, transpose_a=True)


def _gradient_collides(inputs: int, outputs: int, dtype: tf.DType) -> bool:
    return min(inputs, outputs) in NARROW and _collides(max(inputs, outputs), dtype)


def _collides(width: int, dtype: tf.DType) -> bool:
    """Without oneDNN these forms are the slower, and nothing says that an export's user will have it."""
    has_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" and not tf.config.get_visible_devices("GPU")
    return width % COLLIDING_WIDTH == 0 and dtype == tf.float32 and has_onednn and not is_for_export()
