"""An n-gram language model over words."""

import logging
import math
import shutil
import sys
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.files import file_sha256, replacing, user_path
from deep_speech.text.words import has_unspaced
from deep_speech.words import arpa
from deep_speech.words.arpa import END, MARKS, START, UNKNOWN
from deep_speech.words.arpa_sections import read_sections
from deep_speech.words.folding import fold, speller
from deep_speech.words.tables import BackoffTables

logger = logging.getLogger(__name__)

Context = tuple[int, ...]  # the numbers of the latest words

STORED_NAME = "ngram.arpa"  # in a model folder
CACHE_SIZE = 1 << 17
MANY_NGRAMS = 2_000_000
_NATS = math.log(10)


class NgramModel:
    """Its words are folded, and its scores are natural logarithms.

    The words are read at once, and the longer n-grams by `load`.
    """

    start: Context = (START,)

    def __init__(self, path: Path) -> None:
        self.path, self._head = path, arpa.read_head(path)
        unigrams = self._head.unigrams
        usable = (
            word for word, value in unigrams.items() if value > arpa.NEVER and word.lower() not in MARKS
        )
        # Of the words that fold alike, the commonest stands for all.
        written = {
            folded: word
            for word in sorted(usable, key=unigrams.__getitem__)
            if (folded := fold(_as_text(word)))
        }
        if not written:
            raise InputError(f"{path} has no words. Make it again from some text.")
        self._words = sorted(written)
        self._written = [written[word] for word in self._words]
        self._numbers = {word: number for number, word in enumerate(self._words, start=len(MARKS))}
        self._unigrams = _NATS * np.array([unigrams[word] for word in self._written])
        self.rarest = float(self._unigrams.min())
        self._tables: BackoffTables | None = None
        self._score = lru_cache(CACHE_SIZE)(self._look_up)
        self.best_completion = lru_cache(CACHE_SIZE)(self._best_completion)

    def __contains__(self, word: str) -> bool:
        return word in self._numbers

    @cached_property
    def longest_unspaced_word(self) -> int:
        """In characters: 1 in a model of Chinese characters, more in one of Chinese words, 0 in English."""
        return max(map(len, filter(has_unspaced, self._words)), default=0)

    def check_spelling(self, spellings: Iterable[bytes]) -> None:
        """Refuses a model of another script than the recogniser whose classes have these spellings."""
        commonest, can_spell = np.argsort(-self._unigrams, kind="stable")[:100], speller(spellings)
        foreign = [self._written[place] for place in commonest if not can_spell(self._words[place])]
        if len(foreign) > len(commonest) / 2:
            raise InputError(
                f"The recogniser cannot spell most of the common words in {self.path}, such as "
                f"{foreign[0]!r}. Use a language model of whole words, in the recogniser's language."
            )

    def scorer(self) -> Self:
        """So that a recogniser hands it to the search as it would a neural LM."""
        return self

    def score(self, context: Context, word: str) -> tuple[float, Context]:
        """The word's score, and the context after it.

        An unknown word counts as the rarest known one, since many files give it no chance at all.
        """
        number = self._numbers.get(word, UNKNOWN)
        score = self._score(context, number)
        if number == UNKNOWN:
            score += self.rarest - self._score((), UNKNOWN)
        return score, (*context, number)[1 - len(self._head.counts) :]

    def end_score(self, context: Context) -> float:
        return self._score(context, END)

    def load(self) -> BackoffTables:
        if self._tables is None:
            counts, listed = self._head.counts, self._head.unigrams
            for mark in (MARKS[START], MARKS[END]):
                if mark not in listed:
                    raise InputError(
                        f"{self.path} lacks {mark} under {arpa.heading(1)}. "
                        "Make it again with the starts and ends of sentences."
                    )
            if sum(counts) > MANY_NGRAMS:
                logger.info(f"Loading the {sum(counts):,} n-grams of {self.path}")
            # The words that no search asks for come last.
            words = dict.fromkeys([*MARKS, *self._written, *listed])
            numbers = {word: number for number, word in enumerate(words)} | {"<UNK>": UNKNOWN}
            self._tables = BackoffTables(len(words), counts, read_sections(self.path, counts, numbers))
        return self._tables

    @cached_property
    def digest(self) -> str:
        return file_sha256(self.path)

    @property
    def stored_name(self) -> str:
        return STORED_NAME + ".gz" * arpa.is_compressed(self.path)

    def write(self, folder: Path) -> None:
        with replacing(folder / self.stored_name) as scratch:
            shutil.copyfile(self.path, scratch)

    def _look_up(self, context: Context, number: int) -> float:
        return _NATS * self.load().score(context, number)

    def _best_completion(self, prefix: str) -> float | None:
        """The score, without context, of the commonest word that begins so."""
        first = bisect_left(self._words, prefix)
        stop = bisect_left(self._words, prefix + chr(sys.maxunicode), first)
        return float(self._unigrams[first:stop].max()) if first < stop else None


def stored_ngram(folder: Path) -> Path | None:
    """The file that `NgramModel.write` put in this folder."""
    return next(folder.glob(f"{STORED_NAME}*"), None)


def named_ngram(location: Path | str) -> Path | None:
    """The file that --lm names, unless it names a neural LM, which is a folder or a hub name."""
    path = user_path(location)
    return path if path.is_file() or path.name.lower().endswith(arpa.SUFFIXES) else stored_ngram(path)


def _as_text(word: str) -> str:
    """Bytes that are not UTF-8 were read as surrogates. Older models of Western languages have them."""
    if word.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in word):
        return word
    return word.encode(errors="surrogateescape").decode("cp1252", errors="replace")
