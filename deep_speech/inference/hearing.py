"""Asking a model when it heard its tokens, by whichever means it has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from deep_speech.core.model import Hypothesis, LanguageModel, Model
from deep_speech.core.recipe import Search
from deep_speech.core.timing import Attending
from deep_speech.ctc.decoding import CtcModel, ctc_hypotheses
from deep_speech.inference.timed import Word
from deep_speech.inference.token_times import TokenTimes, attention_times, ctc_times
from deep_speech.inference.transcripts import Transcript

if TYPE_CHECKING:
    import tensorflow as tf

    from deep_speech.core.tokenizer import Tokenizer

# A model's own doubt that there is speech counts only if it is also unsure of the words.
NO_SPEECH_PROBABILITY = 0.6
UNSURE_SCORE = -1.0
CANNOT_TIME_WORDS = "This model cannot time words, as it has neither a CTC head nor attention over the audio"


class Heard(NamedTuple):
    """What a model made of one part of a recording."""

    span: tuple[float, float]
    transcripts: list[Transcript]
    words: list[Word] | None = None
    no_speech: bool = False

    def silenced(self) -> Heard:
        return Heard(self.span, [Transcript("")])


def can_time_words(model: Model) -> bool:
    return isinstance(model, Attending | CtcModel)


def heard_no_speech(best: Hypothesis) -> bool:
    is_unsure = (best.score or 0) < UNSURE_SCORE or best.truncated  # a loop scores well
    return (best.no_speech or 0) > NO_SPEECH_PROBABILITY and is_unsure


class Timer:
    """For a model that `can_time_words`. A time is None where the audio is too short for the tokens."""

    def __init__(self, model: Any, tokenizer: Tokenizer, ctc_only: bool) -> None:
        self._model, self._tokenizer, self._ctc_only = model, tokenizer, ctc_only

    def search(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None
    ) -> tuple[list[list[Hypothesis]], Sequence[TokenTimes | None]]:
        """Each utterance's hypotheses, and the times of its best."""
        if isinstance(self._model, Attending):
            found, attentions = self._model.attended_hypotheses(features, lengths, search, lm)
            return found, list(map(attention_times, attentions))
        log_probs, frames = self._model.log_probabilities(features, lengths)
        if self._ctc_only:
            found = ctc_hypotheses(log_probs, frames, self._tokenizer, search, lm)
        else:
            found = self._model.hypotheses(features, lengths, search, lm)
        return found, self._ctc_times(log_probs, frames, [best.tokens for best, *_ in found])

    def force(
        self, features: tf.Tensor, lengths: tf.Tensor, tokens: Sequence[Sequence[int]]
    ) -> Sequence[TokenTimes | None]:
        if isinstance(self._model, Attending):
            return list(map(attention_times, self._model.attention(features, lengths, tokens)))
        log_probs, frames = self._model.log_probabilities(features, lengths)
        return self._ctc_times(log_probs, frames, tokens)

    def _ctc_times(
        self, log_probs: tf.Tensor, lengths: tf.Tensor, tokens: Sequence[Sequence[int]]
    ) -> list[TokenTimes | None]:
        rows = zip(log_probs.numpy(), lengths.numpy(), tokens, strict=True)
        return [ctc_times(frames[:length], labels, self._tokenizer.blank) for frames, length, labels in rows]
