"""The section of a recipe that turns scores into hypotheses."""

from dataclasses import dataclass
from typing import Annotated, Literal

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.ranges import (
    Amount,
    Fraction,
    PositiveAmount,
    PositiveCount,
    Range,
)

MAX_BEAM_SIZE = 2048


@dataclass(frozen=True)
class Search:
    """docs/search.md has the formulas, and says which keys a model with only a CTC head reads."""

    beam_size: Annotated[int, Range(1, MAX_BEAM_SIZE)] = 1
    rules: Literal["librispeech", "gigaspeech", "margin"] = "librispeech"
    ctc_weight: Fraction = 0
    ctc_candidates: PositiveAmount | None = None  # CTC scores this many times `beam_size` tokens; None, all
    ctc_window: PositiveCount | None = None  # frames either side of the attention's peaks
    lm_weight: Amount = 0  # counts only where there is an LM
    coverage_weight: Amount = 0
    length_bonus: float = 0
    length_normalization: bool = False
    temperature: PositiveAmount = 1
    lm_temperature: PositiveAmount = 1
    end_threshold: Annotated[float, Range(1)] | None = None  # below 1, no hypothesis could end
    attention_shift: PositiveCount | None = None
    min_length_ratio: Fraction = 0  # of the encoder's frames
    max_length_ratio: Annotated[float, Range(0.001, 10)] = 1
    beam_margin: Annotated[float, Range(0.1, 200)] = 8  # how far behind the best a hypothesis may fall
    recombine: bool = True  # of CTC prefixes that end in the same words, keep only the best
    word_bonus: float = 0
    unknown_penalty: Amount = 0.5  # for each letter of a word that an n-gram LM lacks
    hotwords: tuple[str, ...] = ()
    hotword_weight: Amount = 1  # for each letter

    def __post_init__(self) -> None:
        if self.length_bonus and self.length_normalization:
            raise InputError(
                "search.length_bonus does not go with search.length_normalization. Turn one of them off."
            )
        if self.min_length_ratio > self.max_length_ratio:
            raise InputError(
                f"search.min_length_ratio ({self.min_length_ratio}) may not exceed "
                f"search.max_length_ratio ({self.max_length_ratio})."
            )
