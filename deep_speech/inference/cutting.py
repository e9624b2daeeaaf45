"""Cutting an aligned recording into utterances that are safe to train on."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from deep_speech.inference.aligning import Alignment, Stretch
from deep_speech.inference.timed import Segment, cuts_to_fit, text_of
from deep_speech.text.words import ends_sentence, letters

DEFAULT_MAX_SECONDS = 15.0
DEFAULT_MAX_CER = 0.15
LEAST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 1.0  # a longer one may hide speech that neither the model nor the text has
MARGIN_SECONDS = 0.25
ENOUGH_SECONDS = 3.0  # a shorter sentence is joined to the next


def utterances(
    alignment: Alignment, max_seconds: float = DEFAULT_MAX_SECONDS, max_cer: float = DEFAULT_MAX_CER
) -> list[Segment]:
    """Whole phrases, from pause to pause.

    A phrase is left out if it touches a mismatch, or if the model heard more than `max_cer` of its
    letters otherwise.
    """
    stretches, longest = alignment.stretches, max(max_seconds - 2 * MARGIN_SECONDS, max_seconds / 2)
    runs: list[range] = []
    for phrase in _phrases(stretches, longest):
        own = stretches[phrase.start : phrase.stop]
        if own[-1].end - own[0].start > longest or not _is_sound(own, max_cer):
            continue
        if runs and runs[-1].stop == phrase.start:
            opening, before = stretches[runs[-1].start], stretches[phrase.start - 1]
            is_whole = ends_sentence(before.words[-1].word) and before.end - opening.start >= ENOUGH_SECONDS
            is_near = own[0].start - before.end < LONGEST_PAUSE_SECONDS
            if is_near and not is_whole and own[-1].end - opening.start <= longest:
                runs[-1] = range(runs[-1].start, phrase.stop)
                continue
        runs.append(phrase)
    return [_with_margins(alignment, run, (max_seconds - longest) / 2) for run in runs]


def _phrases(stretches: Sequence[Stretch], longest: float) -> Iterator[range]:
    gaps = (after.start - before.end for before, after in pairwise(stretches))
    pauses = [place for place, gap in enumerate(gaps, start=1) if gap >= LEAST_PAUSE_SECONDS]
    for first, last in pairwise([0, *pauses, len(stretches)] if stretches else []):
        own = stretches[first:last]
        cuts = cuts_to_fit([(stretch.start, stretch.end) for stretch in own], longest)
        for begin, end in pairwise(cuts):
            # Without a pause between them, the edge of a mismatch is too uncertain to cut at.
            beside = own[max(begin - 1, 0) : end + 1]
            if all(stretch.errors is not None for stretch in beside):
                yield range(first + begin, first + end)


def _is_sound(phrase: Sequence[Stretch], max_cer: float) -> bool:
    size = sum(len(letters(word.word)) for stretch in phrase for word in stretch.words)
    return size > 0 and sum(stretch.errors or 0 for stretch in phrase) <= max_cer * size


def _with_margins(alignment: Alignment, run: range, margin: float) -> Segment:
    stretches = alignment.stretches
    start, end = stretches[run.start].start, stretches[run.stop - 1].end
    earliest = (stretches[run.start - 1].end + start) / 2 if run.start else 0
    latest = (end + stretches[run.stop].start) / 2 if run.stop < len(stretches) else alignment.seconds
    text = text_of(word for index in run for word in stretches[index].words)
    return Segment(text, round(max(start - margin, earliest), 3), round(min(end + margin, latest), 3))
