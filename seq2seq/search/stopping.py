"""The sets of rules for which hypotheses count as finished, and when an utterance is done."""

from abc import ABC, abstractmethod

import tensorflow as tf

from deep_speech.core.recipe import Search
from deep_speech.core.scorer import State
from seq2seq.search.slots import IMPOSSIBLE, only


class Stopping(ABC):
    # Before the minimum length the end is either never chosen, or it takes a slot and is thrown away.
    bars_early_end: bool

    def __init__(self, config: Search) -> None:
        self._config = config

    @abstractmethod
    def start(self, utterances: tf.Tensor) -> State: ...

    @abstractmethod
    def close(
        self, totals: tf.Tensor, ended: tf.Tensor, cut: tf.Tensor, state: State
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        """Which hypotheses join the results [B, K], which utterances are done [B], and the next state.

        `totals` [B, K] fall along K. Some have just `ended`, and others are `cut` by the length limit.
        """


class FullList(Stopping):
    """LibriSpeech: the first `beam_size` hypotheses to end, then at the limit the best live ones."""

    bars_early_end = True

    def start(self, utterances: tf.Tensor) -> State:
        return tf.zeros([utterances, 1], tf.int32)

    def close(
        self, totals: tf.Tensor, ended: tf.Tensor, cut: tf.Tensor, state: State
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        beam_size = tf.shape(totals)[1]
        places = state + tf.cumsum(tf.cast(ended, tf.int32), axis=1)
        count = places[:, -1:]
        places = tf.where(cut, count + tf.cumsum(tf.cast(cut, tf.int32), axis=1), places)
        return (ended | cut) & (places <= beam_size), count[:, 0] >= beam_size, count


class EndDetection(Stopping):
    """GigaSpeech: done when the hypotheses that ended at three lengths in a row are far behind the best."""

    bars_early_end = False
    _MARGIN, _LENGTHS = 10.0, 3
    _DELAY = 2  # ESPnet compares the step with lengths that count the start and the end

    def start(self, utterances: tf.Tensor) -> State:
        """The best total that has ended [B, 1], and the best that ended at each of the latest steps."""
        return tf.fill([utterances, 1], IMPOSSIBLE), tf.fill(
            [utterances, self._LENGTHS + self._DELAY], IMPOSSIBLE
        )

    def close(
        self, totals: tf.Tensor, ended: tf.Tensor, cut: tf.Tensor, state: State
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        best, latest = state
        newest = tf.reduce_max(tf.where(ended, totals, IMPOSSIBLE), axis=1, keepdims=True)
        best, latest = tf.maximum(best, newest), tf.concat([latest[:, 1:], newest], axis=1)
        watched = latest[:, : self._LENGTHS]
        done = tf.reduce_all((watched > IMPOSSIBLE) & (watched < best - self._MARGIN), axis=1)
        return ended | cut, done, (best, latest)


class Margin(Stopping):
    """Done when every live hypothesis is more than `beam_margin` behind the best that has ended."""

    bars_early_end = True

    def start(self, utterances: tf.Tensor) -> State:
        return tf.fill([utterances], IMPOSSIBLE)

    def close(
        self, totals: tf.Tensor, ended: tf.Tensor, cut: tf.Tensor, state: State
    ) -> tuple[tf.Tensor, tf.Tensor, State]:
        best = tf.maximum(state, tf.reduce_max(only(ended, totals), axis=1))
        return (
            ended | cut,
            tf.reduce_max(only(~ended, totals), axis=1) < best - self._config.beam_margin,
            best,
        )


STOPPING: dict[str, type[Stopping]] = {"librispeech": FullList, "gigaspeech": EndDetection, "margin": Margin}
