"""The CTC loss, from logits."""

import tensorflow as tf

from deep_speech.core.model import Loss

# The kernel's time grows with the classes, so beyond this many it is shown only each utterance's own.
MANY_CLASSES = 128


def ctc_loss(logits: tf.Tensor, lengths: tf.Tensor, tokens: tf.Tensor, token_lengths: tf.Tensor) -> Loss:
    """`ctc_losses` with the blank last, summed over the utterances that can be aligned."""
    losses, alignable = ctc_losses(logits, lengths, tokens, token_lengths, logits.shape[-1] - 1)
    return Loss(tf.reduce_sum(losses), tf.reduce_sum(tf.cast(alignable, tf.float32)))


def ctc_losses(
    logits: tf.Tensor, lengths: tf.Tensor, tokens: tf.Tensor, token_lengths: tf.Tensor, blank: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The negative log-likelihoods [B] of tokens [B, U] under logits [T, B, V], and which rows have one.

    This is `ctc_batch_cost`'s quantity without its floor on probabilities. An utterance with no
    tokens, or with too few frames for them (as augmentation can leave it), gets zero.
    """
    logits, classes = tf.cast(logits, tf.float32), logits.shape[-1]
    tokens = tf.pad(
        tokens, [[0, 0], [0, tf.maximum(1 - tf.shape(tokens)[1], 0)]]
    )  # the kernel needs a column
    is_token = tf.sequence_mask(token_lengths, tf.shape(tokens)[1])  # [B, U]
    repeats = tf.reduce_sum(tf.cast((tokens[:, 1:] == tokens[:, :-1]) & is_token[:, 1:], tf.int32), axis=1)
    alignable = (lengths >= token_lengths + repeats) & (token_lengths > 0)
    lengths = tf.where(alignable, lengths, 0)
    if blank == classes - 1 and classes <= MANY_CLASSES:
        return _kernel(logits, lengths, tokens, is_token), alignable

    # Each token is named by the place where it first occurs, and the blank comes last.
    places = tf.argmax(tf.cast(tokens[:, :, None] == tokens[:, None], tf.int32), -1, tf.int32)
    own = tf.pad(tokens, [[0, 0], [0, 1]], constant_values=blank)  # [B, U + 1]
    frames, rows = tf.shape(logits)[0], tf.shape(logits)[1]
    columns = tf.reshape(own + classes * tf.range(rows)[:, None], [-1])
    gathered = tf.reshape(tf.gather(tf.reshape(logits, [frames, -1]), columns, axis=1), [frames, rows, -1])
    # The kernel normalises over what it is shown. Every path pays the same for the rest.
    rest = tf.reduce_logsumexp(logits, -1) - tf.reduce_logsumexp(gathered, -1)  # [T, B]
    rest = tf.reduce_sum(rest * tf.transpose(tf.sequence_mask(lengths, frames, tf.float32)), axis=0)
    return _kernel(gathered, lengths, places, is_token) + rest, alignable


def _kernel(logits: tf.Tensor, lengths: tf.Tensor, tokens: tf.Tensor, is_token: tf.Tensor) -> tf.Tensor:
    """TensorFlow's sparse kernel, whose blank is the last class."""
    # It skips a row with no frames, but insists that it has a token.
    places = tf.where(is_token | (tf.range(tf.shape(tokens)[1]) == 0))
    labels = tf.SparseTensor(places, tf.gather_nd(tokens, places), tf.shape(tokens, out_type=tf.int64))
    return tf.compat.v1.nn.ctc_loss(labels, logits, lengths, ignore_longer_outputs_than_inputs=True)
