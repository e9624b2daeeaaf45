"""The section of a recipe that turns text into classes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Tokens:
    alphabet: Literal["english", "data"] = "english"
    vocabulary_file: str | None = None  # takes the place of `alphabet`
    normalizer: Literal["none", "basic", "whisper", "gigaspeech"] = "basic"
