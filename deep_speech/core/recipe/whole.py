"""A recipe, and the contract of its `model` section."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.base import Base
from deep_speech.core.recipe.inputs import Augmentation, Batching, Features
from deep_speech.core.recipe.learning import Data, Optimizer, Run, Validation
from deep_speech.core.recipe.ranges import Range
from deep_speech.core.recipe.search import Search
from deep_speech.core.recipe.tokens import Tokens

if TYPE_CHECKING:
    import numpy as np

    from deep_speech.core.model import FeatureCache, Model
    from deep_speech.core.tensors import Arrays
    from deep_speech.core.tokenizer import Classes, Tokenizer

Precision = Literal["auto", "float32", "bfloat16", "float16"]


class TrainingSample(NamedTuple):
    """What a model may learn some of its settings from."""

    durations: np.ndarray  # of every usable training row, in seconds
    tokenizer: Tokenizer
    recordings: Iterator[np.ndarray]  # a few, from all over the training set


@dataclass(frozen=True)
class ModelConfig(ABC):
    """The sizes of one model family, which is registered under `family`.

    A pretrained family has a field of the type `Base` for each checkpoint that it builds on.
    """

    family: ClassVar[str]
    meaning_keys: ClassVar[tuple[str, ...]] = ()  # they change what the weights mean, but not their shapes
    decoding_keys: ClassVar[tuple[str, ...]] = ()  # they may change after training
    decoding_seconds: ClassVar[float] = 200  # of padded audio in one batch

    @abstractmethod
    def build(self, feature_size: int, classes: Classes, precision: str, seed: int | None) -> Model:
        """A model with weights drawn from `seed`, or with any weights if they are about to be loaded."""

    @abstractmethod
    def why_untrainable(self, frames: int, tokens: list[int]) -> str | None:
        """The reason, if there is one, that the model cannot learn from such an utterance.

        Only how many tokens there are and how many repeat the one before may count, and the frames that
        pass must form one range: training asks only about the shortest and longest of such rows.
        """

    @abstractmethod
    def training_bytes_per_frame(self, feature_size: int, classes: int) -> int:
        """An upper estimate of the memory that one padded input frame takes during a training step."""

    @property
    def bases(self) -> dict[str, Base]:
        return {key: base for key, base in vars(self).items() if isinstance(base, Base) and base.name}

    @property
    def longest_seconds(self) -> float | None:
        """The most audio that the model takes at once, if there is a limit."""
        return None

    @property
    def ctc_only(self) -> bool:
        """Whether CTC's own decoder gives the hypotheses."""
        return False

    def padded_seconds(self, seconds: np.ndarray) -> np.ndarray:
        """How much audio utterances of these durations count for in memory."""
        return seconds

    def decoded_seconds(self, seconds: np.ndarray) -> np.ndarray:
        """The same in decoding."""
        return self.padded_seconds(seconds)

    def settle(self, recipe: Recipe) -> Recipe:
        """Checks the base models, and fills in what follows from them. Doing it twice changes nothing."""
        return recipe

    def tokenizer(self) -> Tokenizer | None:
        """The one that the model brings, in place of what the recipe's `tokens` would make."""
        return None

    def learn_from(self, recipe: Recipe, sample: TrainingSample) -> dict[str, Any]:
        """Values for this section's keys that the data decides. Asked once a run, with TensorFlow started."""
        return {}

    def feature_cache(self, recipe: Recipe) -> FeatureCache | None:
        """Where training and validation get their features, if not from the audio."""
        return None

    def write_huggingface(self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path) -> None:
        """Writes the model, merged with its base, as transformers saves one."""
        raise InputError(f"transformers has no model like {recipe.name}. Export it in another format.")

    def write_merged(
        self, recipe: Recipe, tokenizer: Tokenizer, weights: Arrays, folder: Path
    ) -> tuple[ModelConfig, Arrays]:
        """Writes the merged bases below `folder`. Gives the config that names them, and the weights left."""
        return self, weights


@dataclass(frozen=True)
class Recipe:
    name: str
    model: ModelConfig
    seed: Annotated[int, Range(0, 2**31 - 1)] = 1
    precision: Precision = "auto"
    features: Features = Features()
    tokens: Tokens = Tokens()
    augmentation: Augmentation = Augmentation()
    batching: Batching = Batching()
    optimizer: Optimizer = Optimizer()
    search: Search = Search()
    validation: Validation = Validation()
    data: Data = Data()
    run: Run = Run()

    def __post_init__(self) -> None:
        if self.features.kind == "waveform" and (key := self.augmentation.spectrogram_key):
            raise InputError(
                f"augmentation.{key} works on a spectrogram, and {self.name} reads the waveform. "
                "Use augmentation.speeds, noise_snr, band_drops or chunk_drops."
            )
