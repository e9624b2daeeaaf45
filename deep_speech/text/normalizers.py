"""Normal forms of transcripts, applied alike to references and hypotheses."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping
from itertools import filterfalse, repeat
from typing import TYPE_CHECKING

from deep_speech.core.errors import InputError
from deep_speech.core.registry import suggestion

if TYPE_CHECKING:
    from deep_speech.core.recipe import Tokens

APOSTROPHES = "'’‘ʼ`´′＇"
SPOKEN_MARKS = "#%&@‰§"  # Unicode files these under punctuation, but they stand for words
ZERO_WIDTH_SPACE = "\u200b"
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts

GIGASPEECH_UNSCORED = frozenset(
    {"UH", "UHH", "UM", "EH", "MM", "HM", "AH", "HUH", "HA", "ER", "OOF", "HEE", "ACH", "EEE", "EW"}
    | {"<COMMA>", "<PERIOD>", "<QUESTIONMARK>", "<EXCLAMATIONPOINT>"}
    | {"<SIL>", "<MUSIC>", "<NOISE>", "<OTHER>", "<UNK>"}
)


class _BasicCharacters(dict[int, str]):
    """A `str.translate` table that classifies each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in APOSTROPHES:
            result = "'"
        elif character in SPOKEN_MARKS or character in JOINERS:
            result = character
        elif category[0] in "PZ" or category == "Cc" or character == ZERO_WIDTH_SPACE:
            result = " "
        else:
            result = "" if category == "Cf" else character
        self[code] = result
        return result


_BASIC_CHARACTERS = _BasicCharacters()
# The same for ASCII, as bytes are translated ten times sooner.
_BASIC_BYTES = bytes(range(128)).decode().lower().translate(_BASIC_CHARACTERS).encode().ljust(256)
_APOSTROPHE_RUN = re.compile("''+")
# Ligatures, Arabic's shaped letters, and full-width and half-width forms.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uffee]+")
_OPTIONAL_MARKS = re.compile(
    "[\u064b-\u0652\u0670\u0640]"  # Arabic vowel marks, and the tatweel
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"  # Hebrew points and accents
    '|(?<=[\u05d0-\u05ea])[\u05f4"](?=[\u05d0-\u05ea])'  # the mark inside a Hebrew acronym
    "|[\u055b\u055c\u055e]"  # Armenian punctuation, which stands inside a word
    "|(?<=[lL])·(?=[lL])"  # Catalan
)


def _none(text: str) -> str:
    return text


def _basic(text: str) -> str:
    if text.isascii():
        text = text.encode().translate(_BASIC_BYTES).decode()
        if "'" not in text:  # most texts, which need no more
            return " ".join(text.split()) if "  " in text else text.strip()
    else:  # lower(), unlike casefold(), keeps ß and the final ς. It would give İ a second, combining dot.
        text = unicodedata.normalize("NFC", text).replace("İ", "i").lower().translate(_BASIC_CHARACTERS)
    words = map(str.strip, _APOSTROPHE_RUN.sub(" ", text).split(), repeat("'" + JOINERS))
    return unicodedata.normalize("NFC", " ".join(filter(None, words)))


def _turkish(text: str) -> str:
    """Python's own lower() leaves İ as i and a combining dot, and some corpora have been through it."""
    return _basic(unicodedata.normalize("NFC", text).replace("I", "ı").replace("i\u0307", "i"))


def _multilingual(text: str) -> str:
    text = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    text = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFC", text))
    return _basic(text.replace("\u05f3", "'"))  # Hebrew's geresh, which most people type as an apostrophe


@functools.cache
def _english_normalizer() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    return EnglishTextNormalizer(compat="whisper")  # its default has rules of its own


def _whisper(text: str) -> str:
    return " ".join(_english_normalizer()(text).split())


def _gigaspeech(text: str) -> str:
    words = text.upper().replace("-", " ").split()
    return " ".join(filterfalse(GIGASPEECH_UNSCORED.__contains__, words))


NORMALIZERS: Mapping[str, Callable[[str], str]] = {
    "none": _none,
    "basic": _basic,
    "turkish": _turkish,
    "multilingual": _multilingual,
    "whisper": _whisper,
    "gigaspeech": _gigaspeech,
}


def get_normalizer(name: str) -> Callable[[str], str]:
    if name not in NORMALIZERS:
        raise InputError(f"There is no normalizer named {name!r}. {suggestion(name, NORMALIZERS)}")
    return NORMALIZERS[name]


def get_labeller(tokens: Tokens) -> Callable[[str], str]:
    """From a transcript to the text that a model learns to write."""
    return _verbatim if tokens.labels == "verbatim" else get_normalizer(tokens.normalizer)


def _verbatim(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))
