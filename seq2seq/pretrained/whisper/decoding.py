"""The decoder as a scorer of the beam search: it reads the prefix first, and bars some tokens."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from deep_speech.core.scorer import Scored
from seq2seq.layers.attention import KeysAndValues
from seq2seq.layers.sequences import follow_parents
from seq2seq.pretrained.whisper.checkpoint import Specials, WhisperCheckpoint
from seq2seq.pretrained.whisper.network import Decoder, logits_of
from seq2seq.search.beam import loop_shape
from seq2seq.search.slots import IMPOSSIBLE


class Opening(NamedTuple):
    """The decoder after the prefix, less its last token, which is the first that a search gives it."""

    languages: tf.Tensor  # [B]: the language's token; the start token for an English-only checkpoint
    first_states: tf.Tensor  # [B, width]: what follows from the start token alone
    pasts: list[KeysAndValues]


def prefixes(specials: Specials, languages: tf.Tensor) -> tf.Tensor:
    """[B, prefix length]: the one prefix of training and of inference."""
    middle = [languages, specials.transcribe] if specials.languages else []
    columns = [specials.start, *middle, specials.no_timestamps]
    return tf.stack([column + tf.zeros_like(languages) for column in columns], axis=1)


def read_prefix(
    decoder: Decoder, fixed: list, specials: Specials, language: str | None, utterances: tf.Tensor
) -> Opening:
    """Without a `language`, each utterance takes the likeliest after the start token."""
    sizes = decoder.sizes
    choices = (
        [specials.languages[language]] if language in specials.languages else specials.languages.values()
    )
    candidates = tf.constant([*choices] or [specials.start])
    table = decoder.cast(decoder.tokens(candidates))

    def read(position: tf.Tensor, before: Opening) -> tuple[tf.Tensor, Opening]:
        tokens = prefixes(specials, before.languages)[:, position, None]
        states, pasts, _ = decoder(tokens, position, fixed, before.pasts)
        first = tf.where(position > 0, before.first_states, states[:, 0])
        languages = tf.gather(candidates, tf.argmax(logits_of(first, table), axis=1))
        return position + 1, tf.nest.map_structure(tf.ensure_shape, Opening(languages, first, pasts), shapes)

    empty = tf.zeros([utterances, sizes.decoder_heads, 0, sizes.width // sizes.decoder_heads], table.dtype)
    start = Opening(
        languages=tf.zeros([utterances], tf.int32),
        first_states=tf.zeros([utterances, sizes.width], table.dtype),
        pasts=[KeysAndValues(empty, empty)] * sizes.decoder_layers,
    )
    shapes = tf.nest.map_structure(loop_shape, start)
    # A loop, so that the decoder is traced once for the whole prefix.
    return tf.while_loop(
        lambda position, _: position < specials.prefix_length - 1,
        read,
        (tf.constant(0), start),
        shape_invariants=(tf.TensorShape([]), shapes),
    )[1]


def barred_tokens(checkpoint: WhisperCheckpoint, suppress: bool) -> np.ndarray:
    """[2, V], to add to the logits of the first step and of the later ones."""
    barred = np.zeros((2, checkpoint.sizes.classes), np.float32)
    barred[:, checkpoint.specials.end + 1 :] = IMPOSSIBLE
    if suppress:
        classes = np.arange(checkpoint.sizes.classes)
        barred[:, np.isin(classes, checkpoint.generation.get("suppress_tokens") or [])] = IMPOSSIBLE
        barred[0, np.isin(classes, checkpoint.generation.get("begin_suppress_tokens") or [])] = IMPOSSIBLE
    return barred


class _State(NamedTuple):
    pasts: list[KeysAndValues]  # [B * K, H, U, D], for the utterances from `first` on
    first: tf.Tensor
    live: tf.Tensor  # by utterance from `first` on: whether it has yet to end


class WhisperScorer:
    """Implements `core.scorer.Scorer`."""

    def __init__(
        self, decoder: Decoder, fixed: list, opening: Opening, specials: Specials, barred: np.ndarray
    ) -> None:
        self._decoder, self._fixed, self._opening, self._specials = decoder, fixed, opening, specials
        self._table, self._barred = decoder.output_table(), tf.constant(barred)

    def start(self, utterances: tf.Tensor, beam_size: int) -> _State:
        rows = tf.range(utterances * beam_size) // beam_size
        pasts = tf.nest.map_structure(lambda part: tf.gather(part, rows), self._opening.pasts)
        return _State(pasts, tf.constant(0), tf.ones([utterances], tf.bool))

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: _State) -> Scored:
        utterances, beam_size = tf.shape(tokens)[0], tokens.shape[1]
        if beam_size == 1:
            state = self._without_ended(tokens[:, 0], state)
        first, stop = state.first, state.first + tf.size(state.live)
        fixed = [_of_rows(layer, slice(first, stop)) for layer in self._fixed]
        position = step + self._specials.prefix_length - 1
        states, pasts, _ = self._decoder(tokens[first:stop], position, fixed, state.pasts)
        classes, width = self._table.shape
        logits = logits_of(tf.reshape(states, [-1, width]), self._table) + self._barred[tf.minimum(step, 1)]
        logits = tf.pad(
            tf.reshape(logits, [-1, beam_size, classes]), [[first, utterances - stop], [0, 0], [0, 0]]
        )
        return Scored(tf.ensure_shape(logits, [None, beam_size, classes]), state._replace(pasts=pasts))

    def select(self, state: _State, parents: tf.Tensor) -> _State:
        return state if parents.shape[1] == 1 else state._replace(pasts=follow_parents(state.pasts, parents))

    def probability_after_start(self, token: int) -> tf.Tensor:
        """[B], with nothing barred."""
        return tf.nn.softmax(logits_of(self._opening.first_states, self._table))[:, token]

    def _without_ended(self, tokens: tf.Tensor, state: _State) -> _State:
        """Trims ended utterances off both sides, which copies nothing. A sorted batch ends in order."""
        live = state.live & (tokens[state.first :][: tf.size(state.live)] != self._specials.end)
        places = tf.range(tf.size(live))
        stop = tf.reduce_max(tf.where(live, places, 0)) + 1
        first = tf.reduce_min(tf.where(live, places, stop - 1))
        pasts = tf.nest.map_structure(lambda part: part[first:stop], state.pasts)
        return _State(pasts, state.first + first, live[first:stop])


def _of_rows(fixed: Any, rows: slice) -> Any:
    """One layer's view of the encoder, for some of the utterances."""
    bias = None if fixed.hidden_memory is None else fixed.hidden_memory[rows]
    return fixed._replace(memory=KeysAndValues(*(part[rows] for part in fixed.memory)), hidden_memory=bias)
