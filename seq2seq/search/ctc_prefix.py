"""CTC prefix scores, with no loop over frames.

ψ(g) is the probability that the frames spell something that begins with g. With y the posteriors, and φ_t the
probability that the frames before t spell g and leave token c free to begin,

    ψ(g + c) = Σ_t φ_t · y_t(c),

which for all tokens at once is one matrix product. Only the extensions that survive need a φ of their own.
Both of its recursions have the form x_t = (x_{t-1} + u_t) · y_t, which a cumulative sum solves.
"""

from typing import NamedTuple

import tensorflow as tf

from deep_speech.core.tokenizer import Classes
from seq2seq.search.slots import IMPOSSIBLE, only, take, with_columns

# The product runs in float32, whose exponents reach from e^-87 to e^88. Both factors are lifted so that
# their largest value is e^_LIFT, which leaves room to sum 300,000 frames. No posterior in it is below
# e^_PRODUCT_FLOOR, so the sum is at least that, and whatever underflows is e^-25 of the sum or less.
_LIFT, _PRODUCT_FLOOR = 38.0, -100.0
# The recursions subtract cumulative sums of log posteriors, which must therefore be finite.
_FLOOR = -1e4


class Prefixes(NamedTuple):
    """Logarithms in float64. Along an axis of T + 1, place t is about the first t frames."""

    spelled: tf.Tensor  # [B, K, T + 1]: the frames spell the prefix
    separated: tf.Tensor  # [B, K, T + 1]: and the last of them is a blank
    newest: tf.Tensor  # [B, K, T]: the posteriors of the prefix's last token
    score: tf.Tensor  # [B, K]: ψ


class CtcPrefixScorer:
    def __init__(self, log_probabilities: tf.Tensor, lengths: tf.Tensor, classes: Classes) -> None:
        """From log posteriors [B, T, V] and each utterance's number of frames [B]."""
        self._lengths, self._end = lengths, classes.end
        self._frames = tf.range(tf.shape(log_probabilities)[1])
        self.real_frames = self._frames < lengths[:, None]  # [B, T]
        self._log_probabilities = tf.where(self.real_frames[:, :, None], log_probabilities, 0.0)
        self._lifted = tf.exp(tf.maximum(self._log_probabilities, _PRODUCT_FLOOR) + _LIFT)
        self._blanks = self._posteriors(tf.fill([tf.size(lengths), 1], classes.blank))  # [B, 1, T]
        self._blank_runs = tf.cumsum(self._blanks, axis=2)

    def start(self, beam_size: int) -> Prefixes:
        silence = tf.tile(tf.pad(self._blank_runs, [[0, 0], [0, 0], [1, 0]]), [1, beam_size, 1])
        return Prefixes(silence, silence, tf.zeros_like(silence[:, :, 1:]), silence[:, :, 0])

    def window(self, first: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        """The real frames [B, T] from `first` [B] up to `stop` [B].

        As in SpeechBrain, a window that holds frame 1 holds frame 0 too.
        """
        begun = tf.maximum(self._frames, 1) >= first[:, None]
        return self.real_frames & begun & (self._frames < stop[:, None])

    def gains(self, prefixes: Prefixes, tokens: tf.Tensor, frames: tf.Tensor) -> tf.Tensor:
        """log ψ(g + c) - log ψ(g) [B, K, V], for prefixes g that end in `tokens` [B, K].

        Token c must begin in one of `frames` [B, T]. A blank that is not the end scores nonsense.
        """
        ready = only(frames[:, None], prefixes.spelled[:, :, :-1])
        peak = _finite(tf.reduce_max(ready, axis=2, keepdims=True))
        sums = tf.matmul(tf.exp(tf.cast(ready - peak + _LIFT, tf.float32)), self._lifted)
        gains = tf.math.log(sums) + tf.cast(peak - 2 * _LIFT - prefixes.score[:, :, None], tf.float32)

        repeated = tf.reduce_logsumexp(
            only(frames[:, None], prefixes.separated[:, :, :-1] + prefixes.newest), 2
        )
        ended = tf.gather(prefixes.spelled, self._lengths, axis=2, batch_dims=1)
        gains = with_columns(gains, tokens, tf.cast(repeated - prefixes.score, tf.float32))
        return with_columns(gains, self._end, tf.cast(ended - prefixes.score, tf.float32))

    def extend(
        self,
        prefixes: Prefixes,
        parents: tf.Tensor,
        tokens: tf.Tensor,
        repeats: tf.Tensor,
        gains: tf.Tensor,
        frames: tf.Tensor,
    ) -> Prefixes:
        """The prefixes `parents` followed by `tokens`, some of which are `repeats`, at `gains`; all [B, K].

        Adding up the very gains that the search saw makes their rounding cancel when a hypothesis ends.
        """
        inside = frames[:, None]
        ready = tf.where(
            repeats[:, :, None], take(prefixes.separated, parents), take(prefixes.spelled, parents)
        )
        ready, newest = ready[:, :, :-1], self._posteriors(tokens)
        runs = tf.cumsum(newest, axis=2)
        sounding = runs + tf.math.cumulative_logsumexp(only(inside, ready) + newest - runs, axis=2)
        spelled = self._blank_runs + tf.math.cumulative_logsumexp(sounding - self._blank_runs, axis=2)
        separated = only(inside, _delayed(spelled)[:, :, :-1] + self._blanks)
        # As in SpeechBrain, a first token may take up the first frame alone, whatever the window.
        spelled = tf.concat([(ready + newest)[:, :, :1], only(inside, spelled)[:, :, 1:]], axis=2)
        score = _finite(take(prefixes.score, parents) + tf.cast(gains, tf.float64))
        return Prefixes(_delayed(spelled), _delayed(separated), newest, score)

    def _posteriors(self, tokens: tf.Tensor) -> tf.Tensor:
        """Those of `tokens` [B, K] in every frame: [B, K, T]."""
        columns = tf.gather(self._log_probabilities, tokens, axis=2, batch_dims=1)
        return tf.cast(tf.maximum(tf.transpose(columns, [0, 2, 1]), _FLOOR), tf.float64)


def _delayed(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[0, 0], [0, 0], [1, 0]], constant_values=tf.constant(IMPOSSIBLE, tf.float64))


def _finite(values: tf.Tensor) -> tf.Tensor:
    """Zero in place of the impossible, for a value that will be subtracted."""
    return tf.where(tf.math.is_finite(values), values, tf.constant(0, values.dtype))
