"""Greedy CTC decoding in graph operations, which an export can carry."""

import tensorflow as tf


def best_path(log_probs: tf.Tensor, blank: int) -> tf.Tensor:
    """The tokens [U] of one utterance's frames [T, V]."""
    path = tf.argmax(log_probs, 1, tf.int32)
    before = tf.concat([[blank], path], 0)[:-1]
    return tf.boolean_mask(path, tf.not_equal(path, blank) & tf.not_equal(path, before))
