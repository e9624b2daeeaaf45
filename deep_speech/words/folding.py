"""The form in which words are matched, whatever their case and punctuation."""

from collections.abc import Callable, Iterable

from deep_speech.text.normalizers import get_normalizer

fold = get_normalizer("basic")


def speller(spellings: Iterable[bytes]) -> Callable[[str], bool]:
    """Whether classes with these spellings hold all the letters of a folded text, in either case."""
    joined = b" ".join(spellings)
    try:
        characters = set(joined.decode())
    except UnicodeDecodeError:  # some classes are parts of characters
        alphabet = set(joined)
        return lambda text: any(alphabet.issuperset(cased.encode()) for cased in (text, text.upper()))
    return lambda text: characters.issuperset(text) or characters.issuperset(text.upper())
