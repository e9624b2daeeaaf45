"""The output classes of a CTC checkpoint, between transformers' files and our vocabulary."""

import re
from typing import Any, NamedTuple

import numpy as np

from deep_speech.core.bases import Checkpoint
from deep_speech.core.errors import InputError
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.text.layouts import UNKNOWN
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.pretrained.wav2vec2.architecture import Architecture
from seq2seq.pretrained.wav2vec2.names import HEAD
from seq2seq.pretrained.weights import BaseWeights

VOCABULARY, SETTINGS = "vocab.json", "tokenizer_config.json"
BLANK, SPACE = "<pad>", "|"
_SPECIAL = re.compile(r"<.+>|\[.+\]")


class Head(NamedTuple):
    """A checkpoint's output layer, with the blank moved to the end."""

    vocabulary: Vocabulary
    kernel: np.ndarray  # [D, V]
    bias: np.ndarray  # [V]

    @property
    def long_symbols(self) -> list[str]:
        """Such as phonemes. Our vocabulary would take them for special classes, which give no text."""
        return [name for name in self.vocabulary.symbols if len(name) > 1 and not _SPECIAL.fullmatch(name)]


def read_head(checkpoint: Checkpoint) -> Head | None:
    """None unless the checkpoint has an output layer and names its classes."""
    weights, sizes = BaseWeights(checkpoint), Architecture.of(checkpoint)
    if f"{HEAD}.weight" not in weights or not (ids := checkpoint.json(VOCABULARY, {})):
        return None
    size, settings = sizes.vocab_size or len(ids), checkpoint.json(SETTINGS, {})
    kernel, bias = weights.take(f"{HEAD}.weight", size, sizes.hidden_size), weights.take(f"{HEAD}.bias", size)
    blank = ids.get(_token(settings, "pad_token", BLANK), checkpoint.config.get("pad_token_id", 0))
    # A special token may have an id beyond the output layer, which never predicts it.
    used = [blank, *(index for name, index in ids.items() if not _SPECIAL.fullmatch(name))]
    if not all(isinstance(index, int) for index in ids.values()) or any(i not in range(size) for i in used):
        raise InputError(
            f"The {VOCABULARY} of {checkpoint.base.name} does not fit its output layer of {size} classes. "
            "Use the one that was saved with these weights."
        )
    symbols = {index: name for name, index in ids.items()}
    if settings.get("do_lower_case"):  # transformers then lowers the text that it decodes
        symbols |= {index: name.lower() for name, index in ids.items() if name.lower() not in ids}
    if (space := _token(settings, "word_delimiter_token", SPACE)) in ids:
        symbols[ids[space]] = " "
    others = [index for index in range(size) if index != blank]
    vocabulary = Vocabulary(tuple(symbols.get(index, f"<{index}>") for index in others))
    return Head(vocabulary, kernel[[*others, blank]].T, bias[[*others, blank]])


def tokenizer_files(tokenizer: Tokenizer) -> dict[str, Any]:
    """What transformers' `Wav2Vec2CTCTokenizer` needs to spell as `tokenizer` does, with the same ids."""
    space = "<space>" if SPACE in tokenizer.symbols else SPACE
    symbols = dict(enumerate(space if symbol == " " else symbol for symbol in tokenizer.symbols))
    specials = {"pad_token": BLANK, "unk_token": UNKNOWN, "bos_token": None, "eos_token": None}
    return {
        VOCABULARY: {symbol: index for index, symbol in (symbols | {tokenizer.blank: BLANK}).items()},
        SETTINGS: specials
        | {
            "tokenizer_class": "Wav2Vec2CTCTokenizer",
            "word_delimiter_token": space,
            "do_lower_case": False,
            "clean_up_tokenization_spaces": False,
        },
    }


def _token(settings: dict[str, Any], key: str, default: str) -> str:
    """Some releases of transformers save a token as a table of its properties."""
    token = settings.get(key) or default
    return str(token.get("content") if isinstance(token, dict) else token)
