"""Making a tokenizer from text, and what holds for every kind."""

import io
import logging
import re
import textwrap
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import sentencepiece

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Tokens
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.text.hub_tokenizer import HubTokenizer
from deep_speech.text.layouts import END, START, UNKNOWN, with_specials
from deep_speech.text.subwords import WORD_START, Subwords
from deep_speech.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

# The trainer holds its text many times over. LibriSpeech's transcripts, at 50 million, still fit whole.
MAX_SAMPLE_CHARACTERS = 60_000_000
MAX_REPEATS = 100
LONGEST_SENTENCE = 1000  # the trainer would drop one of more than 4,192 bytes
THREADS = 4  # fixed, because they split floating-point sums
NO_WORDS = "There are no words to train a tokenizer on. Check the text and tokens.normalizer."
_SPECIAL_NAMES = re.compile(f"{UNKNOWN}|{START}|{END}")  # the trainer does not see their characters


def train_tokenizer(texts: Iterable[str], tokens: Tokens) -> Tokenizer:
    """The tokenizer that a recipe asks for, from normalised texts, whose order does not matter."""
    if tokens.vocabulary_file:
        return Vocabulary.from_file(user_path(tokens.vocabulary_file)).laid_out(tokens.layout)
    if tokens.kind == "characters":
        alphabet = Vocabulary.from_texts(texts) if tokens.alphabet == "data" else Vocabulary.english()
        if not alphabet.symbols:
            raise InputError(NO_WORDS)
        _warn_of_dotless_i(alphabet, tokens)
        return alphabet.laid_out(tokens.layout)
    subwords = _train_subwords(_sample(texts), tokens)
    _warn_of_dotless_i(subwords, tokens)
    if subwords.size < tokens.size:
        logger.warning(
            f"The text is too small for {tokens.size:,} tokens, so the tokenizer has {subwords.size:,}."
        )
    return subwords


def fit_same_weights(one: Tokenizer, other: Tokenizer) -> bool:
    return (one.symbols, specials(one)) == (other.symbols, specials(other))


def specials(tokenizer: Tokenizer) -> list[int]:
    return [tokenizer.blank, tokenizer.start, tokenizer.end]


def carry_classes(
    old_values: np.ndarray, fresh_values: np.ndarray, axis: int, old: Tokenizer, new: Tokenizer
) -> np.ndarray:
    """`fresh_values`, which have a class of `new` at each place of `axis`, with what `old` knew of them.

    Classes are matched by symbol, or failing that by its other case, and special ones by role. Where roles
    come to share a class, the blank's wins.
    """
    ids = {symbol: index for index, symbol in enumerate(old.symbols)}
    ids = {symbol.swapcase(): index for symbol, index in ids.items()} | ids
    origins = {index: ids[symbol] for index, symbol in enumerate(new.symbols) if symbol in ids}
    origins |= dict(zip(specials(new)[::-1], specials(old)[::-1], strict=True))
    merged = np.array(fresh_values)
    np.moveaxis(merged, axis, 0)[list(origins)] = np.moveaxis(old_values, axis, 0)[list(origins.values())]
    return merged


def identity(tokenizer: Tokenizer) -> bytes:
    """Equal for tokenizers that encode alike. Runs store a hash of it, so it must never change."""
    if isinstance(tokenizer, HubTokenizer):
        return tokenizer.definition.encode()
    symbols = repr(tokenizer.symbols).encode()
    return (
        symbols + tokenizer.layout.encode() + tokenizer.model if isinstance(tokenizer, Subwords) else symbols
    )


def spellings(tokenizer: Tokenizer) -> list[bytes]:
    """What each class adds to a text, in UTF-8."""
    if isinstance(tokenizer, Subwords | HubTokenizer):
        return list(tokenizer.spellings)
    return [tokenizer.decode([index]).encode() for index in range(tokenizer.size)]


def split_tokens(tokenizer: Tokenizer, text: str) -> list[str]:
    """The tokens of any text, even of one that the tokenizer cannot encode."""
    return tokenizer.split(text) if isinstance(tokenizer, Subwords | HubTokenizer) else list(text)


def _warn_of_dotless_i(tokenizer: Tokenizer, tokens: Tokens) -> None:
    if "ı" in tokenizer.symbols and tokens.normalizer == "basic":
        logger.warning(
            "The text has the dotless ı, but `basic` lowers a capital I to i. "
            "For Turkish or Azerbaijani, add --set=tokens.normalizer=turkish."
        )


def _sample(texts: Iterable[str]) -> list[str]:
    """Sorted sentences of a bounded total length, which hold every character of the texts.

    A sentence is kept if its hash lies under a bar, which falls whenever too much is kept.
    """
    kept: Counter[str] = Counter()
    alphabet: set[str] = set()
    bar, characters = 1 << 32, 0
    for text in _noting_characters(texts, alphabet):
        for sentence in [text] if len(text) <= LONGEST_SENTENCE else textwrap.wrap(text, LONGEST_SENTENCE):
            if zlib.crc32(sentence.encode()) < bar and kept[sentence] < MAX_REPEATS:
                kept[sentence] += 1
                characters += len(sentence)
            while characters > MAX_SAMPLE_CHARACTERS:
                bar = bar * 3 // 4
                kept = Counter(
                    {line: count for line, count in kept.items() if zlib.crc32(line.encode()) < bar}
                )
                characters = sum(len(line) * count for line, count in kept.items())
    if bar < 1 << 32:
        logger.info(f"The tokenizer learns from a sample of {bar / (1 << 32):.1%} of the sentences.")
    unseen = alphabet.difference(*(_SPECIAL_NAMES.sub("", line) for line in kept))
    return sorted(filter(str.strip, [*kept.elements(), *unseen]))


def _noting_characters(texts: Iterable[str], alphabet: set[str]) -> Iterator[str]:
    """Deleting the known ones from many texts at once is far quicker than adding every text to the set."""
    remaining = iter(texts)
    while block := list(islice(remaining, 1000)):
        alphabet.update("".join(block).translate(dict.fromkeys(map(ord, alphabet))))
        yield from block


def _train_subwords(sentences: list[str], tokens: Tokens) -> Subwords:
    if not sentences:
        raise InputError(NO_WORDS)
    alphabet = {WORD_START, *Vocabulary.from_texts(sentences).symbols} - {" "}
    if (least := len(with_specials(tokens.layout, alphabet))) > tokens.size:
        raise InputError(
            f"The text's characters and the special tokens need {least} classes, but tokens.size is "
            f"{tokens.size}. Raise it with --set=tokens.size={2 * least}."
        )
    model = io.BytesIO()
    # ESPnet drops SentencePiece's three special pieces and adds three of its own, so the size holds.
    start, end = (-1, -1) if tokens.layout == "shared" else (1, 2)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=tokens.kind,
        vocab_size=tokens.size,
        hard_vocab_limit=False,
        max_sentencepiece_length=tokens.longest_piece,
        character_coverage=1.0,
        normalization_rule_name="identity",
        bos_id=start,
        eos_id=end,
        num_threads=THREADS,
        minloglevel=2,
    )
    return Subwords(model.getvalue(), tokens.layout)
