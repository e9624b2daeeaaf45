"""The training rows whose audio is sound, but which the model cannot learn from."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from deep_speech.audio.framing import frame_count
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.audit import Kind, Problem, locations
from deep_speech.corpora.manifest import Manifest
from deep_speech.text.labels import UNKNOWN, count_tokens
from deep_speech.text.subwords import Subwords
from deep_speech.text.vocabulary import name_characters
from deep_speech.words.ngram import named_ngram


def unfit_rows(
    train: Manifest, texts: pd.Series, tokenizer: Tokenizer, recipe: Recipe
) -> tuple[list[Problem], np.ndarray]:
    """The problems of the rows that have a duration, and each row's number of tokens."""
    durations, cells = train["duration"].to_numpy(), texts.array
    counts, repeats = count_tokens(tokenizer, texts)
    limit = min(recipe.batching.max_utterance_seconds, recipe.model.longest_seconds or math.inf)
    is_candidate = (counts != UNKNOWN) & (durations <= limit)
    mend = "take the alphabet from the data with --set=tokens.alphabet=data and no --vocabulary_file"
    has_neural_lm = recipe.data.lm and not named_ngram(recipe.data.lm)
    if isinstance(tokenizer, Subwords) or recipe.data.tokenizer or has_neural_lm:
        mend = "give --tokenizer one that `train_tokenizer` made from this text"
    faults: dict[int, tuple[str, Kind]] = {}

    def is_unfit(row: int) -> bool:
        if fault := _fault(cells[row], durations[row], tokenizer, recipe, mend):
            faults[int(row)] = fault
        return bool(fault)

    for row in np.flatnonzero(~is_candidate & ~np.isnan(durations)):
        is_unfit(int(row))
    # Among rows whose labels are alike only the duration decides, so a model is asked from both ends inwards.
    for rows in _alike(np.flatnonzero(is_candidate), counts, repeats):
        ascending = rows[durations[rows].argsort()]
        for inwards in (ascending, ascending[::-1]):
            if all(map(is_unfit, inwards)):
                break
    found = np.array(sorted(faults), int)
    places = zip(found.tolist(), locations(train, found), strict=True)
    return [Problem(row, location, *faults[row]) for row, location in places], counts


def _alike(rows: np.ndarray, counts: np.ndarray, repeats: np.ndarray) -> Iterator[np.ndarray]:
    """The rows in groups that have the same numbers of tokens and of repeats."""
    kinds = counts[rows].astype(np.int64) << 32 | repeats[rows]
    order = kinds.argsort()
    yield from np.split(rows[order], np.flatnonzero(np.diff(kinds[order])) + 1)


def _fault(
    text: str, duration: float, tokenizer: Tokenizer, recipe: Recipe, mend: str
) -> tuple[str, Kind] | None:
    limit, longest = recipe.batching.max_utterance_seconds, recipe.model.longest_seconds
    if unknown := tokenizer.unknown(text):
        return (
            f"the vocabulary lacks {name_characters(unknown)}. Spell the text out, or {mend}.",
            "transcript",
        )
    if longest and duration > longest:
        reason = f"it lasts {duration:.1f} s, and the model hears at most {longest:g} s at once. Cut it."
        return reason, "length"
    if duration > limit:
        reason = f"it lasts {duration:.0f} s. Cut it, or raise batching.max_utterance_seconds ({limit:g})."
        return reason, "length"
    frames = frame_count(round(duration * recipe.features.sample_rate), recipe.features)
    why = recipe.model.why_untrainable(frames, tokenizer.encode(text))
    return (f"{why}.", "length") if why else None
