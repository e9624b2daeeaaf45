"""A run's text: read once, as a stream, into token files in its folder. Nothing here needs TensorFlow."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path, write_text
from deep_speech.core.folder import HELD_OUT, SKIPPED, read_versioned, write_versioned
from deep_speech.core.progress import progress_bar
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.tokenizer_files import load_tokenizer, save_tokenizer
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.sentences import lines_of, no_words_in, sentences
from deep_speech.text.tokenizers import train_tokenizer
from deep_speech.text.vocabulary import Vocabulary, name_characters
from seq2seq.lm.token_file import TokenFile

logger = logging.getLogger(f"deep_speech.{__name__}")

ENCODED, NOTES = "encoded_text", "notes.json"
TOO_MANY_CHARACTERS = 1000
HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 5000
MAX_LISTED = 1000
REASONS = {
    "empty": "empty",
    "long": f"of {TOO_MANY_CHARACTERS:,} characters or more",
    "unknown": "with characters that the tokenizer lacks",
}


@dataclass(frozen=True)
class Text:
    tokenizer: Tokenizer
    train: TokenFile
    dev: TokenFile
    train_left_out: dict[str, int]  # lines, by a key of REASONS
    dev_left_out: dict[str, int]

    def dev_sentences(self) -> Iterator[str]:
        for row in range(len(self.dev)):
            yield self.tokenizer.decode(self.dev.sentences(np.array([row]))[0].tolist())


def prepare_text(
    recipe: Recipe, tokenizer: Tokenizer | None, folder: Path, key: str, read_only: bool = False
) -> Text:
    """Encodes the text, unless an earlier attempt with the same `key` has. A missing tokenizer is trained."""
    if read_only:  # another worker has prepared it
        return _read(recipe, folder / ENCODED, key)
    text = None
    with suppress(InputError, OSError, ValueError):
        text = _read(recipe, folder / ENCODED, key)
    if text is None:
        _encode(recipe, tokenizer, folder, key)
        text = _read(recipe, folder / ENCODED, key)
    for flag, left_out in (("--text", text.train_left_out), ("--eval_text", text.dev_left_out)):
        if left_out:
            level = logging.INFO if left_out.keys() == {"empty"} else logging.WARNING
            listed = f" See {folder / SKIPPED}." * (level == logging.WARNING)
            logger.log(level, f"Lines left out of {flag}: {_counted(left_out)}.{listed}")
    if not recipe.data.eval:
        path = folder / HELD_OUT / "dev.txt"
        write_text(path, "".join(f"{sentence}\n" for sentence in text.dev_sentences()))
        logger.info(f"There is no --eval_text, so {len(text.dev):,} sentences are held out, in {path}")
    return text


def _read(recipe: Recipe, place: Path, key: str) -> Text:
    notes = read_versioned(place / NOTES, "key", "train", "dev")
    if notes["key"] != key:
        raise ValueError(f"{place} holds another text")
    tokenizer = load_tokenizer(place)
    train = TokenFile.read(place / "train", tokenizer.size)
    if recipe.data.eval:
        dev = TokenFile.read(place / "dev", tokenizer.size)
    else:
        train, dev = train.split(max(1, min(round(HELD_OUT_SHARE * len(train)), MAX_HELD_OUT)))
    return Text(tokenizer, train, dev, notes["train"], notes["dev"])


def _encode(recipe: Recipe, tokenizer: Tokenizer | None, folder: Path, key: str) -> None:
    data, normalizer, place = recipe.data, recipe.tokens.normalizer, folder / ENCODED
    (place / NOTES).unlink(missing_ok=True)  # written last, it vouches for the rest
    if tokenizer is None:
        tokenizer = train_tokenizer(sentences(data.train, normalizer), recipe.tokens)
        logger.info(f"There is no --tokenizer, so one of {tokenizer.size:,} classes is made from the text.")
    train, dev = _Reader("--text", tokenizer, normalizer), _Reader("--eval_text", tokenizer, normalizer)
    if data.eval:  # the short one first, so that its faults show at once
        dev.check(TokenFile.write(place / "dev", dev.encoded(data.eval), tokenizer.size))
    kept = TokenFile.write(place / "train", train.encoded(data.train), tokenizer.size)
    train.check(kept)
    if kept == 1 and not data.eval:
        raise InputError("--text has one sentence, so none can be held out. Add more, or give --eval_text.")
    write_text(folder / SKIPPED, "".join(f"{line}\n" for line in train.listed + dev.listed))
    save_tokenizer(tokenizer, place)
    write_versioned(place / NOTES, key=key, train=train.left_out, dev=dev.left_out)


@dataclass
class _Reader:
    """Turns the files of one flag into tokens, and keeps count of what it leaves out."""

    flag: str
    tokenizer: Tokenizer
    normalizer: str
    left_out: Counter[str] = field(default_factory=Counter)
    listed: list[str] = field(default_factory=list)

    def encoded(self, paths: Sequence[str]) -> Iterator[list[int]]:
        normalize = get_normalizer(self.normalizer)
        # Published wav2vec2 models spell in capitals alone.
        is_upper = (
            isinstance(self.tokenizer, Vocabulary)
            and self.tokenizer.decode(range(self.tokenizer.size)).isupper()
        )
        cased = str.upper if is_upper else str
        for path in paths:
            with progress_bar(f"Encoding the lines of {path}", None, in_bytes=False) as show:
                for number, line in enumerate(lines_of(user_path(path)), start=1):
                    if number % 10_000 == 0:
                        show(number)
                    if tokens := self._tokens(cased(normalize(line.strip())), path, number):
                        yield tokens

    def check(self, kept: int) -> None:
        first = f" The first is {self.listed[0]}" if self.listed else ""
        unusable = self.left_out["long"] + self.left_out["unknown"]
        if unusable > kept:
            raise InputError(
                f"Most lines of {self.flag} cannot be used: {_counted(self.left_out)}, against "
                f"{kept:,} good.{first} Put one sentence on each line, and use a tokenizer and a "
                "tokens.normalizer that suit the text."
            )
        if not kept:
            raise no_words_in(self.flag)

    def _tokens(self, sentence: str, path: str, number: int) -> list[int]:
        if len(sentence) >= TOO_MANY_CHARACTERS:
            reason, detail = "long", f"has {len(sentence):,} characters"
        else:
            try:
                tokens = self.tokenizer.encode(sentence)
            except InputError:
                reason, detail = "unknown", f"has {name_characters(self.tokenizer.unknown(sentence)[:5])}"
            else:
                if not tokens:
                    self.left_out["empty"] += 1
                return tokens
        self.left_out[reason] += 1
        if len(self.listed) < MAX_LISTED:
            self.listed.append(f"{path}, sentence {number}: {sentence[:40]!r} {detail}.")
        return []


def _counted(left_out: dict[str, int]) -> str:
    return ", ".join(
        f"{left_out[reason]:,} {words}" for reason, words in REASONS.items() if reason in left_out
    )
