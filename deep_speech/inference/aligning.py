"""Timing a known text.

The model first transcribes the recording freely. Its words show where each stretch of the text lies, and
where text and audio part ways. Short pieces in which it misheard something are then forced to the text.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.matching import Block, match, one_block
from deep_speech.inference.timed import Word, cuts_to_fit, spread, text_of
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.words import Written, ends_clause, letters, split_words

MAX_CHARACTERS = 5_000_000  # about a hundred hours of speech
MARGIN_SECONDS = 0.5
# A mismatch as small as "1984" against "nineteen eighty four" still gets the time of what was heard there.
LONGEST_BRIDGE_SECONDS = 6
FASTEST_LETTERS_PER_SECOND = 30


class Mismatch(NamedTuple):
    """Text that was not heard, speech that is not in the text, or both."""

    start: float
    end: float
    line: int  # of the text, from 1
    text: str
    heard: str
    timed: bool  # its words are among the alignment's, with a confidence of 0


class Stretch(NamedTuple):
    """A few words of the text, or a mismatch."""

    start: float
    end: float
    words: list[Word]
    errors: int | None  # letters that the model heard otherwise; None in a mismatch


class Request(NamedTuple):
    """To time these tokens within this span."""

    start: float
    end: float
    tokens: list[int]


@dataclass(frozen=True)
class Alignment:
    stretches: list[Stretch]
    mismatches: list[Mismatch]
    seconds: float  # of the recording

    @property
    def words(self) -> list[Word]:
        """As the text spells them. Those of a mismatch are missing unless it is `timed`."""
        return [word for stretch in self.stretches for word in stretch.words]

    @property
    def text(self) -> str:
        return text_of(self.words)

    @property
    def agrees_anywhere(self) -> bool:
        return any(stretch.errors is not None for stretch in self.stretches)


def check_text(text: str, source: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{source} is over the limit of {MAX_CHARACTERS:,} characters. Align it chapter by chapter."
        )
    if not any(map(letters, text)):
        raise InputError(f"{source} holds no words. Give the text that is spoken in the recording.")


class Aligner:
    """`requests` says what the model should be forced to; `finish` takes its answers."""

    def __init__(
        self, text: str, heard: list[Word], seconds: float, tokenizer: Tokenizer, longest_seconds: float
    ) -> None:
        self._written, self._heard, self._seconds = split_words(text), heard, seconds
        self._tokenizer, self._longest = tokenizer, longest_seconds
        self._newlines = [found.start() for found in re.finditer("\n", text)]
        self._blocks = _each_with_sound(_match(self._written, heard), self._written)
        self._pieces = list(self._cut())
        self.requests = {
            index: request for index, piece in enumerate(self._pieces) if (request := self._request(piece))
        }

    def finish(self, forced: dict[int, list[Word] | None]) -> Alignment:
        stretches, mismatches = [], []
        for index, piece in enumerate(self._pieces):
            written = self._written[piece[0].written.start : piece[-1].written.stop]
            words: list[Word] = []
            if self._is_timed(piece[0]):
                heard = forced.get(index) or self._heard[piece[0].heard.start : piece[-1].heard.stop]
                words = _transferred(written, heard)
            for block in piece:
                first = block.written.start - piece[0].written.start
                own = words[first : first + len(block.written)]
                start, end = (own[0].start, own[-1].end) if own else self._span(block)
                if not block.agrees:
                    own = [word._replace(confidence=0.0) for word in own]
                    mismatches.append(self._mismatch(block, start, end, timed=bool(own)))
                stretches.append(Stretch(start, end, own, block.errors if block.agrees else None))
        return Alignment(stretches, mismatches, self._seconds)

    def _cut(self) -> Iterator[list[Block]]:
        """Pieces that the model can take whole. A mismatch without times is a piece of its own."""
        for is_timed, group in groupby(self._blocks, self._is_timed):
            run = list(group)
            cuts = cuts_to_fit(list(map(self._span, run)), self._longest - 2 * MARGIN_SECONDS)
            yield from (run[a:b] for a, b in pairwise(cuts if is_timed else range(len(run) + 1)))

    def _is_timed(self, block: Block) -> bool:
        if not (block.written and block.heard):
            return False
        start, end = self._span(block)
        size = sum(len(self._written[index].text) for index in block.written)
        fits = size <= FASTEST_LETTERS_PER_SECOND * (end - start + MARGIN_SECONDS)
        return block.agrees or (fits and end - start <= LONGEST_BRIDGE_SECONDS)

    def _span(self, block: Block) -> tuple[float, float]:
        if block.heard:
            return self._heard[block.heard[0]].start, self._heard[block.heard[-1]].end
        return (self._middle_of_gap(block.heard.start),) * 2

    def _middle_of_gap(self, index: int) -> float:
        """Before that heard word. The gaps at the ends belong whole to their only neighbour."""
        if 0 < index < len(self._heard):
            return round((self._heard[index - 1].end + self._heard[index].start) / 2, 3)
        return self._seconds if index else 0.0

    def _request(self, piece: list[Block]) -> Request | None:
        if not any(block.agrees and block.errors for block in piece) or not self._is_timed(piece[0]):
            return None
        start = max(self._middle_of_gap(piece[0].heard.start), self._span(piece[0])[0] - MARGIN_SECONDS)
        end = min(self._middle_of_gap(piece[-1].heard.stop), self._span(piece[-1])[1] + MARGIN_SECONDS)
        text = text_of(word for block in piece for word in self._spoken(block))
        if end - start > self._longest or self._tokenizer.unknown(text):
            return None
        return Request(start, end, self._tokenizer.encode(text))

    def _spoken(self, block: Block) -> list[Word]:
        """The text's words as the model would spell them, where it erred and can; else its own."""
        heard = self._heard[block.heard.start : block.heard.stop]
        if not (block.agrees and block.errors):
            return heard
        written = [word for index in block.written if letters((word := self._written[index]).text)]
        spellings = [_spelling(word.text, self._tokenizer.unknown) for word in written]
        if not all(spellings):
            return heard
        return [Word(text, 0, 0, 0, word.spaced) for text, word in zip(spellings, written, strict=True)]

    def _mismatch(self, block: Block, start: float, end: float, timed: bool) -> Mismatch:
        place = self._written[min(block.written.start, len(self._written) - 1)].start
        text = text_of(spread(self._written[block.written.start : block.written.stop], start, end))
        heard = text_of(self._heard[block.heard.start : block.heard.stop])
        return Mismatch(start, end, bisect_left(self._newlines, place) + 1, text, heard, timed)


