"""The score of every extension: decoder, LM and CTC, weighted, under the rules."""

from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.recipe import Search
from deep_speech.core.scorer import Scorer, State
from deep_speech.core.tokenizer import Classes
from seq2seq.search import rules
from seq2seq.search.ctc_prefix import CtcPrefixScorer
from seq2seq.search.slots import only, take, with_columns

# By name, the state of each part that is in use.
States = dict[str, State]


class Extensions(NamedTuple):
    """One step's scores, and what `select` needs to carry on from some of them."""

    totals: tf.Tensor  # [B, K, V]
    states: States
    tokens: tf.Tensor  # [B, K]: what they follow
    ctc_gains: tf.Tensor | None  # [B, K, V]
    ctc_frames: tf.Tensor | None  # [B, T]


class JointScorer:
    def __init__(
        self,
        config: Search,
        classes: Classes,
        lengths: tf.Tensor,
        decoder: Scorer | None,
        ctc_log_probabilities: tf.Tensor | None,
        lm: Scorer | None,
    ) -> None:
        if decoder is None and ctc_log_probabilities is None:
            raise ValueError("A search needs a decoder or CTC posteriors.")
        self._config, self._classes, self._lengths = config, classes, lengths
        self._ctc_weight = 1 if decoder is None else 0 if ctc_log_probabilities is None else config.ctc_weight
        self._ctc = CtcPrefixScorer(ctc_log_probabilities, lengths, classes) if self._ctc_weight else None
        self._networks: dict[str, Scorer] = {}
        if decoder is not None and self._ctc_weight < 1:
            self._networks["decoder"] = decoder
        if lm is not None and config.lm_weight:
            self._networks["lm"] = lm
        self._longest = tf.reduce_max(lengths)
        self._bonus = rules.special_classes_barred(classes) + config.length_bonus  # [V]

    def start(self) -> States:
        utterances, beam_size = tf.size(self._lengths), self._config.beam_size
        states = {name: network.start(utterances, beam_size) for name, network in self._networks.items()}
        if self._ctc:
            states["ctc"] = self._ctc.start(beam_size)
        if self._config.attention_shift:
            states["peaks"] = tf.zeros([utterances, beam_size], tf.int32)
        if self._config.coverage_weight:
            states["coverage"] = tf.zeros([utterances, beam_size, self._longest])
        return states

    def score(
        self,
        totals: tf.Tensor,
        tokens: tf.Tensor,
        occupied: tf.Tensor,
        may_end: tf.Tensor,
        step: tf.Tensor,
        states: States,
    ) -> Extensions:
        """Extends hypotheses with `totals` and newest `tokens` [B, K]. `may_end` [B] is by their length."""
        config, end, states = self._config, self._classes.end, dict(states)
        may_end, attention = may_end[:, None], None
        if "decoder" in self._networks:
            logits, states["decoder"], attention = self._networks["decoder"].score(
                tokens, step, states["decoder"]
            )
            scores = (1 - self._ctc_weight) * rules.log_probabilities(logits, config.temperature)
            if config.end_threshold:
                may_end &= rules.passes_end_threshold(scores, end, config.end_threshold)
        else:
            scores = tf.zeros([tf.size(self._lengths), config.beam_size, self._classes.size])
        scores = with_columns(scores, end, only(may_end, scores[:, :, end]))
        if "lm" in self._networks:
            logits, states["lm"], _ = self._networks["lm"].score(tokens, step, states["lm"])
            scores += config.lm_weight * rules.log_probabilities(logits, config.lm_temperature)

        peaks = None
        if attention is not None:
            peaks = tf.argmax(attention, axis=2, output_type=tf.int32)
            if config.attention_shift:
                totals = only(rules.within_shift(peaks, states["peaks"], config.attention_shift), totals)
                states["peaks"] = peaks
            if config.coverage_weight:
                states["coverage"] += attention[:, :, : self._longest]
                totals -= config.coverage_weight * rules.coverage_penalty(states["coverage"], step)

        gains = frames = None
        if self._ctc:
            frames = self._ctc.real_frames
            if config.ctc_window and peaks is not None:
                frames = self._ctc.window(*rules.around_peaks(peaks, occupied, config.ctc_window))
            if config.ctc_candidates and "decoder" in self._networks:
                count = max(1, int(config.ctc_candidates * config.beam_size))
                scores = rules.shortlisted(scores, count, self._classes)
            gains = self._ctc.gains(states["ctc"], tokens, frames)
            scores += self._ctc_weight * gains
        return Extensions(scores + self._bonus + totals[:, :, None], states, tokens, gains, frames)

    def select(self, extensions: Extensions, parents: tf.Tensor, tokens: tf.Tensor) -> States:
        """The states in which slot k of utterance b holds hypothesis `parents[b, k]` and `tokens[b, k]`."""
        before = extensions.states
        states = {name: network.select(before[name], parents) for name, network in self._networks.items()}
        states |= {name: take(before[name], parents) for name in ("peaks", "coverage") if name in before}
        if self._ctc:
            gains = tf.gather_nd(extensions.ctc_gains, tf.stack([parents, tokens], axis=2), batch_dims=1)
            repeats = tf.equal(take(extensions.tokens, parents), tokens)
            states["ctc"] = self._ctc.extend(
                before["ctc"], parents, tokens, repeats, gains, extensions.ctc_frames
            )
        return states
