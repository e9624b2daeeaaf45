"""How long the labels of a whole corpus are, without keeping them."""

from collections.abc import Callable
from itertools import chain

import numpy as np
import pandas as pd

from deep_speech.core.errors import InputError
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.text.columns import block_slices, blocks, code_points
from deep_speech.text.subwords import Subwords
from deep_speech.text.vocabulary import Vocabulary

UNKNOWN = -1
_Encoded = tuple[np.ndarray, list[int]]  # the tokens of many texts end to end, and how many each has


def count_tokens(tokenizer: Tokenizer, texts: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each text's tokens, or UNKNOWN if it cannot be encoded, and how many repeat the one before them."""
    counts, repeats = np.empty((2, len(texts)), np.int32)
    encode = _encoder(tokenizer)
    for block, cells in zip(block_slices(len(texts)), blocks(texts), strict=True):
        tokens, lengths = encode(cells)
        bounds = np.cumsum([0, *lengths])
        is_repeat = np.append(np.diff(tokens, prepend=UNKNOWN) == 0, False)
        is_repeat[bounds] = False
        repeats[block] = np.diff(np.flatnonzero(is_repeat).searchsorted(bounds))
        has_unknown = np.diff(np.flatnonzero(tokens == UNKNOWN).searchsorted(bounds)) > 0
        counts[block] = np.where(has_unknown, UNKNOWN, lengths)
    return counts, repeats


def _encoder(tokenizer: Tokenizer) -> Callable[[list[str]], _Encoded]:
    if isinstance(tokenizer, Vocabulary):
        ids = np.full(0x110000, UNKNOWN, np.int32)
        for index, symbol in enumerate(tokenizer.symbols):
            if len(symbol) == 1:
                ids[ord(symbol)] = index
        return lambda texts: (ids.take(code_points(texts)), list(map(len, texts)))
    if isinstance(tokenizer, Subwords):
        return lambda texts: tokenizer.encode_all(texts, UNKNOWN)

    def encode(text: str) -> list[int]:
        try:
            return tokenizer.encode(text)
        except InputError:
            return [UNKNOWN]

    def one_by_one(texts: list[str]) -> _Encoded:
        encoded = list(map(encode, texts))
        return np.fromiter(chain.from_iterable(encoded), np.int32), list(map(len, encoded))

    return one_by_one
