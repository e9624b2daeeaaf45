"""Words and phrases that the user expects to hear."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.text.files import read_text
from deep_speech.words.folding import fold, speller

logger = logging.getLogger(__name__)

MAX_HOTWORDS, MAX_LETTERS = 10_000, 100
_SEPARATORS = re.compile(r"[,;\t\n،؛，；、]")
_COMMENT = re.compile(r" *#+(?: .*)?")
_WEIGHT = re.compile(r"[:\t,;] *-?\d+(?:[.,]\d+)? *$")
_FILE_NAME = re.compile(r"[~.]*/.*|[^,]*\.(txt|csv|tsv|lst|list)", re.IGNORECASE)


class Phrase(NamedTuple):
    """What matters of a text's finished words."""

    words: tuple[str, ...] = ()  # the latest, as far as they may yet grow into a hotword
    spent: frozenset[str] = frozenset()  # the hotwords that count no more


class Hotwords:
    """Counts the letters of a folded text that lie in hotwords: in every mention, or `once` for each."""

    def __init__(self, hotwords: Iterable[str], once: bool) -> None:
        self._whole, self._once = set(filter(None, map(fold, hotwords))), once
        self._letters: dict[str, int] = {}  # by each beginning of a hotword
        self._sharing: Counter[str] = Counter()  # how many hotwords begin so
        for hotword in self._whole:
            counted = 0  # a hotword that this one begins with has had its due
            for length, letter in enumerate(hotword, start=1):
                if letter == " " and hotword[: length - 1] in self._whole:
                    counted = length - 1
                self._letters[hotword[:length]] = length - counted
                self._sharing[hotword[:length]] += 1

    def pending(self, phrase: Phrase, word: str) -> int:
        """The letters that will count if an unfinished `word` goes on as a hotword does."""
        promising = (
            text
            for text in self._endings(phrase, word)
            if self._sharing[text] > sum(hotword.startswith(text) for hotword in phrase.spent)
        )
        return max(map(self._letters.__getitem__, promising), default=0)

    def close(self, phrase: Phrase, word: str) -> tuple[int, Phrase]:
        """The letters of the hotword that a finished `word` completes, and the phrase after it."""
        endings, spent = self._endings(phrase, word), phrase.spent
        words = next((tuple(text.split()) for text in endings if f"{text} " in self._letters), ())
        for text in endings:
            if text in self._whole and text not in spent:
                return self._letters[text], Phrase(words, spent | {text} if self._once else spent)
        return 0, Phrase(words, spent)

    def _endings(self, phrase: Phrase, word: str) -> list[str]:
        """From each word on, the longest first. A name counts before an apostrophe too: "Zora's"."""
        endings = [" ".join([*phrase.words[first:], word]) for first in range(len(phrase.words) + 1)]
        return endings + [stem for text in endings if (stem := text.rpartition("'")[0]) in self._whole]


def read_hotwords(given: str | os.PathLike | Iterable[str]) -> tuple[str, ...]:
    """From a list, from a text that joins them with commas, or from a file with one on each line."""
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        # A mistyped file name must not pass for a word.
        if isinstance(given, os.PathLike) or os.path.isfile(text) or _FILE_NAME.fullmatch(text):
            text = _read_list(user_path(text))
        given = _SEPARATORS.split(text)
    hotwords = tuple(dict.fromkeys(filter(None, map(fold, given))))
    if not hotwords:
        raise InputError("--hotwords holds no words. Join some with commas, or name a file with one a line.")
    return hotwords


def _read_list(path: Path) -> str:
    lines = [line for line in read_text(path).split("\n") if line.strip() and not _COMMENT.fullmatch(line)]
    if lines and all(map(_WEIGHT.search, lines)):
        raise InputError(
            f"{path} gives each hotword a number, as in {lines[0][:40]!r}. Remove the numbers, and set one "
            "weight for all with --set=search.hotword_weight=NUMBER."
        )
    return "\n".join(lines)


def check_hotwords(hotwords: tuple[str, ...], spellings: Iterable[bytes]) -> None:
    if len(hotwords) > MAX_HOTWORDS:
        raise InputError(f"There are {len(hotwords):,} hotwords. Keep to {MAX_HOTWORDS:,}, or use an LM.")
    for hotword in hotwords:
        if len(hotword) > MAX_LETTERS:
            raise InputError(
                f"The hotword {hotword[:40]!r}... has over {MAX_LETTERS} characters. "
                "Put commas between hotwords, or one on each line of a file."
            )
    can_spell = speller(spellings)
    if foreign := [hotword for hotword in hotwords if not can_spell(fold(hotword))]:
        problem = (
            f"The model lacks the letters for {len(foreign)} of {len(hotwords)} hotwords, such as "
            f"{foreign[0]!r}. Write them as it would: numbers in words, say, or without accents."
        )
        if len(foreign) == len(hotwords):
            raise InputError(problem)
        logger.warning(problem)
