"""The decoder's side of training: what it reads, what it should predict, and the loss between them."""

import math
from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.tokenizer import Classes


class Teaching(NamedTuple):
    """Each is [B, U + 1]."""

    inputs: tf.Tensor  # the start, then the tokens
    targets: tf.Tensor  # the tokens, then the end
    mask: tf.Tensor  # float32, one at the real targets


def teach(tokens: tf.Tensor, lengths: tf.Tensor, is_real: tf.Tensor, classes: Classes) -> Teaching:
    """For tokens [B, U] with their lengths [B]. A row that is not real has no targets."""
    inputs = tf.pad(tokens, [[0, 0], [1, 0]], constant_values=classes.start)
    places = tf.range(tf.shape(inputs)[1])
    targets = tf.where(places < lengths[:, None], tf.pad(tokens, [[0, 0], [0, 1]]), classes.end)
    return Teaching(inputs, targets, tf.cast((places <= lengths[:, None]) & is_real[:, None], tf.float32))


def smoothed_loss(logits: tf.Tensor, teaching: Teaching, smoothing: float, as_divergence: bool) -> tf.Tensor:
    """Summed over the real targets of logits [B, U + 1, V].

    The cross-entropy spreads `smoothing` over all classes. The divergence spreads it over the wrong
    classes alone, and leaves out the target's own entropy.
    """
    logits, classes = tf.cast(logits, tf.float32), logits.shape[-1]
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(teaching.targets, logits)
    if smoothing:
        each = smoothing / (classes - 1 if as_divergence else classes)
        # Over the classes, the sum of -log p(class) - -log p(target) needs no second softmax.
        chosen = tf.reduce_sum(logits * tf.one_hot(teaching.targets, classes), axis=-1)
        losses += each * (classes * chosen - tf.reduce_sum(logits, axis=-1))
        if as_divergence:
            losses += (1 - smoothing) * math.log(1 - smoothing) + smoothing * math.log(each)
    return tf.reduce_sum(losses * teaching.mask)
