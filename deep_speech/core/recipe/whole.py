"""A recipe, and the contract of its `model` section."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from deep_speech.core.recipe.inputs import Augmentation, Batching, Features
from deep_speech.core.recipe.learning import Data, Optimizer, Run, Validation
from deep_speech.core.recipe.ranges import Range
from deep_speech.core.recipe.search import Search
from deep_speech.core.recipe.tokens import Tokens

if TYPE_CHECKING:
    from deep_speech.core.model import Model
    from deep_speech.core.tokenizer import Classes


@dataclass(frozen=True)
class ModelConfig(ABC):
    """The sizes of one model family, which is registered under `family`."""

    family: ClassVar[str]

    @abstractmethod
    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        """A model with weights drawn from `seed`, or with any weights if they are about to be loaded."""

    @abstractmethod
    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        """The reason, if there is one, that the model cannot learn from such an utterance."""

    @abstractmethod
    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        """An upper estimate of the memory that one padded input frame takes during a training step."""


@dataclass(frozen=True)
class Recipe:
    name: str
    model: ModelConfig
    seed: Annotated[int, Range(0, 2**31 - 1)] = 1
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    features: Features = Features()
    tokens: Tokens = Tokens()
    augmentation: Augmentation = Augmentation()
    batching: Batching = Batching()
    optimizer: Optimizer = Optimizer()
    search: Search = Search()
    validation: Validation = Validation()
    data: Data = Data()
    run: Run = Run()
