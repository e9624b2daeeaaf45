"""The search of a CTC model with a neural LM. It goes token by token, since the LM does."""

from collections.abc import Callable
from dataclasses import replace

import tensorflow as tf

from deep_speech.core.recipe import Search
from deep_speech.core.scorer import Scorer
from deep_speech.core.tokenizer import Classes
from seq2seq.search.beam import Beams, beam_search


def traced_ctc_search(
    config: Search, classes: Classes, make_lm: Callable[[], Scorer]
) -> Callable[[tf.Tensor, tf.Tensor], Beams]:
    """From log posteriors [B, T, V] and lengths [B] to hypotheses."""
    # CTC's own scores say when a text is complete, so the keys that hold a decoder in check are left out.
    config = replace(
        config, rules="margin", length_normalization=False, min_length_ratio=0, max_length_ratio=1
    )
    return tf.function(
        lambda posteriors, lengths: beam_search(config, classes, lengths, None, posteriors, make_lm()),
        [tf.TensorSpec([None, None, classes.size]), tf.TensorSpec([None], tf.int32)],
        autograph=False,
    )
