"""The sizes of the language models, and what follows without building them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import ModelConfig
from deep_speech.core.recipe.ranges import PositiveCount, ProperFraction

if TYPE_CHECKING:
    from deep_speech.core.tokenizer import Classes

# Attention's memory for each token grows with the sentence, so the estimate assumes a long one.
_LONG_TOKENS = 300


@dataclass(frozen=True)
class LmConfig(ModelConfig):
    """An LM's frames are its tokens, and it reads no features. docs/language-models.md describes each key."""

    dropout: ProperFraction = 0

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        return None


@dataclass(frozen=True)
class RecurrentLmConfig(LmConfig):
    family: ClassVar[str] = "recurrent_lm"

    embedding_size: PositiveCount = 128
    layers: PositiveCount = 2
    rnn_size: PositiveCount = 2048
    dense_size: PositiveCount | None = 512  # without a dense block, the last LSTM feeds the output layer

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Any:
        from seq2seq.lm.recurrent import RecurrentLm

        return RecurrentLm(self, classes, precision, seed)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        hidden = 4 * self.embedding_size + 24 * self.layers * self.rnn_size + 10 * (self.dense_size or 0)
        return 4 * (hidden + 4 * classes)


@dataclass(frozen=True)
class TransformerLmConfig(LmConfig):
    family: ClassVar[str] = "transformer_lm"

    width: PositiveCount = 768
    heads: PositiveCount = 12
    layers: PositiveCount = 12
    feed_forward: PositiveCount = 3072

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 2:
            raise InputError(
                f"model.width must be even and a multiple of model.heads, which is {self.heads}."
            )

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Any:
        from seq2seq.lm.transformer import TransformerLm

        return TransformerLm(self, classes, precision, seed)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        layer = 20 * self.width + 4 * self.feed_forward + 4 * self.heads * _LONG_TOKENS
        return 4 * (self.layers * layer + 4 * classes)
