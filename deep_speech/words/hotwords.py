"""Words and phrases that the user expects to hear."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.text.files import read_text
from deep_speech.words.folding import fold, speller

logger = logging.getLogger(__name__)

MAX_HOTWORDS, MAX_LETTERS = 10_000, 100
_SEPARATORS = re.compile(r"[,;\t\n，、]")
_FILE_NAME = re.compile(r"[~.]*/.*|[^,]*\.(txt|csv|tsv|lst|list)", re.IGNORECASE)

Phrase = tuple[str, ...]  # the latest words, as far as they may yet grow into a hotword


class Hotwords:
    """Counts the letters of a folded text that lie in hotwords."""

    def __init__(self, hotwords: Iterable[str]) -> None:
        self._whole = set(filter(None, map(fold, hotwords)))
        self._letters: dict[str, int] = {}  # by each beginning of a hotword
        for hotword in self._whole:
            counted = 0  # a hotword that this one begins with has had its due
            for length, letter in enumerate(hotword, start=1):
                if letter == " " and hotword[: length - 1] in self._whole:
                    counted = length - 1
                self._letters[hotword[:length]] = length - counted

    def pending(self, phrase: Phrase, word: str) -> int:
        """The letters that will count if an unfinished `word` goes on as a hotword does."""
        return max((self._letters.get(text, 0) for text in self._endings(phrase, word)), default=0)

    def close(self, phrase: Phrase, word: str) -> tuple[int, Phrase]:
        """The letters of the hotword that a finished `word` completes, and the phrase that stays open."""
        endings = self._endings(phrase, word)
        letters = next((self._letters[text] for text in endings if text in self._whole), 0)
        return letters, next((tuple(text.split()) for text in endings if f"{text} " in self._letters), ())

    def _endings(self, phrase: Phrase, word: str) -> list[str]:
        """From each word on, the longest first. A name counts before an apostrophe too: "Zora's"."""
        endings = [" ".join([*phrase[first:], word]) for first in range(len(phrase) + 1)]
        return endings + [stem for text in endings if (stem := text.rpartition("'")[0]) in self._whole]


def read_hotwords(given: str | os.PathLike | Iterable[str]) -> tuple[str, ...]:
    """From a list, from a text that joins them with commas, or from a file with one on each line."""
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given)
        # A mistyped file name must not pass for a word.
        if isinstance(given, os.PathLike) or os.path.isfile(text) or _FILE_NAME.fullmatch(text):
            text = read_text(Path(text).expanduser())
        given = _SEPARATORS.split(text)
    hotwords = tuple(dict.fromkeys(filter(None, map(fold, given))))
    if not hotwords:
        raise InputError("--hotwords holds no words. Join some with commas, or name a file with one a line.")
    return hotwords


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
