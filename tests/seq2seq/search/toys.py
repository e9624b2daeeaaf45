"""Table-driven scorers, and scores by brute force."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from deep_speech.core.scorer import Scored
from seq2seq.search.beam import beam_search, hypotheses


class Classes(NamedTuple):
    size: int
    blank: int = 0
    start: int = 1
    end: int = 2

    @property
    def ordinary(self):
        return [token for token in range(self.size) if token not in self[1:]]


def log_softmax(logits):
    logits = np.asarray(logits, np.float64)
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def spellings(log_probabilities, blank):
    """The log probability of each text that some path through the frames [T, V] spells."""
    frames, size = log_probabilities.shape
    totals = defaultdict(lambda: -np.inf)
    for path in itertools.product(range(size), repeat=frames):
        text = tuple(token for token, _ in itertools.groupby(path) if token != blank)
        totals[text] = np.logaddexp(totals[text], log_probabilities[range(frames), path].sum())
    return totals


class Table:
    """Logits [B, R, V] and attention [B, R, T], whose row is a hash of all the tokens so far.

    The state is a cache that grows, so a wrong `select` changes the result.
    """

    def __init__(self, logits, attention=None):
        self.logits, self.attention = logits, attention

    def row(self, tokens):
        return sum(token * (7 * place + 1) + 3 for place, token in enumerate(tokens)) % self.logits.shape[1]

    def start(self, utterances, beam_size):
        return {"tokens": tf.zeros([utterances, beam_size, 0], tf.int32)}

    def score(self, tokens, step, state):
        tokens = tf.concat([state["tokens"], tokens[:, :, None]], axis=2)
        rows = self._rows(tokens, step)
        logits = tf.gather(tf.cast(self.logits, tf.float32), rows, batch_dims=1)
        if self.attention is None:
            return Scored(logits, {"tokens": tokens})
        return Scored(
            logits, {"tokens": tokens}, tf.gather(tf.cast(self.attention, tf.float32), rows, batch_dims=1)
        )

    def select(self, state, parents):
        return {"tokens": tf.gather(state["tokens"], parents, batch_dims=1)}

    def _rows(self, tokens, step):
        return tf.reduce_sum(tokens * (7 * tf.range(step + 1) + 1) + 3, axis=2) % tf.shape(self.logits)[1]


class Script(Table):
    """One utterance, with a row for each step. The last row goes on for ever."""

    def __init__(self, probabilities, attention=None):
        with np.errstate(divide="ignore"):
            super().__init__(np.log([probabilities]), None if attention is None else np.array([attention]))

    def _rows(self, tokens, step):
        return tf.fill(tf.shape(tokens)[:2], tf.minimum(step, self.logits.shape[1] - 1))


def search(config, classes, lengths, decoder=None, ctc=None, lm=None):
    ctc = None if ctc is None else tf.constant(ctc, tf.float32)
    return hypotheses(beam_search(config, classes, tf.constant(lengths), decoder, ctc, lm))
