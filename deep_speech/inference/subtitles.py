"""Cues that can be read in the time they are shown, as SRT and WebVTT."""

import html
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from deep_speech.inference.timed import Segment, Word, text_of
from deep_speech.text.words import columns, ends_clause, ends_sentence, letters

LINE_COLUMNS = 42
LONGEST_SECONDS = 7.0
SHORTEST_SECONDS = 1.0
LINGER_SECONDS = 0.3
LONGEST_PAUSE_SECONDS = 1.0

# SRT has no escapes. An invisible word joiner keeps players from reading a tag, a style or a time.
_SRT_MARKUP = re.compile(r"(?<=[<{\\])|(?<=--)(?=>)")


def cues(words: Sequence[Word]) -> list[Segment]:
    """Each has one or two lines, and ends before the next begins."""
    groups = [words[first:last] for first, last in pairwise(_cuts(words))]
    limits = [group[0].start for group in groups[1:]] + [float("inf")]
    return [
        Segment(_lines(group), group[0].start, max(min(_wanted_end(group), limit), group[-1].end))
        for group, limit in zip(groups, limits, strict=False)
    ]


def srt(shown: Sequence[Segment]) -> str:
    return "".join(
        f"{number}\n{_times(cue, ',')}\n{_SRT_MARKUP.sub(chr(0x2060), cue.text)}\n\n"
        for number, cue in enumerate(shown, start=1)
    )


def vtt(shown: Sequence[Segment]) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in shown
    )


def clock(seconds: float, mark: str = ".") -> str:
    whole, milliseconds = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"


def _times(cue: Segment, mark: str) -> str:
    return f"{clock(cue.start, mark)} --> {clock(cue.end, mark)}"


def _wanted_end(words: Sequence[Word]) -> float:
    start, end = words[0].start, words[-1].end
    return min(max(end + LINGER_SECONDS, start + SHORTEST_SECONDS), start + LONGEST_SECONDS)


def _cuts(words: Sequence[Word]) -> list[int]:
    """The cheapest way to cut: few cues, none a flash, and each break where a reader expects one."""
    edges = [0, *accumulate(columns(word.word) + word.spaced for word in words)]
    breaks = [0.0, *(_break_cost(*pair) for pair in pairwise(words))]
    costs, previous = [0.0] + [float("inf")] * len(words), [0] * (len(words) + 1)
    for first, opening in enumerate(words):
        line, lines = first, 1
        for last in range(first, len(words)):
            word = words[last]
            if last > first:
                if edges[last + 1] - edges[line] - words[line].spaced > LINE_COLUMNS:
                    line, lines = last, lines + 1
                is_late = word.end - opening.start > LONGEST_SECONDS
                if lines > 2 or is_late or word.start - words[last - 1].end >= LONGEST_PAUSE_SECONDS:
                    break
            fullness = (edges[last + 1] - edges[first]) / (2 * LINE_COLUMNS)  # squared, it evens cues out
            flash = max(SHORTEST_SECONDS - (word.end - opening.start), 0)
            cost = costs[first] + breaks[first] + fullness**2 + 4 * flash
            if cost < costs[last + 1]:
                costs[last + 1], previous[last + 1] = cost, first
    cuts = [len(words)]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return cuts[::-1]


def _break_cost(before: Word, after: Word) -> float:
    if not letters(after.word) and ends_clause(after.word):  # a mark of its own, as in French
        return 20
    if ends_sentence(before.word):
        return -0.5
    return max((1.5 if ends_clause(before.word) else 3) - 4 * (after.start - before.end), 0.5)


def _lines(words: Sequence[Word]) -> str:
    if columns(whole := text_of(words)) <= LINE_COLUMNS or len(words) == 1:
        return whole

    def cost(place: int) -> tuple[int, float]:
        widest = max(columns(text_of(words[:place])), columns(text_of(words[place:])))
        return max(widest, LINE_COLUMNS), widest + 4 * _break_cost(words[place - 1], words[place])

    place = min(range(1, len(words)), key=cost)
    return f"{text_of(words[:place])}\n{text_of(words[place:])}"
