"""What an n-gram model, the word bonus and hotwords add to a hypothesis, for both searches.

It reads the spelt text, so it serves any tokens. A word is scored when a space or the end closes it.
Until then it has an advance on that score, so that half a word competes fairly with a whole one.
In a script without spaces each character is a word, unless the LM has longer ones.
"""

from collections.abc import Sequence, Set
from functools import lru_cache
from typing import cast

from deep_speech.core.recipe import Search
from deep_speech.core.tokenizer import Classes, Tokenizer
from deep_speech.text.tokenizers import spellings
from deep_speech.text.words import has_unspaced, spaced_out
from deep_speech.words.folding import fold
from deep_speech.words.hotwords import Hotwords, Phrase
from deep_speech.words.ngram import CACHE_SIZE, Context, NgramModel

# All that matters of a text so far: the LM's context, the open phrase, the unfinished word (whose last
# character may be unfinished too) and its advance. A plain tuple is quickest to make.
Spelt = tuple[Context, Phrase, bytes, float]
NOTHING_SPELT: Spelt = (NgramModel.start, Phrase(), b"", 0.0)
_SPACE = ord(" ")


class WordScorer:
    def __init__(
        self, search: Search, spelt: Sequence[bytes], lm: NgramModel | None, hotwords_once: bool
    ) -> None:
        self.spellings, self._search, self._lm = spelt, search, lm
        longest = lm.longest_unspaced_word if lm else 0
        self._by_character = longest == 1 or (not longest and any(map(has_unspaced, search.hotwords)))
        hotwords = map(spaced_out, search.hotwords) if self._by_character else search.hotwords
        self._hotwords = Hotwords(hotwords, hotwords_once) if search.hotwords else None
        # Letters leave a word fewer completions, so its advance can only fall. Folding may join other text.
        is_plain = not (self._hotwords or self._by_character)
        self._letters = frozenset(label for label, text in enumerate(spelt) if is_plain and text.isalpha())
        self._close = lru_cache(CACHE_SIZE)(self._closed)
        self._advance = lru_cache(CACHE_SIZE)(self._advance_on)
        if lm:
            lm.load()

    def spell(self, before: Spelt, text: bytes) -> tuple[Spelt, float]:
        """The state after more text, and what it adds to the score."""
        context, phrase, word, advance = before
        word, gain = word + text, -advance
        if self._by_character:
            text = word = _spaced_out(word)
        if _SPACE in text:
            *closed, word = word.split(b" ")
            for spelt in closed:
                context, phrase, score = self._close(context, phrase, spelt)
                gain += score
        advance = self._advance(phrase, word)
        return (context, phrase, word, advance), gain + advance

    def never_rewarded(self, before: Spelt) -> Set[int]:
        """Labels to which `spell` is sure to add nothing above 0."""
        return self._letters if before[2].isalpha() else frozenset()

    def finish(self, before: Spelt) -> float:
        """What the end adds to the score."""
        context, phrase, word, advance = before
        context, _, score = self._close(context, phrase, word)
        end = self._search.lm_weight * self._lm.end_score(context) if self._lm else 0
        return score + end - advance

    def _closed(self, context: Context, phrase: Phrase, spelt: bytes) -> tuple[Context, Phrase, float]:
        search, lm, total = self._search, self._lm, 0.0
        folded = _folded(spelt)
        # "well-known" folds to two words, which the LM may know as one.
        for word in [folded] if lm and folded in lm else folded.split():
            letters, phrase = self._hotwords.close(phrase, word) if self._hotwords else (0, phrase)
            total += search.word_bonus + search.hotword_weight * letters
            if lm:
                score, context = lm.score(context, word)
                if not (word in lm or letters or phrase.words):
                    score -= search.unknown_penalty * len(word)
                total += search.lm_weight * score
        return context, phrase, total

    def _advance_on(self, phrase: Phrase, spelt: bytes) -> float:
        search, word = self._search, _folded(spelt)
        letters = self._hotwords.pending(phrase, word) if self._hotwords else 0
        advance = search.hotword_weight * letters + search.word_bonus * bool(word)
        if self._lm and word:
            if (score := self._lm.best_completion(word)) is None:
                score = self._lm.rarest - (0 if letters else search.unknown_penalty * len(word))
            advance += search.lm_weight * score
        return advance


def word_scorer(search: Search, classes: Classes, lm: object, has_decoder: bool = False) -> WordScorer | None:
    """None where the search has nothing to say about words. A neural `lm` is not its business."""
    ngram = lm if isinstance(lm, NgramModel) and search.lm_weight else None
    if not (ngram or search.hotwords or search.word_bonus):
        return None
    # The audio does not hold a decoder's length in check, so it would repeat a hotword for the reward.
    return WordScorer(search, spellings(cast(Tokenizer, classes)), ngram, hotwords_once=has_decoder)


@lru_cache(CACHE_SIZE)
def _spaced_out(spelt: bytes) -> bytes:
    return spaced_out(spelt.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _folded(spelt: bytes) -> str:
    """Most words are ASCII letters, which need no normaliser."""
    return spelt.lower().decode() if spelt.isalpha() else fold(spelt.decode(errors="ignore"))
