"""The `model` section of a SpeechLLM's recipe. No TensorFlow is needed to read it."""

import functools
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, cast

from deep_speech.core.bases import SMALL_FILES, WEIGHT_FILES, Checkpoint, open_base
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Augmentation, Base, ModelConfig, Recipe
from deep_speech.core.recipe.ranges import Amount, PositiveAmount, ProperFraction, Range
from deep_speech.ctc.decoding import frames_needed
from seq2seq.pretrained.features import waveform_features
from seq2seq.pretrained.speechllm import sizes
from seq2seq.pretrained.wav2vec2 import architecture

if TYPE_CHECKING:
    from deep_speech.core.model import FeatureCache, Model
    from deep_speech.core.tensors import Arrays
    from deep_speech.core.tokenizer import Classes, Tokenizer
    from seq2seq.pretrained.speechllm.cache import Source

DEFAULT_LLM, DEFAULT_ENCODER = Base("HuggingFaceTB/SmolLM2-360M"), Base("microsoft/wavlm-large")
LONGEST_SECONDS = 40.0
MOST_TOKENS = 1024
TOKENS_PER_VECTOR = 0.6  # for estimates of memory


@dataclass(frozen=True)
class SpeechLlmConfig(ModelConfig):
    """docs/speechllm.md explains the keys."""

    family: ClassVar[str] = "speechllm"
    meaning_keys: ClassVar[tuple[str, ...]] = (
        "ssl_depth",
        "shorten",
        "prompt",
        "leading_space",
        "lora_alpha",
    )

    base: Base = DEFAULT_LLM
    ssl: Base = DEFAULT_ENCODER
    ssl_depth: Annotated[float, Range(0.01, 1)] = 0.67  # the share of the encoder's layers that is used
    train_encoder: bool = False
    cached: bool = False  # training reads --feats_cache_dir, and loads no encoder
    memory_gigabytes: Amount = 4  # this much of a frozen encoder's output is kept for later epochs
    projector: Literal["aligned", "plain"] = "aligned"
    stacked_frames: Annotated[int, Range(1, 20)] = 5
    shorten: bool = True
    dropout: ProperFraction = 0.1
    prompt: str = "Transcribe speech to text."
    leading_space: bool = True
    lora_rank: Annotated[int, Range(1, 512)] = 16
    lora_alpha: PositiveAmount = 16

    def __post_init__(self) -> None:
        if self.projector == "plain" and (self.shorten or self.dropout):
            raise InputError("The plain projector needs model.shorten=false and model.dropout=0.")
        if self.cached and self.train_encoder:
            raise InputError("An encoder cannot be trained on cached features. Use --recipe=speechllm_e2e.")

    @property
    def longest_seconds(self) -> float:
        return LONGEST_SECONDS

    def open_llm(self) -> Checkpoint:
        return open_base(self.base, sizes.MODEL_TYPES)

    def open_encoder(self) -> Checkpoint:
        return open_base(self.ssl, architecture.MODEL_TYPES)

    def source(self) -> Source:
        from seq2seq.pretrained.speechllm.cache import Source

        encoder = _architecture(self.ssl)
        layers = max(1, round(self.ssl_depth * encoder.num_hidden_layers))
        return Source(self.open_encoder().base, layers, encoder.hidden_size)

    def settle(self, recipe: Recipe) -> Recipe:
        model = self
        if self.cached and not self.ssl.name:
            from seq2seq.pretrained.speechllm.cache import stored_source

            model = replace(self, ssl=stored_source(_cache_folder(recipe)).encoder)
        sizes.LlamaSizes.of(model.open_llm())
        model.source()
        return replace(recipe, model=model, features=waveform_features(model.open_encoder()))

    def tokenizer(self) -> Tokenizer:
        from deep_speech.text.hub_tokenizer import HubTokenizer

        llm = sizes.LlamaSizes.of(checkpoint := self.open_llm())
        return HubTokenizer.of(checkpoint, llm.start, llm.end, llm.classes, self.leading_space)

    def feature_cache(self, recipe: Recipe) -> FeatureCache | None:
        from seq2seq.pretrained.speechllm.cache import StoredFeatures
        from seq2seq.pretrained.speechllm.extraction import RememberedFeatures

        if self.cached:
            return StoredFeatures(_cache_folder(recipe), self.source())
        changes_each_epoch = self.train_encoder or recipe.augmentation != Augmentation()
        if changes_each_epoch or not self.memory_gigabytes or recipe.data.feature_cache:
            return None
        return RememberedFeatures(recipe, self.source(), self.memory_gigabytes * 1e9)

    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        from seq2seq.pretrained.speechllm.model import SpeechLlm

        return SpeechLlm(self, feature_size, cast("Tokenizer", classes), precision, seed)

    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        vectors = _architecture(self.ssl).frames(frames) // self.stacked_frames
        needed = frames_needed(tokens)
        if not vectors:
            return "it is too short to give the language model anything to hear"
        if len(tokens) > MOST_TOKENS:
            return f"its {len(tokens)} tokens exceed the limit of {MOST_TOKENS}"
        if self.shorten and vectors < needed:
            return (
                f"its {len(tokens)} tokens need {needed} vectors of audio, and it has {vectors}. "
                "If the transcript is right, lower model.stacked_frames"
            )
        return None

    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        llm, encoder = sizes.LlamaSizes.of(self.open_llm()), _architecture(self.ssl)
        # Attention grows with the square of the length, so it is counted for 400 positions.
        position = llm.layers * (10 * llm.width + 5 * llm.feed_forward + 400 * llm.heads)
        scored = TOKENS_PER_VECTOR + (self.projector == "aligned")
        vector = (1 + TOKENS_PER_VECTOR) * position + 5 * scored * classes
        trained_layers = self.source().layers if self.train_encoder else 0
        return int(4 * vector / (encoder.hop * self.stacked_frames)) + encoder.training_bytes_per_sample(
            trained_layers
        )

    def write_merged(
        self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path
    ) -> tuple[ModelConfig, Arrays]:
        """The adapters stay apart: merging would untie the output, and widen a bfloat16 checkpoint."""
        for name, checkpoint in (("base", self.open_llm()), ("ssl", self.open_encoder())):
            (folder / name).mkdir(parents=True)
            small = (
                checkpoint.folder / file for file in (*SMALL_FILES, *WEIGHT_FILES) if file.endswith("json")
            )
            for path in (*filter(Path.exists, small), *checkpoint.weight_files):
                shutil.copyfile(path, folder / name / path.name)
        return replace(self, base=Base(str(folder / "base")), ssl=Base(str(folder / "ssl"))), weights


@functools.cache  # asked once for each row of a manifest
def _architecture(encoder: Base) -> architecture.Architecture:
    return architecture.Architecture.of(open_base(encoder, architecture.MODEL_TYPES))


def _cache_folder(recipe: Recipe) -> Path:
    if not recipe.data.feature_cache:
        raise InputError(
            f"{recipe.name} trains on cached features. Make them with `deep-speech extract_features`, and "
            "name their folder with --feats_cache_dir. Or use --recipe=speechllm_e2e, which needs none."
        )
    return user_path(recipe.data.feature_cache)
