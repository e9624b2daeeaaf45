"""Text with times. They are seconds from the start of the recording."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from deep_speech.inference.transcripts import Transcript
from deep_speech.text.words import Written, ends_sentence

SEGMENT_PAUSE_SECONDS = 1.0
LONGEST_SEGMENT_SECONDS = 30


class Word(NamedTuple):
    word: str
    start: float
    end: float
    confidence: float  # from 0 to 1
    spaced: bool = True  # false inside a sentence of a script without spaces


class Segment(NamedTuple):
    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Transcription:
    nbest: list[Transcript]  # at least one, the best first
    segments: list[Segment]
    words: list[Word] | None  # None where they were not asked for, or the model cannot time them

    @property
    def text(self) -> str:
        return self.nbest[0].text

    @property
    def truncated(self) -> bool:
        return self.nbest[0].truncated


def text_of(words: Iterable[Word]) -> str:
    return "".join(" " * word.spaced + word.word for word in words).lstrip()


def segment_of(words: Sequence[Word]) -> Segment:
    return Segment(text_of(words), words[0].start, words[-1].end)


def sentences(words: Sequence[Word]) -> list[Segment]:
    """Runs of words that end with a sentence or at a long pause."""

    def ends(before: Word, after: Word) -> bool:
        return ends_sentence(before.word) or after.start - before.end >= SEGMENT_PAUSE_SECONDS

    cuts = [place for place, pair in enumerate(pairwise(words), start=1) if ends(*pair)]
    runs = [run for first, last in pairwise([0, *cuts, len(words)]) if (run := words[first:last])]
    return [
        segment_of(run[first:last])
        for run in runs
        for first, last in pairwise(cuts_to_fit([(w.start, w.end) for w in run], LONGEST_SEGMENT_SECONDS))
    ]


def cuts_to_fit(spans: Sequence[tuple[float, float]], longest: float) -> list[int]:
    """Indices, from 0 to the end, that cut the spans at their longest gaps into runs of `longest` seconds."""
    cuts = [0]
    while cuts[-1] < len(spans) - 1 and spans[-1][1] - (start := spans[cuts[-1]][0]) > longest:
        reach = cuts[-1] + 1
        while spans[reach][1] - start <= longest:
            reach += 1
        latest_first = range(reach, cuts[-1] + (reach - cuts[-1]) // 4, -1)
        cuts.append(max(latest_first, key=lambda place: spans[place][0] - spans[place - 1][1]))
    return [*cuts, len(spans)]


def spread(written: Sequence[Written], start: float, end: float, confidence: float = 0) -> list[Word]:
    """Words that share a span in proportion to their lengths, for want of better times."""
    shares = [0, *accumulate(len(word.text) for word in written)]
    times = [round(start + (end - start) * share / max(shares[-1], 1), 3) for share in shares]
    return [
        Word(word.text, *span, confidence, word.spaced)
        for word, span in zip(written, pairwise(times), strict=True)
    ]
