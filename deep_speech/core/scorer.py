"""What a beam search knows about a decoder or a language model. K is the number of hypotheses."""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    import tensorflow as tf

# Any nest of tensors. It goes round a graph loop, so each static shape stays as `start` gave it,
# except that an axis which starts at size 0 may grow.
State = Any


class Scored(NamedTuple):
    logits: tf.Tensor  # [B, K, V], float32
    state: State
    attention: tf.Tensor | None = None  # [B, K, T], float32: the frames that this step looked at


class Scorer(Protocol):
    def start(self, utterances: tf.Tensor, beam_size: int) -> State:
        """The state before any token, for `utterances` times `beam_size` hypotheses."""

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: State) -> Scored:
        """What may follow each hypothesis's newest token [B, K], which is at position `step` (from 0)."""

    def select(self, state: State, parents: tf.Tensor) -> State:
        """The state in which hypothesis k of utterance b carries on from hypothesis `parents[b, k]`."""
