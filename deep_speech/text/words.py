"""The words of a text. Where a script has no spaces, each character stands for a word."""

import unicodedata
from typing import NamedTuple

import regex

_HAN = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED = rf"[{_HAN}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}]"
_OPENING = r"[\p{Ps}\p{Pi}]"
_WORD = regex.compile(
    rf"{_OPENING}*+(?={_UNSPACED})\X(?:(?!{_OPENING})\p{{P}})*|(?:(?!{_OPENING}{{0,9}}{_UNSPACED})\S)+"
)
_JOINS_WITHOUT_SPACE = regex.compile(rf"[{_HAN}、。！，？「」]{{2}}")
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*$")
_ABBREVIATION = regex.compile(r"\W*(?:Mrs?|Ms|Dr|St|Prof|[A-HJ-Z]|(?:\p{L}\.)+\p{L})\.")
_CLAUSE_END = regex.compile(r"[\p{Terminal_Punctuation}\p{Pd}][\p{Pe}\p{Pf}\"']*$")


class Written(NamedTuple):
    text: str  # with its punctuation
    start: int  # in the text
    spaced: bool  # white space, or nothing at all, comes before it


def split_words(text: str) -> list[Written]:
    return [
        Written(found[0], found.start(), not found.start() or text[found.start() - 1].isspace())
        for found in _WORD.finditer(text)
    ]


def needs_space(before: str, after: str) -> bool:
    """Whether two texts that were spoken apart are written with a space between them."""
    return bool(before and after) and not _JOINS_WITHOUT_SPACE.fullmatch(before[-1] + after[0])


def letters(word: str) -> str:
    """What is left to compare once case, accents and punctuation are gone."""
    plain = unicodedata.normalize("NFKD", word).casefold()
    return "".join(
        character
        for character in plain
        if unicodedata.category(character)[0] in "LNM" and not "\u0300" <= character <= "\u036f"
    )


def ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word)) and not _ABBREVIATION.fullmatch(word)


def ends_clause(word: str) -> bool:
    return bool(_CLAUSE_END.search(word)) and not _ABBREVIATION.fullmatch(word)


def columns(text: str) -> int:
    """The width on a screen, where an ideograph takes two and a combining mark none."""
    return sum(
        (unicodedata.category(character) != "Mn") + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )
