"""The sizes of a DeepSpeech2 network, and what follows from them without building it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from deep_speech.core.recipe import ModelConfig
from deep_speech.core.recipe.ranges import PositiveCount, ProperFraction
from deep_speech.ctc.decoding import why_unalignable

if TYPE_CHECKING:
    from deep_speech.core.model import Model
    from deep_speech.core.tokenizer import Classes


@dataclass(frozen=True)
class Convolution:
    """Pairs are (time, frequency)."""

    channels: PositiveCount
    kernel: tuple[PositiveCount, PositiveCount]
    stride: tuple[PositiveCount, PositiveCount]


def strided(size: Any, stride: int) -> Any:
    """The size of an axis after a padded convolution; `size` may be an int or a tensor."""
    return (size + stride - 1) // stride


@dataclass(frozen=True)
class Ds2Config(ModelConfig):
    family: ClassVar[str] = "ds2"

    convolutions: tuple[Convolution, ...] = (
        Convolution(32, (41, 11), (2, 2)),
        Convolution(32, (21, 11), (2, 1)),
    )
    rnn_type: Literal["gru", "lstm", "rnn"] = "gru"
    rnn_hidden_size: PositiveCount = 800
    rnn_hidden_layers: PositiveCount = 5
    is_bidirectional: bool = True
    use_bias: bool = True
    batch_norm_momentum: ProperFraction = 0.997
    dropout: ProperFraction = 0
    residual: bool = False  # see network.py
    blank_bias: float = 0  # the blank's first bias: starting near the all-blank output shortens that plateau

    @property
    def ctc_only(self) -> bool:
        return True

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        from deep_speech.ds2.model import DeepSpeech2

        return DeepSpeech2(self, feature_size, classes, precision, seed)

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        for convolution in self.convolutions:
            frames = strided(frames, convolution.stride[0])
        return why_unalignable(frames, tokens)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        values, rate, bands = 4.0 * feature_size, 1.0, feature_size
        for convolution in self.convolutions:
            rate, bands = rate / convolution.stride[0], strided(bands, convolution.stride[1])
            values += 8 * rate * bands * convolution.channels
        units = self.rnn_hidden_size * (1 + self.is_bidirectional)
        values += rate * (units * (14 * self.rnn_hidden_layers + 16) + 8 * classes)
        return int(4 * values)
