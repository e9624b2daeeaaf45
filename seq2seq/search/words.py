"""N-grams, hotwords and the word bonus in the graph's search.

They are scored in Python, and so only for a shortlist of each step's extensions.
"""

from functools import partial

import numpy as np
import tensorflow as tf

from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Classes
from deep_speech.words.scorer import NOTHING_SPELT, Spelt, WordScorer
from seq2seq.search.slots import IMPOSSIBLE, take

SHORTLIST_PER_SLOT, MIN_SHORTLIST = 8, 64


def best_with_words(
    words: WordScorer, config: Search, classes: Classes, totals: tf.Tensor, tokens: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`top_k` of the totals [B, K * V] that extend `tokens` [B, K, U], with their words' scores added."""
    count = min(max(SHORTLIST_PER_SLOT * config.beam_size, MIN_SHORTLIST), config.beam_size * classes.size)
    totals, choices = tf.math.top_k(totals, count)
    gains = tf.numpy_function(
        partial(_gains, words, classes), [tokens, choices, totals > IMPOSSIBLE], tf.float32, stateful=False
    )
    totals, places = tf.math.top_k(totals + tf.reshape(gains, tf.shape(totals)), config.beam_size)
    return totals, take(choices, places)


def _gains(
    words: WordScorer, classes: Classes, tokens: np.ndarray, choices: np.ndarray, possible: np.ndarray
) -> np.ndarray:
    """[B, C]. A hypothesis's text is read afresh, so the graph carries no state for it."""
    gains, spellings = np.zeros(choices.shape, np.float32), words.spellings
    texts: dict[tuple[int, int], Spelt] = {}
    for row, place in np.argwhere(possible).tolist():
        parent, token = divmod(int(choices[row, place]), classes.size)
        if (row, parent) not in texts:
            text = b"".join(map(spellings.__getitem__, tokens[row, parent].tolist()))
            texts[row, parent], _ = words.spell(NOTHING_SPELT, text)
        before = texts[row, parent]
        is_end = token == classes.end
        gains[row, place] = words.finish(before) if is_end else words.spell(before, spellings[token])[1]
    return gains
