"""What inference asks of a recogniser to time its words. One that offers neither gets segment times only.

A model's frames are taken to lie evenly over its utterance, so no model states a frame rate.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    import tensorflow as tf

    from deep_speech.core.model import Hypothesis, LanguageModel
    from deep_speech.core.recipe import Search


class Attention(NamedTuple):
    """One utterance's U tokens, fed to the decoder. H heads follow the audio; T frames hold no padding."""

    weights: np.ndarray  # [H, U + 1, T]: row u is where it looked to predict token u, the last row the end
    log_probabilities: np.ndarray  # [U]: of each token, given those before it


@runtime_checkable
class Attending(Protocol):
    """A recogniser whose words are timed by its decoder's attention, even if it has a CTC head."""

    def attention(
        self, features: tf.Tensor, lengths: tf.Tensor, tokens: Sequence[Sequence[int]]
    ) -> list[Attention]:
        """For a known text. `tokens` hold no special classes, and may be empty."""

    def attended_hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> tuple[list[list[Hypothesis]], list[Attention]]:
        """What `hypotheses` gives, and the attention of each best one. The encoder need run only once."""
