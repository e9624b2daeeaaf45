"""Transcribing and aligning recordings of any length. Each is a stream of blocks at the model's rate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deep_speech.audio.activity import LEVEL_SECONDS, audible, sounding, speech_spans
from deep_speech.audio.pauses import Part, filled, halves
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Search
from deep_speech.inference.aligning import Aligner, Alignment, Request
from deep_speech.inference.batches import (
    batching_for,
    checked,
    longest_part_seconds,
    parts_for,
    run_in_batches,
)
from deep_speech.inference.hearing import CANNOT_TIME_WORDS, Heard
from deep_speech.inference.timed import Segment, Transcription, Word, sentences, spread
from deep_speech.inference.transcripts import Transcript, joined
from deep_speech.text.words import needs_space, split_words

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

SHORTEST_RETRIED_SECONDS = 10
LEAST_BYTES_PER_SECOND = 10  # of UTF-8, in a second of sound; English that is read aloud has 15 to 23
LEAST_GAIN = 1.2  # with less, the speaker was slow, and the whole part gave the model more context

Progress = Callable[[float], None]  # is told the seconds of audio that were just dealt with


class _Excerpt(NamedTuple):
    samples: np.ndarray
    first: int
    tokens: list[int]


def transcribe_streams(
    recognizer: Recognizer,
    recordings: Iterable[Iterable[np.ndarray]],
    search: Search,
    *,
    timed: bool,
    skip_silence: bool = True,
    retry: bool = True,
    batch_size: int | None = None,
    nbest: int = 1,
    on_progress: Progress = lambda seconds: None,
) -> Iterator[Transcription | InputError]:
    """A result for each recording, in order, or the error that reading it ended with.

    `retry` decodes a part again, in halves, where a pretrained decoder stopped early or never did.
    """
    rate, timed = recognizer.sample_rate, timed and recognizer.times_words
    search = replace(search, recombine=False) if nbest > 1 else search  # or only the last words would vary
    config = recognizer.recipe.model
    retry = retry and bool(config.bases) and not config.ctc_only

    def parts(blocks: Iterable[np.ndarray]) -> Iterator[Part]:
        for first, samples in parts_for(config, blocks, rate):
            if not skip_silence:
                yield Part(first, samples)
                continue
            spans = speech_spans(samples, rate)
            on_progress((len(samples) - sum(end - start for start, end in spans)) / rate)
            yield from (Part(first + start, audible(samples[start:end])) for start, end in spans)

    def run(batch: list[Part]) -> list[list[Heard]]:
        return list(map(reviewed, batch, recognizer.hear(batch, search, nbest, timed), strict=True))

    def reviewed(part: Part, heard: Heard) -> list[Heard]:
        if skip_silence and heard.no_speech:
            return [heard.silenced()]
        if retry and _has_derailed(part, heard, rate):
            again = list(chain.from_iterable(run(halves(part, rate))))
            if heard.transcripts[0].truncated or _size(again) > LEAST_GAIN * _size([heard]):
                return again
        return [heard]

    batching = batching_for(recognizer.recipe.model, search.beam_size, batch_size)
    for outcome in run_in_batches(map(parts, recordings), run, batching, rate, on_progress):
        yield (
            outcome
            if isinstance(outcome, InputError)
            else _assembled(list(chain.from_iterable(outcome)), nbest, timed)
        )


def align_stream(
    recognizer: Recognizer,
    read: Callable[[], Iterable[np.ndarray]],
    text: str,
    batch_size: int | None = None,
    on_progress: Progress = lambda seconds: None,
) -> Alignment:
    """`read` is called twice. Progress adds up to twice the recording's length."""
    if not recognizer.times_words:
        raise InputError(f"{CANNOT_TIME_WORDS}. Align with another.")
    rate, search, sizes = recognizer.sample_rate, recognizer.recipe.search, [0]

    def measured() -> Iterator[np.ndarray]:
        for block in read():
            sizes[0] += len(block)
            yield block

    (outcome,) = transcribe_streams(
        recognizer, [measured()], search, timed=True, batch_size=batch_size, on_progress=on_progress
    )
    heard, seconds = checked(outcome).words or [], sizes[0] / rate
    longest = longest_part_seconds(recognizer.recipe.model)
    aligner = Aligner(text, heard, seconds, recognizer.tokenizer, longest)
    requests = list(aligner.requests.values())
    on_progress(seconds - sum(request.end - request.start for request in requests))

    def run(batch: list[_Excerpt]) -> list[list[Word] | None]:
        parts = [Part(excerpt.first, excerpt.samples) for excerpt in batch]
        return recognizer.force(parts, [excerpt.tokens for excerpt in batch])

    excerpts = _excerpts(iter(read()), requests, rate)
    (forced,) = run_in_batches(
        [excerpts], run, batching_for(recognizer.recipe.model, 1, batch_size), rate, on_progress
    )
    return aligner.finish(dict(zip(aligner.requests, checked(forced), strict=True)))


def _excerpts(blocks: Iterator[np.ndarray], requests: Sequence[Request], rate: int) -> Iterator[_Excerpt]:
    """The requests are in order. Reading on, rather than seeking, keeps the first pass's clock."""
    position, held = 0, np.zeros(0, np.float32)
    for start, end, tokens in requests:
        first, last = round(start * rate), round(end * rate)
        while position + len(held) < first and (block := next(blocks, None)) is not None:
            position, held = position + len(held), block
        position, held = first, filled(held[first - position :], blocks, last - first)
        yield _Excerpt(held[: last - first].copy(), first, tokens)


def _has_derailed(part: Part, heard: Heard, rate: int) -> bool:
    if len(part.samples) <= SHORTEST_RETRIED_SECONDS * rate:
        return False
    spoken = LEVEL_SECONDS * sounding(part.samples, rate).sum()
    return heard.transcripts[0].truncated or _size([heard]) < LEAST_BYTES_PER_SECOND * spoken


def _size(parts: list[Heard]) -> int:
    return sum(len(part.transcripts[0].text.encode()) for part in parts)


def _assembled(parts: list[Heard], nbest: int, timed: bool) -> Transcription:
    texts = joined([part.transcripts for part in parts] or [[Transcript("")]], nbest)
    segments = [Segment(text, *part.span) for part in parts if (text := part.transcripts[0].text)]
    if not timed:
        return Transcription(texts, segments, None)
    words: list[Word] = []
    for part in parts:
        # A joint search may give more tokens than its CTC head has frames for.
        own = part.words or spread(split_words(part.transcripts[0].text), *part.span)
        if words and own:
            own[0] = own[0]._replace(spaced=needs_space(words[-1].word, own[0].word))
        words += own
    return Transcription(texts, sentences(words), words)
