"""The form in which words are matched, whatever their case and punctuation."""

from collections.abc import Callable, Iterable

from deep_speech.text.normalizers import get_normalizer

fold = get_normalizer("basic")


def speller(spellings: Iterable[bytes]) -> Callable[[str], bool]:
    """Whether classes with these spellings hold all the letters of a folded text, in either case."""
    alphabet = set(b" ".join(spellings))
    return lambda text: any(alphabet.issuperset(cased.encode()) for cased in (text, text.upper()))
