"""The search loop: all hypotheses of all utterances advance together, in one graph loop."""

from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.recipe import Search
from deep_speech.core.scorer import Scorer, State
from deep_speech.core.tokenizer import Classes
from deep_speech.words.ngram import NgramModel
from deep_speech.words.scorer import word_scorer
from seq2seq.search.joint import JointScorer, States
from seq2seq.search.results import Beams, best_tokens, empty_hypotheses, hypotheses, merged
from seq2seq.search.rules import steps_for
from seq2seq.search.slots import IMPOSSIBLE, only, take
from seq2seq.search.stopping import STOPPING
from seq2seq.search.words import best_with_words

__all__ = ["Beams", "beam_search", "best_tokens", "hypotheses"]


class _Progress(NamedTuple):
    step: tf.Tensor
    totals: tf.Tensor  # [B, K]: impossible where no hypothesis is live
    tokens: tf.Tensor  # [B, K, step]
    newest: tf.Tensor  # [B, K]
    occupied: tf.Tensor  # [B, K]: live, or ended at the last step
    scorers: States
    stopping: State
    results: Beams


def beam_search(
    config: Search,
    classes: Classes,
    lengths: tf.Tensor,
    decoder: Scorer | None,
    ctc_log_probabilities: tf.Tensor | None,
    lm: Scorer | NgramModel | None,
) -> Beams:
    """The best hypotheses for utterances of `lengths` [B] encoder frames. CTC's posteriors are [B, T, V]."""
    words = word_scorer(config, classes, lm, has_decoder=decoder is not None)
    neural_lm = None if isinstance(lm, NgramModel) else lm
    joint = JointScorer(config, classes, lengths, decoder, ctc_log_probabilities, neural_lm)
    stopping = STOPPING[config.rules](config)
    utterances, slots = tf.size(lengths), tf.range(config.beam_size)
    shortest = steps_for(config.min_length_ratio, lengths)
    limits = tf.maximum(steps_for(config.max_length_ratio, lengths), 1)[:, None]

    def advance(now: _Progress) -> _Progress:
        steps, long_enough = now.step + 1, now.step >= shortest
        may_end = long_enough | (not stopping.bars_early_end)
        extensions = joint.score(now.totals, now.newest, now.occupied, may_end, now.step, now.scorers)
        flat = tf.reshape(extensions.totals, [utterances, config.beam_size * classes.size])
        if words:
            totals, choices = best_with_words(words, config, classes, flat, now.tokens)
        else:
            totals, choices = tf.math.top_k(flat, config.beam_size)
        parents, newest = choices // classes.size, choices % classes.size
        scorers = joint.select(extensions, parents, newest)

        occupied, is_end = totals > IMPOSSIBLE, tf.equal(newest, classes.end)
        ended, live = occupied & is_end & long_enough[:, None], occupied & ~is_end
        cut = live & (steps >= limits)
        closed, done, stopping_state = stopping.close(totals, ended, cut, now.stopping)

        # Where the rules leave no way forward and nothing has ended, the hypotheses so far are the result.
        has_result = now.results.scores[:, :1] > IMPOSSIBLE
        stuck = ~(has_result | tf.reduce_any(ended | live, axis=1, keepdims=True))
        tokens = tf.concat([take(now.tokens, tf.where(stuck, slots, parents)), newest[:, :, None]], axis=2)
        scores = tf.where(stuck, now.totals, only(closed, totals))
        if config.length_normalization:
            scores /= tf.cast(tf.where(stuck, tf.maximum(now.step, 1), steps), tf.float32)
        results = merged(now.results, Beams(tokens, now.step + tf.cast(cut, tf.int32), scores, cut | stuck))

        totals = only(live & ~cut & ~done[:, None], totals)
        return _Progress(steps, totals, tokens, newest, occupied, scorers, stopping_state, results)

    first_slot = tf.broadcast_to(tf.equal(slots, 0), [utterances, config.beam_size])
    has_frames, zeros = lengths[:, None] > 0, tf.zeros([utterances, config.beam_size])
    results = empty_hypotheses(only(first_slot & ~has_frames, zeros))
    start = _Progress(
        step=tf.constant(0),
        totals=only(first_slot & has_frames, zeros),
        tokens=results.tokens,
        newest=tf.fill([utterances, config.beam_size], classes.start),
        occupied=first_slot,
        scorers=joint.start(),
        stopping=stopping.start(utterances),
        results=results,
    )
    shapes = tf.nest.map_structure(loop_shape, start)
    (last,) = tf.while_loop(
        lambda now: tf.reduce_any(now.totals > IMPOSSIBLE),
        lambda now: [tf.nest.map_structure(tf.ensure_shape, advance(now), shapes)],
        [start],
        shape_invariants=[shapes],
    )
    return last.results


def loop_shape(value: tf.Tensor) -> tf.TensorShape:
    """An axis that starts empty may grow."""
    return tf.TensorShape([size or None for size in value.shape])
