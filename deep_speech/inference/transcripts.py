"""The texts that a search gives for a recording, the best first."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from deep_speech.text.words import needs_space

TRUNCATION = "reached the search's length limit before its end, so words may be missing or repeated"


class Transcript(NamedTuple):
    text: str
    score: float | None = None  # the search's own, where it gives one
    truncated: bool = False


def distinct(transcripts: Iterable[Transcript], count: int) -> list[Transcript]:
    """The first `count` with different texts. Several token sequences may spell one text."""
    firsts: dict[str, Transcript] = {}
    for transcript in transcripts:
        firsts.setdefault(transcript.text, transcript)
    return list(firsts.values())[:count]


def joined(parts: Sequence[list[Transcript]], count: int) -> list[Transcript]:
    """The best ways to take one transcript from each part of a recording, by the sum of their scores."""
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2  # by halves, or the text so far would be copied once for every part
    halves = joined(parts[:middle], count), joined(parts[middle:], count)
    pairs = [_followed_by(first, second) for first, second in product(*halves)]
    return distinct(sorted(pairs, key=lambda transcript: -(transcript.score or 0)), count)


def _followed_by(first: Transcript, second: Transcript) -> Transcript:
    scores = [score for score in (first.score, second.score) if score is not None]
    text = first.text + " " * needs_space(first.text, second.text) + second.text
    return Transcript(text, sum(scores) if scores else None, first.truncated or second.truncated)
