import random
from itertools import pairwise

import pytest

from deep_speech.core.recipe import Tokens
from deep_speech.text import columns
from deep_speech.text.labels import UNKNOWN, count_tokens
from deep_speech.text.tokenizers import train_tokenizer


class Wrapped:
    """A tokenizer of a kind that has no quick path."""

    def __init__(self, inner):
        self.encode = inner.encode


@pytest.mark.parametrize("wrap", [lambda tokenizer: tokenizer, Wrapped])
@pytest.mark.parametrize("layout", ["shared", "espnet"])
@pytest.mark.parametrize("kind", ["characters", "bpe"])
def test_counts_equal_those_of_encoding_each_text(kind, layout, wrap, monkeypatch):
    monkeypatch.setattr(columns, "ROWS_IN_BLOCK", 7)
    rng = random.Random(0)
    texts = [
        "".join(rng.choices("ab я😀x▁A", [9, 9, 4, 4, 2, 1, 1, 1], k=rng.randrange(9))) for _ in range(400)
    ]
    known = ["ab ba я😀", "aab abb"]
    tokenizer = train_tokenizer(known, Tokens(alphabet="data", kind=kind, size=12, layout=layout))
    counts, repeats = count_tokens(wrap(tokenizer), columns.text_column(texts))
    for text, count, repeated in zip(texts, counts, repeats, strict=True):
        if tokenizer.unknown(text):
            assert count == UNKNOWN
        else:
            tokens = tokenizer.encode(text)
            assert (count, repeated) == (len(tokens), sum(a == b for a, b in pairwise(tokens)))
