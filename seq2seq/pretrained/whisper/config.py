"""Which Whisper checkpoint to use, what to train of it, and what follows without building it."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from deep_speech.core.recipe import Base, ModelConfig, Recipe, TrainingSample
from deep_speech.core.recipe.ranges import PositiveAmount, Range
from seq2seq.pretrained.features import whisper_features
from seq2seq.pretrained.whisper.checkpoint import FRAMES_PER_SECOND, STRIDE, WhisperCheckpoint, open_whisper
from seq2seq.pretrained.whisper.languages import language_code, language_name

if TYPE_CHECKING:
    import numpy as np

    from deep_speech.core.model import Model
    from deep_speech.core.tensors import Arrays
    from deep_speech.core.tokenizer import Classes, Tokenizer

logger = logging.getLogger(f"deep_speech.{__name__}")

ContextKind = Literal["full", "short"]

# What a short context adds to a clip, and the tokens in a second of speech: both rounded up.
_SHORT_CONTEXT_SECONDS, _TOKENS_PER_SECOND = 1.5, 10


@dataclass(frozen=True)
class WhisperConfig(ModelConfig):
    """docs/whisper.md describes each key. The sizes are the checkpoint's."""

    family: ClassVar[str] = "whisper"
    meaning_keys: ClassVar[tuple[str, ...]] = ("lora_alpha",)
    decoding_keys: ClassVar[tuple[str, ...]] = ("language", "context", "suppress")
    decoding_seconds: ClassVar[float] = 960  # the model divides a batch itself

    base: Base = Base("openai/whisper-small")  # noqa: RUF009
    trained: Literal["nothing", "decoder", "all", "lora"] = "nothing"
    lora_rank: Annotated[int, Range(1, 1024)] = 16
    lora_alpha: PositiveAmount = 16
    language: str | None = None
    context: ContextKind = "full"
    training_context: ContextKind = "full"
    leading_space: bool = True  # before a text's first word, as in Whisper's own training
    suppress: bool = True  # bars the checkpoint's non-speech symbols, and an empty text

    @property
    def checkpoint(self) -> WhisperCheckpoint:
        return open_whisper(self.base)

    @property
    def longest_seconds(self) -> float:
        return self.checkpoint.sizes.frames / FRAMES_PER_SECOND

    def settle(self, recipe: Recipe) -> Recipe:
        checkpoint = self.checkpoint
        known = checkpoint.specials.languages or ["en"]
        language = language_code(self.language, known, self.base.name) if self.language else None
        features = whisper_features(checkpoint.files)
        return replace(recipe, model=replace(self, language=language), features=features)

    def tokenizer(self) -> Tokenizer:
        """Its start is the prefix's last token, which the text follows."""
        from deep_speech.text.hub_tokenizer import HubTokenizer

        checkpoint, specials = self.checkpoint, self.checkpoint.specials
        return HubTokenizer.of(
            checkpoint.files,
            specials.no_timestamps,
            specials.end,
            checkpoint.sizes.classes,
            self.leading_space,
        )

    def learn_from(self, recipe: Recipe, sample: TrainingSample) -> dict[str, Any]:
        if self.language or not self.checkpoint.specials.languages:
            return {}
        from seq2seq.pretrained.whisper.detection import detect_languages

        votes = Counter(detect_languages(recipe, sample))
        ((code, count),) = votes.most_common(1)
        logger.log(
            logging.INFO if count > 0.75 * votes.total() else logging.WARNING,
            f"Training in {language_name(code)}, heard in {count} of {votes.total()} recordings. "
            "--language sets another.",
        )
        return {"language": code}

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        from seq2seq.pretrained.whisper.model import Whisper

        return Whisper(self, classes, precision, seed)

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        return self.why_too_many(len(tokens))

    def why_too_many(self, tokens: int) -> str | None:
        most = self.checkpoint.sizes.positions - self.checkpoint.specials.prefix_length
        return (
            f"the transcript has {tokens} tokens, and Whisper takes at most {most}" if tokens > most else None
        )

    def padded_seconds(self, seconds: np.ndarray) -> np.ndarray:
        return self._in_context(seconds, self.training_context)

    def decoded_seconds(self, seconds: np.ndarray) -> np.ndarray:
        return self._in_context(seconds, self.context)

    def _in_context(self, seconds: np.ndarray, context: ContextKind) -> np.ndarray:
        added = self.longest_seconds if context == "full" else _SHORT_CONTEXT_SECONDS
        return (seconds + added).clip(max=self.longest_seconds)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        sizes = self.checkpoint.sizes
        encoder = 16 * sizes.width + 4 * sizes.encoder_feed_forward
        encoder *= 1 if self.trained == "decoder" else sizes.encoder_layers
        decoder = 24 * sizes.width + 4 * sizes.decoder_feed_forward + 3 * sizes.decoder_heads * sizes.frames
        per_token = sizes.decoder_layers * decoder + 3 * classes
        per_frame = encoder + 6 * sizes.decoder_layers * sizes.width
        return int(4 * (per_frame + per_token * _TOKENS_PER_SECOND / FRAMES_PER_SECOND) / STRIDE)

    def write_huggingface(self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path) -> None:
        from seq2seq.pretrained.whisper.writing import write_whisper

        if self.context == "short":
            logger.warning(
                "This model decodes with model.context=short. Other programs use the full 30 s, "
                "so their text may differ a little."
            )
        write_whisper(self, weights, folder)

    def write_merged(
        self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path
    ) -> tuple[ModelConfig, Arrays]:
        from seq2seq.pretrained.whisper.writing import write_whisper

        write_whisper(self, weights, folder / "base")
        return replace(self, base=Base(str(folder / "base")), trained="nothing"), {}
