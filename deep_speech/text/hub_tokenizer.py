"""The tokenizer that a pretrained model brings, from its tokenizer.json."""

import json
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from operator import itemgetter
from typing import Any, Self

import tokenizers

from deep_speech.core.bases import TOKENIZER_JSON, Checkpoint
from deep_speech.core.errors import InputError
from deep_speech.text.vocabulary import name_characters

_END = "<|endoftext|>"
# A byte-level tokenizer writes a visible byte as its Latin-1 character, and the others in order from U+0100.
_HIDDEN_BYTES = (*range(0x21), *range(0x7F, 0xA1), 0xAD)
_BYTES = {chr(byte): bytes([byte]) for byte in range(0x100)} | {
    chr(0x100 + place): bytes([byte]) for place, byte in enumerate(_HIDDEN_BYTES)
}


def read_definition(checkpoint: Checkpoint) -> dict[str, Any]:
    """Its tokenizer.json. Many fine-tuned Whispers were saved with only the files that it is made from."""
    merges = checkpoint.folder / "merges.txt"
    if (
        checkpoint.model_type != "whisper"
        or (checkpoint.folder / TOKENIZER_JSON).exists()
        or not merges.exists()
    ):
        return checkpoint.json(TOKENIZER_JSON)
    vocabulary, added = checkpoint.json("vocab.json"), checkpoint.json("added_tokens.json")
    lines = merges.read_text("utf-8", errors="replace").split("\n")
    pairs = [line.split(" ") for line in lines if line and not line.startswith("#version")]
    numbers = vocabulary | added
    if _END not in numbers or set(map(repr, numbers.values())) != set(map(repr, range(len(numbers)))):
        raise InputError(
            f"The added_tokens.json of {checkpoint.base.name} does not fit its vocab.json. Fetch them again."
        )
    special = sorted({_END, *added}, key=numbers.__getitem__)
    return byte_level_definition(vocabulary, pairs, {token: numbers[token] for token in special})


def byte_level_definition(
    vocabulary: dict[str, int], merges: list[list[str]], special: dict[str, int]
) -> dict[str, Any]:
    """A tokenizer.json of GPT-2's kind, as tokenizers 0.23 wrote it, since runs store a hash of the text."""
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    model: dict[str, Any] = {
        "type": "BPE",
        **dict.fromkeys(["dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"]),
        **dict.fromkeys(["fuse_unk", "byte_fallback", "ignore_merges"], False),
        "vocab": dict(sorted(vocabulary.items(), key=itemgetter(1))),
        "merges": merges,
    }
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": index, "content": token, **flags} for token, index in special.items()],
        "normalizer": None,
        "pre_tokenizer": by_bytes,
        "post_processor": None,
        "decoder": by_bytes | {"add_prefix_space": True},
        "model": model,
    }


class HubTokenizer:
    """Text is only ever text: `<|endoftext|>` in a transcript is spelt out, and never becomes that token.

    `size` is the number of the model's classes, which may exceed that of the tokens.
    """

    def __init__(self, definition: str, start: int, end: int, size: int, leading_space: bool = False) -> None:
        self.definition, self.size, self.leading_space = definition, size, leading_space
        self.blank, self.start, self.end = end, start, end
        try:
            specified = tokenizers.Tokenizer.from_str(definition)
            self._tokenizer = specified.compile()
        except ValueError as error:
            raise InputError(f"{TOKENIZER_JSON} is damaged ({error}). Fetch it again.") from None
        self._is_byte_level = isinstance(specified.decoder, tokenizers.decoders.ByteLevel)
        added = self._tokenizer.added_tokens
        self._special = frozenset(index for index, token in added.items() if token.special)

    @classmethod
    def of(cls, checkpoint: Checkpoint, start: int, end: int, size: int, leading_space: bool = False) -> Self:
        content = read_definition(checkpoint) | {"truncation": None, "padding": None}
        try:
            for token in content.get("added_tokens") or ():  # Whisper's timestamps are not marked
                token["special"] |= token["content"].startswith("<|") and token["content"].endswith("|>")
            definition = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
            return cls(definition, start, end, size, leading_space)
        except (InputError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The tokenizer of {checkpoint.base.name} cannot be read: {error}") from None

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self._tokenizer.id_to_token(index) or f"<{index}>" for index in range(self.size))

    def encode(self, text: str) -> list[int]:
        if not self._are_plain(ids := self._encode(text)):
            raise InputError(f"The vocabulary lacks {name_characters(self.unknown(text))}.")
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        text = self._tokenizer.decode([int(index) for index in ids], skip_special_tokens=True)
        return unicodedata.normalize("NFC", " ".join(text.split()))

    def unknown(self, text: str) -> list[str]:
        """None in a tokenizer of bytes. Another kind has a special token for what it does not know."""
        if self._are_plain(self._encode(text)):
            return []
        letters = list(dict.fromkeys(text))
        return [letter for letter in letters if not self._are_plain(self._encode(letter))] or letters

    def split(self, text: str) -> list[str]:
        return self._tokenizer.decode_tokens(self._encode(text))

    @cached_property
    def spellings(self) -> list[bytes]:
        """What each class adds to a text, in UTF-8: one token may be a part of a character."""
        if not self._is_byte_level:
            raise InputError("This needs a model whose tokenizer is a byte-level one, as Whisper's is.")
        return [
            b"".join(_BYTES.get(letter) or letter.encode() for letter in symbol)
            if self._is_text(index)
            else b""
            for index, symbol in enumerate(self.symbols)
        ]

    def _is_text(self, index: int) -> bool:
        return index not in self._special and self._tokenizer.id_to_token(index) is not None

    def _encode(self, text: str) -> list[int]:
        spelt = " " * (self.leading_space and bool(text)) + text
        return self._tokenizer.encode(spelt, add_special_tokens=False, encode_special_tokens=True).ids

    def _are_plain(self, ids: list[int]) -> bool:
        return self._special.isdisjoint(ids) and max(ids, default=0) < self.size
