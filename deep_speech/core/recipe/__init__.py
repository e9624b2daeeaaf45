"""A recipe: everything that decides a run, as frozen dataclasses. docs/recipes.md lists the keys."""

from deep_speech.core.recipe.base import Base
from deep_speech.core.recipe.inputs import Augmentation, Batching, Features
from deep_speech.core.recipe.learning import Data, Optimizer, Run, Validation
from deep_speech.core.recipe.search import MAX_BEAM_SIZE, Search
from deep_speech.core.recipe.tokens import Tokens
from deep_speech.core.recipe.whole import ModelConfig, Precision, Recipe, TrainingSample

__all__ = [
    "MAX_BEAM_SIZE",
    "Augmentation",
    "Base",
    "Batching",
    "Data",
    "Features",
    "ModelConfig",
    "Optimizer",
    "Precision",
    "Recipe",
    "Run",
    "Search",
    "Tokens",
    "TrainingSample",
    "Validation",
]