def _match(written: Sequence[Written], heard: Sequence[Word]) -> list[Block]:
    return match([letters(word.text) for word in written], [letters(word.word) for word in heard])


def _each_with_sound(blocks: list[Block], written: Sequence[Written]) -> list[Block]:
    """Joins a small word that only one side has to a neighbour. After a full stop, that is the next."""
    joined: list[Block] = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=True):
        opens = block.written.start > 0 and ends_clause(written[block.written.start - 1].text)
        leans_back = _is_one_sided(block) and not (opens and after and after.agrees)
        if joined and joined[-1].agrees and block.agrees and (leans_back or _is_one_sided(joined[-1])):
            joined[-1] = one_block([joined[-1], block])
        else:
            joined.append(block)
    return [block._replace(agrees=False) if _is_one_sided(block) else block for block in joined]


def _is_one_sided(block: Block) -> bool:
    return not (block.written and block.heard)


def _transferred(written: Sequence[Written], heard: Sequence[Word]) -> list[Word]:
    """Every written word, with the time of what was heard in its place."""
    blocks = [block._replace(agrees=True) for block in _match(written, heard)]
    words = []
    for block in _each_with_sound(blocks, written):
        own = heard[block.heard.start : block.heard.stop]
        confidence = min(word.confidence for word in own) * max(1 - block.errors / len(text_of(own)), 0)
        words += spread(
            written[block.written.start : block.written.stop], own[0].start, own[-1].end, round(confidence, 6)
        )
    return words


def _spelling(word: str, unknown: Callable[[str], list[str]]) -> str:
    """The nearest form of a word that a tokenizer can encode, or nothing."""
    plain = get_normalizer("basic")(word)
    forms = [plain if word.isupper() else word, plain, plain.upper(), letters(word), letters(word).upper()]
    return next((form for form in forms if not unknown(form)), "")
