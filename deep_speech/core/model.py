"""What the training loop and inference know about a model.

Axes, throughout the project: B utterances, N samples, T frames, F values in a frame, U tokens,
V classes, D channels.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    import keras
    import numpy as np
    import tensorflow as tf

    from deep_speech.core.recipe import Search
    from deep_speech.core.scorer import Scorer


class Batch(NamedTuple):
    """Padded utterances. A row of length zero only fills a place, and counts for nothing."""

    features: tf.Tensor  # [B, T, F]
    lengths: tf.Tensor  # [B]
    tokens: tf.Tensor  # [B, U]
    token_lengths: tf.Tensor  # [B]


class Loss(NamedTuple):
    """Sums, so that unequal parts of a batch add up exactly. Training minimises total / count."""

    total: tf.Tensor
    count: tf.Tensor


class StepContext(NamedTuple):
    """What a piece of a batch cannot tell about its step. All randomness comes from the stateless seeds."""

    seed: tf.Tensor  # [2], int64: differs between pieces and replicas
    shared_seed: tf.Tensor  # [2], int64: one for the whole global batch
    epoch: tf.Tensor  # int32, from 0
    mean_tokens: tf.Tensor  # float32: tokens in an utterance, over the global batch


class Hypothesis(NamedTuple):
    tokens: list[int]  # without special classes
    score: float | None = None
    truncated: bool = False  # the search met its length limit before this one ended
    no_speech: float | None = None  # the probability that the audio holds no speech, if the model gives one


class Trainable(Protocol):
    @property
    def weights(self) -> Sequence[keras.Variable]:
        """The variables to store, each with a `path` that is the same in every process.

        A base model's frozen ones are not among them.
        """

    @property
    def hidden_matrices(self) -> Sequence[keras.Variable]:
        """The matrices and filters [..., outputs] between hidden layers, which Muon may take."""

    @property
    def class_axes(self) -> Mapping[str, int]:
        """By path, the variables that have an axis over the classes, and that axis."""

    def loss(self, batch: Batch, context: StepContext) -> Loss: ...


class LanguageModel(Trainable, Protocol):
    """Reads only the tokens of a batch. Its loss counts tokens, the end included."""

    def scorer(self) -> Scorer: ...

    def search_ctc(
        self, log_probs: np.ndarray, lengths: np.ndarray, search: Search
    ) -> list[list[Hypothesis]]:
        """Decodes a CTC model's [B, T, V] with this LM, since the search that can run it comes with it."""

    def portable_ctc_tokens(
        self, log_probs: tf.Tensor, lengths: tf.Tensor, search: Search
    ) -> tf.RaggedTensor:
        """The tokens [B, (U)] of its best hypotheses, from graph operations."""


class Model(Trainable, Protocol):
    """A recogniser."""

    def hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> list[list[Hypothesis]]:
        """For each utterance at least one hypothesis, the best first.

        `lm` may be an n-gram model too, which `ctc_hypotheses` and the attention models' search both take.
        """


class PortableSearch(Protocol):
    """What an export needs of a recogniser with a decoder: graph operations that every device has."""

    def portable_tokens(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None
    ) -> tf.RaggedTensor:
        """The tokens [B, (U)] of the best `hypotheses`, for a search that scores no words. Traced only."""


class PortableCtc(Protocol):
    """The same for a recogniser that is `ctc_only`."""

    def portable_log_probabilities(
        self, features: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Float32 [B, T', V], and each utterance's number of frames [B]."""


@runtime_checkable
class TeacherForced(Protocol):
    """A recogniser with a decoder."""

    def correct_tokens(self, batch: Batch) -> Loss:
        """How many tokens, the end included, it predicts from the true ones before them, and of how many."""


class Span(NamedTuple):
    """An audio file, or the part of it between two times in seconds."""

    path: str
    start: float | None
    end: float | None


class FeatureCache(Protocol):
    """Features that were computed beforehand."""

    @property
    def size(self) -> int:
        """Values in one frame."""

    def check(self, spans: Iterable[Span]) -> None:
        """Raises InputError unless it has them all."""

    def read(self, span: Span) -> np.ndarray:
        """[T, F], float32. Several threads call it."""
