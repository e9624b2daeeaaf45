"""The rules that forbid or penalise an extension, each a function of one step's tensors."""

import tensorflow as tf

from deep_speech.core.tokenizer import Classes
from seq2seq.search.slots import IMPOSSIBLE, with_columns

_COVERED = 0.5  # the attention that a frame may receive without penalty


def steps_for(ratio: float, lengths: tf.Tensor) -> tf.Tensor:
    """floor(ratio * frames) [B], in float64 so that it is what Python computes."""
    return tf.cast(tf.cast(lengths, tf.float64) * tf.constant(ratio, tf.float64), tf.int32)


def log_probabilities(logits: tf.Tensor, temperature: float) -> tf.Tensor:
    return tf.nn.log_softmax(logits if temperature == 1 else logits / temperature)


def passes_end_threshold(scores: tf.Tensor, end: int, threshold: float) -> tf.Tensor:
    """Whether [B, K] the end is nearly as likely as the best class.

    Equality passes: a decoder that is sure of the end gives it a log probability of exactly zero.
    """
    return scores[:, :, end] >= threshold * tf.reduce_max(scores, axis=2)


def within_shift(peaks: tf.Tensor, previous: tf.Tensor, shift: int) -> tf.Tensor:
    return (previous - shift < peaks) & (peaks <= previous + shift)


def coverage_penalty(received: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
    """[B, K], from the attention [B, K, T] that each frame has received up to and including `step`."""
    return tf.reduce_sum(tf.nn.relu(received - _COVERED), axis=2) / tf.cast(step + 1, tf.float32)


def around_peaks(peaks: tf.Tensor, occupied: tf.Tensor, reach: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The first frame and the stop [B] of a window around the peaks [B, K] of the occupied slots."""
    latest = tf.reduce_max(tf.where(occupied, peaks, 0), axis=1)
    earliest = tf.reduce_min(tf.where(occupied, peaks, latest[:, None]), axis=1)
    return earliest - reach, latest + reach


def shortlisted(scores: tf.Tensor, count: int, classes: Classes) -> tf.Tensor:
    """Scores [B, K, V] with all impossible but the end and each hypothesis's best `count` classes."""
    if count >= classes.size:
        return scores
    values, columns = tf.math.top_k(scores, count, sorted=False)
    kept = with_columns(tf.fill(tf.shape(scores), IMPOSSIBLE), columns, values)
    return with_columns(kept, classes.end, scores[:, :, classes.end])


def special_classes_barred(classes: Classes) -> tf.Tensor:
    """What to add to scores [V] so that neither the blank nor the start is chosen, unless it is the end."""
    barred = {classes.blank, classes.start} - {classes.end}
    return tf.constant([IMPOSSIBLE if column in barred else 0.0 for column in range(classes.size)])
