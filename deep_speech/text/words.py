"""The words of a text. Where a script has no spaces, each character stands for a word."""

import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import regex

_HAN = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED = rf"[{_HAN}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}]"
_OPENING = r"[\p{Ps}\p{Pi}]"
_WORD = regex.compile(
    rf"{_OPENING}*+(?={_UNSPACED})\X(?:(?!{_OPENING})\p{{P}})*|(?:(?!{_OPENING}{{0,9}}{_UNSPACED})\S)+"
)
_UNSPACED_CHARACTER = regex.compile(_UNSPACED)
_OPTIONAL_SPACE = regex.compile(rf"(?<={_UNSPACED}) | (?={_UNSPACED})")
_JOINS_WITHOUT_SPACE = regex.compile(rf"[{_HAN}、。！，？「」]{{2}}")
_MARKED_SENTENCE = regex.compile(r"\s*+<s>(.*)</s>\s*+", regex.IGNORECASE)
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


def has_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED_CHARACTER.search(text))


def spaced_out(text: str) -> str:
    """With a space on either side of each character of a script that has none."""
    return text if text.isascii() else _UNSPACED_CHARACTER.sub(r" \g<0> ", text)


def without_optional_spaces(text: str) -> str:
    """In a script that has none, a space is a matter of style, or all that is left of a comma."""
    return text if text.isascii() else _OPTIONAL_SPACE.sub("", text)


def judging_rate(references: Collection[str]) -> str:
    """`cer` where most words are in a script without spaces, since the WER then counts wrong sentences."""
    if all(map(str.isascii, references)):
        return "wer"
    unspaced = spaced = 0
    for text in references:
        others, count = (text, 0) if text.isascii() else _UNSPACED_CHARACTER.subn(" ", text)
        unspaced, spaced = unspaced + count, spaced + len(others.split())
    return "cer" if unspaced > spaced else "wer"


def without_sentence_marks(line: str) -> str:
    """Sphinx and SRILM write `<s> words </s>`."""
    marked = _MARKED_SENTENCE.fullmatch(line) if "<" in line else None
    return marked[1].strip() if marked else line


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
