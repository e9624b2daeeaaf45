"""The sizes of an encoder with a decoder, a CTC head or both, and what follows without building them."""

import logging
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import ModelConfig, Recipe
from deep_speech.core.recipe.ranges import Count, Fraction, PositiveCount, ProperFraction
from deep_speech.ctc.decoding import why_unalignable

if TYPE_CHECKING:
    from deep_speech.core.model import Model
    from deep_speech.core.tokenizer import Classes

logger = logging.getLogger(f"deep_speech.{__name__}")

# Attention's memory for each frame grows with the utterance. The estimate assumes one of this length,
# and `padded_seconds` makes up for a longer one.
_LONG_SECONDS, _FRAMES_PER_SECOND, _TOKENS_PER_FRAME = 20, 100, 0.04
# Speech never gives this many tokens for each encoded frame, and a decoder's memory grows as their square.
_MOST_TOKENS_PER_ENCODED_FRAME = 2
BAND_POOLING = 2  # in each block of the CRDNN


@dataclass(frozen=True)
class Convolution:
    """A square kernel over time and frequency."""

    channels: PositiveCount
    kernel: PositiveCount = 3
    stride: PositiveCount = 2
    shortcut: bool = False


@dataclass(frozen=True)
class Seq2SeqConfig(ModelConfig):
    """docs/attention-models.md describes each key."""

    family: ClassVar[str] = "seq2seq"
    meaning_keys: ClassVar[tuple[str, ...]] = ("conventions", "heads", "mixer")

    encoder: str = "conformer"  # a name in the registry
    decoder: Literal["transformer", "gru", "none"] = "transformer"
    mixer: Literal["absolute", "relative", "rotary", "hyper"] = "relative"
    # Whose small print to follow: front end, attention scale and biases, normalisation, padding.
    conventions: Literal["speechbrain", "espnet", "espnet_legacy"] = "speechbrain"

    convolutions: tuple[Convolution, ...] = (Convolution(64), Convolution(32))
    width: PositiveCount = 144
    heads: PositiveCount = 4
    encoder_layers: PositiveCount = 12
    decoder_layers: PositiveCount = 4
    feed_forward: PositiveCount = 1024
    decoder_feed_forward: PositiveCount = 1024
    gating_size: PositiveCount = 3072
    kernel_size: PositiveCount = 31
    bayesian: bool = False

    # The CRDNN encoder. It takes the channels of `convolutions`, and its dense blocks have `width`.
    rnn_type: Literal["lstm", "sligru"] = "lstm"
    rnn_size: PositiveCount = 1024
    rnn_projection: bool = False
    dense_blocks: PositiveCount = 2
    time_pooling: PositiveCount = 4

    # The GRU decoder.
    embedding_size: PositiveCount = 128
    decoder_size: PositiveCount = 1024  # of its state, its attention and its context
    location_channels: PositiveCount = 10
    location_reach: PositiveCount = 100  # frames on each side

    dropout: ProperFraction = 0.1
    front_end_dropout: ProperFraction = 0.1
    encoder_layer_drop: ProperFraction = 0
    decoder_layer_drop: ProperFraction = 0

    ctc_weight: Fraction = 0.3
    ctc_epochs: Count | None = None  # after these, the attention loss stands alone
    label_smoothing: ProperFraction = 0
    loss_average: Literal["utterance", "token"] = "utterance"

    def __post_init__(self) -> None:
        if self.encoder not in registry.names("encoder"):
            hint = registry.missing_hint("encoder", self.encoder)
            raise InputError(f"model.encoder cannot be {self.encoder!r}. {hint}")
        has_heads = self.encoder != "crdnn" or self.decoder == "transformer"
        if has_heads and self.width % (2 * self.heads):
            raise InputError(f"model.width must be a multiple of twice model.heads, which is {self.heads}.")
        if self.mixer == "hyper" and self.feed_forward % self.heads:
            raise InputError(f"HyperMixing needs a model.feed_forward that {self.heads} heads divide.")
        if self.gating_size % 2:
            raise InputError("model.gating_size must be even.")
        if not all(size % 2 for size in (self.kernel_size, *(block.kernel for block in self.convolutions))):
            raise InputError("model.kernel_size and the kernels of model.convolutions must be odd.")

    @property
    def ctc_only(self) -> bool:
        return self.decoder == "none"

    @property
    def follows_espnet(self) -> bool:
        return self.conventions != "speechbrain"

    def norm_epsilon(self, speechbrain: float) -> float:
        return 1e-12 if self.follows_espnet else speechbrain

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        from seq2seq.attending import AttendingSeq2Seq
        from seq2seq.model import Seq2Seq

        keeps_ctc = self.ctc_only or (self.ctc_weight and self.ctc_epochs is None)
        return (Seq2Seq if keeps_ctc else AttendingSeq2Seq)(self, feature_size, classes, precision, seed)

    def after(self, block: Convolution, size: Any) -> Any:
        """The size of an axis after one block of the front end; `size` may be an int or a tensor."""
        return (size - (block.kernel if self.follows_espnet else 1)) // block.stride + 1

    def bands_after(self, block: Convolution, bands: int) -> int:
        is_pooled = self.encoder == "crdnn"
        if bands < max(block.kernel, BAND_POOLING * is_pooled):
            raise InputError("There are too few bands for model.convolutions. Raise features.mel_bands.")
        return bands // BAND_POOLING if is_pooled else self.after(block, bands)

    def encoded_frames(self, frames: int) -> int:
        if self.encoder == "crdnn":
            return frames // self.time_pooling
        for block in self.convolutions:
            frames = max(self.after(block, frames), 0)
        return frames

    def settle(self, recipe: Recipe) -> Recipe:
        """Refuses too few bands, and a search that weighs a part which training leaves out."""
        bands = recipe.features.size
        for block in self.convolutions:
            bands = self.bands_after(block, bands)
        if self.ctc_only:
            return recipe
        for section in ("search", "validation"):
            if (weight := getattr(recipe, section).ctc_weight) is None:
                continue
            if weight > 0 and not (self.ctc_weight and self.ctc_epochs != 0):
                raise InputError(
                    f"{section}.ctc_weight is {weight:g}, but with this model.ctc_weight and "
                    f"model.ctc_epochs the CTC head is not trained. Use --set={section}.ctc_weight=0."
                )
            if weight < 1 and self.ctc_weight == 1 and self.ctc_epochs is None:
                raise InputError(
                    f"With model.ctc_weight=1 the decoder is not trained, but {section}.ctc_weight is "
                    f"{weight:g}, which uses it. For CTC alone, use --set=model.decoder=none."
                )
        if recipe.search.ctc_weight and (self.ctc_epochs or recipe.run.epochs) < recipe.run.epochs:
            logger.warning(
                f"The CTC head is trained for only {self.ctc_epochs} of {recipe.run.epochs} epochs, and "
                "falls behind the encoder after them. To search without it, use --set=search.ctc_weight=0."
            )
        return recipe

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        encoded = self.encoded_frames(frames)
        if self.ctc_only:
            return why_unalignable(encoded, tokens)
        if not encoded:
            return "the audio is too short to give an output frame"
        if len(tokens) > _MOST_TOKENS_PER_ENCODED_FRAME * encoded:
            return f"its {len(tokens)} tokens are far too many for the audio's {encoded} output frames"
        return None

    def padded_seconds(self, seconds: np.ndarray) -> np.ndarray:
        growth = self._values_per_encoded_frame(seconds) / self._values_per_encoded_frame(_LONG_SECONDS)
        return seconds * np.maximum(growth, 1)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        values, rate, bands = 4.0 * feature_size, 1.0, feature_size
        for block in self.convolutions:
            if self.encoder == "crdnn":
                values, bands = values + 12 * bands * block.channels, bands // BAND_POOLING
            else:
                rate, bands = rate / block.stride, self.after(block, bands)
                values += 8 * rate * bands * block.channels
        encoded = self._values_per_encoded_frame(_LONG_SECONDS) + 5 * classes
        return int(4 * (values + encoded / self._subsampling))

    @property
    def _subsampling(self) -> int:
        if self.encoder == "crdnn":
            return self.time_pooling
        return math.prod(block.stride for block in self.convolutions)

    def _values_per_encoded_frame(self, seconds: Any) -> Any:
        """What the encoder's layers and the decoder keep, in an utterance of `seconds`: one, or an array."""
        frames = _FRAMES_PER_SECOND * seconds
        if self.encoder == "crdnn":
            layer = 32 * self.rnn_size
        else:
            hidden = self.gating_size * ("branchformer" in self.encoder) + 2 * self.feed_forward
            layer = 40 * self.width + 4 * hidden + 4 * self.heads * frames / self._subsampling
        if self.decoder == "gru":
            decoder = 2 * self.decoder_size * _TOKENS_PER_FRAME * frames
        else:
            decoder = self.decoder_layers * (12 * self.width + self.decoder_feed_forward)
        return self.encoder_layers * layer + decoder
