"""From the times of a part's tokens to its words."""

import codecs
from collections.abc import Sequence

import numpy as np

from deep_speech.audio.activity import LEVEL_SECONDS, sounding
from deep_speech.audio.pauses import Part
from deep_speech.inference.timed import Word
from deep_speech.inference.token_times import TokenTimes
from deep_speech.text.words import letters, split_words

SECONDS_PER_LETTER = 0.07  # CTC marks where a token begins, and says nothing of how long it lasts
LEAST_PAUSE_SECONDS = 0.2
SHORTEST_WORD_SECONDS = 0.02


def timed_words(spelt: Sequence[bytes], times: TokenTimes, part: Part, sample_rate: int) -> list[Word]:
    """`spelt` holds each token's UTF-8. The words keep their order, never overlap, and stay in the part."""
    text, firsts, lasts = _characters(spelt)
    written = split_words(text)
    if not written:
        return []
    seconds = len(part.samples) / sample_rate
    frame_seconds = seconds / times.frames
    sound = sounding(part.samples, sample_rate)
    spans: list[tuple[float, float]] = []
    confidences = []
    for word in written:
        # Punctuation is not spoken: it neither stretches a word nor casts doubt on it.
        places = range(word.start, word.start + len(word.text))
        spoken = [place for place in places if letters(text[place])] or places
        first, last = firsts[spoken[0]], lasts[spoken[-1]]
        start, end = times.starts[first] * frame_seconds, times.ends[last] * frame_seconds
        if times.focus is not None:
            start, end = _without_pauses(start, end, sound, times.focus[first : last + 1], frame_seconds)
            doubted = slice(first, last + 1)
        else:
            hold = SECONDS_PER_LETTER * len(spelt[last].decode(errors="replace").strip())
            end = max(end, times.starts[last] * frame_seconds + hold)
            # A model that looks ahead may give its first letter in the silence before it.
            if not spans and sound.any():
                onset = int(sound.argmax()) * LEVEL_SECONDS
                start = onset if start < onset < end else start
            # A space of its own may be the error, as in "a part" for "apart".
            before = first > 0 and spelt[first - 1].isspace()
            after = last + 1 < len(spelt) and spelt[last + 1].isspace()
            doubted = slice(first - before, last + 1 + after)
        spans.append((start, end))
        confidences.append(min(float(times.probabilities[doubted].prod()), 1.0))
    offset = part.first / sample_rate
    return [
        Word(word.text, round(offset + start, 3), round(offset + end, 3), round(confidence, 6), word.spaced)
        for word, (start, end), confidence in zip(
            written, _in_order(spans, seconds), confidences, strict=True
        )
    ]


def _characters(spelt: Sequence[bytes]) -> tuple[str, list[int], list[int]]:
    """The text, and the first and last token of each character, since tokens may split one."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    pieces, firsts, lasts, first = [], [], [], 0
    for token, spelling in enumerate(spelt):
        if not decoder.getstate()[0]:
            first = token
        pieces.append(decoder.decode(spelling, final=token == len(spelt) - 1))
        for _ in pieces[-1]:
            firsts.append(first)
            lasts.append(first := token)
    return "".join(pieces), firsts, lasts


def _without_pauses(
    start: float, end: float, sound: np.ndarray, focus: np.ndarray, frame_seconds: float
) -> tuple[float, float]:
    """Of the bursts of sound in a span, those that the word's tokens [U, T] looked at most."""
    first = round(start / LEVEL_SECONDS)
    heard = first + np.flatnonzero(sound[first : round(end / LEVEL_SECONDS)])
    if not heard.size:
        return start, end
    runs = np.split(heard, np.flatnonzero(np.diff(heard) > LEAST_PAUSE_SECONDS / LEVEL_SECONDS) + 1)
    bursts = [(run[0] * LEVEL_SECONDS, (run[-1] + 1) * LEVEL_SECONDS) for run in runs]
    looks = np.array(
        [focus[:, int(begin / frame_seconds) : int(stop / frame_seconds) + 1].sum() for begin, stop in bursts]
    )
    kept = np.flatnonzero(looks >= looks.max() / 2)
    return bursts[kept[0]][0], bursts[kept[-1]][1]


def _in_order(spans: list[tuple[float, float]], seconds: float) -> list[list[float]]:
    starts, ends = np.array(spans, np.float64).T
    least = min(SHORTEST_WORD_SECONDS, seconds / len(spans))
    steps = least * np.arange(len(spans))
    starts = np.minimum(np.maximum.accumulate(starts - steps), max(seconds - least * len(spans), 0)) + steps
    ends = np.minimum(np.maximum(ends, starts + least), [*starts[1:], seconds])
    return np.stack([starts, ends], axis=1).tolist()
