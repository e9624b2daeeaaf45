"""The `model` section of a recipe that puts a CTC output layer on a pretrained encoder."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

from deep_speech.core.bases import Checkpoint, open_base
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Base, ModelConfig, Recipe
from deep_speech.core.recipe.ranges import Count, ProperFraction
from deep_speech.core.tensors import Arrays
from deep_speech.core.tokenizer import Classes, Tokenizer
from deep_speech.ctc.decoding import why_unalignable
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.pretrained.features import waveform_features
from seq2seq.pretrained.wav2vec2.alphabet import VOCABULARY, read_head
from seq2seq.pretrained.wav2vec2.architecture import MODEL_TYPES, Architecture
from seq2seq.pretrained.wav2vec2.writing import write_ctc_checkpoint

if TYPE_CHECKING:
    from deep_speech.core.model import Model


@dataclass(frozen=True)
class Wav2Vec2Config(ModelConfig):
    family: ClassVar[str] = "wav2vec2"

    base: Base = Base("facebook/wav2vec2-xls-r-300m")  # noqa: RUF009 (it is frozen)
    fine_tuned: bool = True  # otherwise the base is a CTC model, and is used as it is
    frozen_layers: Count = 0  # the lowest Transformer layers
    dropout: ProperFraction = 0.1
    masked_share: ProperFraction = 0.1  # of the frames, in training

    @property
    def checkpoint(self) -> Checkpoint:
        return open_base(self.base, MODEL_TYPES)

    @cached_property
    def sizes(self) -> Architecture:
        return Architecture.of(self.checkpoint)

    @property
    def ctc_only(self) -> bool:
        return True

    def settle(self, recipe: Recipe) -> Recipe:
        if self.frozen_layers > (layers := self.sizes.num_hidden_layers):
            raise InputError(
                f"model.frozen_layers is {self.frozen_layers}, but {self.base.name} has only {layers} layers."
            )
        return replace(recipe, features=waveform_features(self.checkpoint))

    def tokenizer(self) -> Tokenizer | None:
        if self.fine_tuned:
            return None
        name, head = self.base.name, read_head(self.checkpoint)
        mend = f"Fine-tune it first: deep-speech train --recipe=wav2vec2_ctc --base_model={name}"
        if head is None:
            raise InputError(
                f"{name} cannot transcribe: it has no CTC output layer with a {VOCABULARY}. {mend}"
            )
        if head.long_symbols:
            raise InputError(
                f"{name} is not supported as it is: its classes, such as {head.long_symbols[0]!r}, are not "
                f"single characters. {mend}"
            )
        return head.vocabulary

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        from seq2seq.pretrained.wav2vec2.model import Wav2Vec2Ctc

        return Wav2Vec2Ctc(self, cast(Tokenizer, classes), precision, seed)

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        return why_unalignable(self.sizes.frames(frames), tokens)

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        trained = self.sizes.num_hidden_layers - self.frozen_layers
        return self.sizes.training_bytes_per_sample(trained) + 32 * classes // self.sizes.hop

    def write_huggingface(self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path) -> None:
        if not isinstance(tokenizer, Vocabulary):
            raise InputError(
                "This model spells in subwords, and transformers' CTC tokenizer only in characters. "
                "Export it in another format."
            )
        write_ctc_checkpoint(self.checkpoint, recipe.features, tokenizer, weights, folder)

    def write_merged(
        self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path
    ) -> tuple[ModelConfig, Arrays]:
        write_ctc_checkpoint(self.checkpoint, recipe.features, tokenizer, weights, folder / "base")
        return replace(self, base=Base(str(folder / "base")), fine_tuned=False), {}
