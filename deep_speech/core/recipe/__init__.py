"""A recipe: everything that decides a run, as frozen dataclasses. docs/recipes.md lists the keys."""

from deep_speech.core.recipe.inputs import Augmentation, Batching, Features
from deep_speech.core.recipe.learning import Data, Optimizer, Run, Validation
from deep_speech.core.recipe.search import MAX_BEAM_SIZE, Search
from deep_speech.core.recipe.tokens import Tokens
from deep_speech.core.recipe.whole import ModelConfig, Recipe

__all__ = [
    "MAX_BEAM_SIZE",
    "Augmentation",
    "Batching",
    "Data",
    "Features",
    "ModelConfig",
    "Optimizer",
    "Recipe",
    "Run",
    "Search",
    "Tokens",
    "Validation",
]
