"""Transcripts that a recogniser disagrees with so much that they may be wrong."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from deep_speech.scoring.intervals import wilson_interval

# What was heard fits another suspect's transcript if it is this near, and at most half as far as its own.
FITTING_DISTANCE = 0.3


class Suspect(NamedTuple):
    place: int  # among the texts given
    disagreement: float
    fits: int | None  # the place of the transcript that may have been swapped with this one


def disagreement(transcript: str, heard: str) -> float:
    """From 0 to 1, the least share of characters that the model can be trusted to get otherwise.

    Characters, since a misheard word keeps most of its letters and a wrong one does not. The lower end of
    an interval, since one slip changes most of a short text.
    """
    return wilson_interval(Levenshtein.distance(transcript, heard), max(len(transcript), len(heard), 1)).low


def rank_suspects(transcripts: Sequence[str], heard: Sequence[str], count: int) -> list[Suspect]:
    """The `count` most likely to be wrong, in that order. Both sides must be normalised."""
    scores = list(map(disagreement, transcripts, heard, strict=True))
    places = [at for at in heapq.nlargest(count, range(len(scores)), scores.__getitem__) if scores[at]]
    candidates = {place: transcripts[place] for place in places if transcripts[place]}

    def fitting(place: int) -> int | None:
        own = Levenshtein.normalized_distance(heard[place], transcripts[place])
        limit = min(FITTING_DISTANCE, own / 2)
        found = process.extractOne(
            heard[place], candidates, scorer=Levenshtein.normalized_distance, score_cutoff=limit
        )
        return found[2] if found else None

    return [Suspect(place, scores[place], fitting(place)) for place in places]
