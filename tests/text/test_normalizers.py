import random
import subprocess
import sys
import unicodedata

import pytest

from deep_speech.core.errors import InputError
from deep_speech.text.normalizers import get_normalizer

basic = get_normalizer("basic")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Hello,\u00a0WORLD!\t", "hello world"),
        ("‘It’s the dogs’ bone,’ he said", "it's the dogs bone he said"),
        ("well-known—or not…so", "well known or not so"),
        ("U\u0308ber STRAßE", "über straße"),
        ("hy\u00adphen zero\u200bwidth", "hyphen zero width"),
        ("50% of $3 & 007", "50% of $3 & 007"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया"),
        ("ที่นี่", "ที่นี่"),
        ("كِتَاب؟", "كِتَاب"),
        ("می\u200cروم", "می\u200cروم"),
        ("İSTANBUL ΟΔΟΣ", "istanbul οδος"),
        ("?! ' --", ""),
    ],
)
def test_basic(text, expected):
    assert basic(text) == expected


def test_basic_is_idempotent_and_blind_to_composition():
    rng = random.Random(0)
    awkward = "''’ \u200c\u200d\u00ad\u0301\u0308\u0307\u0338IİŉΣß=<aU-."
    for _ in range(5000):
        text = "".join(
            rng.choice(awkward) if rng.random() < 0.7 else chr(rng.randrange(0x3000)) for _ in range(6)
        )
        normal = basic(text)
        assert basic(normal) == normal
        assert basic(unicodedata.normalize("NFD", text)) == normal


def test_gigaspeech():
    text = "uh-huh it's a well-known <COMMA> <unk> fact Hmm 42 ew <NOISE>"
    assert get_normalizer("gigaspeech")(text) == "IT'S A WELL KNOWN FACT HMM 42"


def test_whisper_loads_lazily_and_opens_no_connection():
    script = """
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and events.append(event))
from deep_speech.text.normalizers import get_normalizer
loaded = "whisper_normalizer" in sys.modules
print(loaded, get_normalizer("whisper")("Mr. Smith's colour: twenty-one."), events)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "False mister smith is color 21 []\n"


def test_none_and_unknown():
    assert get_normalizer("none")("A, b") == "A, b"
    with pytest.raises(InputError, match="Did you mean 'basic'"):
        get_normalizer("basik")


def test_ascii_is_normalised_as_it_is_beside_other_letters():
    basic = get_normalizer("basic")
    for character in map(chr, range(128)):
        for pattern in ("_", "a_b", "_A", "A_", "a _ b", "it's__", " a'_'b "):
            text = pattern.replace("_", character)
            assert f"é {basic(text)}".strip() == basic(f"é {text}")
