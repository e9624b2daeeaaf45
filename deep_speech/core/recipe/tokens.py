"""The section of a recipe that turns text into classes."""

from dataclasses import dataclass
from typing import Annotated, Literal

from deep_speech.core.recipe.ranges import Range

# Where the blank, the start and the end lie among the classes. docs/tokenizers.md has the table.
Layout = Literal["shared", "separate", "espnet"]


@dataclass(frozen=True)
class Tokens:
    alphabet: Literal["english", "data"] = "english"  # of `characters`; subwords take the data's
    vocabulary_file: str | None = None  # takes the place of `alphabet` and `kind`
    normalizer: Literal["none", "basic", "turkish", "multilingual", "whisper", "gigaspeech"] = "basic"
    labels: Literal["normalized", "verbatim"] = "normalized"  # scores always take the normaliser
    kind: Literal["characters", "unigram", "bpe"] = "characters"
    size: Annotated[int, Range(4, 1_000_000)] = 5000  # the classes of a subword model, special ones included
    layout: Layout = "shared"
    longest_piece: Annotated[int, Range(1, 512)] = 16  # in characters
