"""Which tokenizer and language model a run gets."""

import hashlib
import logging
from itertools import chain

import numpy as np
import pandas as pd
import sentencepiece

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe, Tokens
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.remembered import recall, remember
from deep_speech.inference.parts import read_lm, read_tokenizer
from deep_speech.inference.search_defaults import search_defaults
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.text.columns import as_lines, blocks, distinct_characters
from deep_speech.text.subwords import Subwords
from deep_speech.text.tokenizers import train_tokenizer
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.words.ngram import NgramModel, named_ngram

logger = logging.getLogger(__name__)

STORE = "tokenizers-1"  # change this name along with any change in how subwords are learned
LEAST_TEXTS_TO_REMEMBER = 10_000


def given_parts(recipe: Recipe) -> tuple[Tokenizer | None, StoredLm | None]:
    """What --tokenizer, --vocabulary_file and --lm name. A base model or a neural LM may bring tokens."""
    data, tokens, brought = recipe.data, recipe.tokens, recipe.model.tokenizer()
    ngram = named_ngram(data.lm) if data.lm else None
    neural = None if ngram else data.lm
    if brought and (data.tokenizer or tokens.vocabulary_file):
        raise InputError(
            f"{recipe.name} uses its base model's tokenizer. Leave out --tokenizer and --vocabulary_file."
        )
    if data.tokenizer and tokens.vocabulary_file:
        raise InputError("--tokenizer and --vocabulary_file both name the tokens. Leave one out.")
    tokenizer: Tokenizer | None = None
    if brought:
        tokenizer = brought
    elif tokens.vocabulary_file:
        tokenizer = train_tokenizer((), tokens)
    elif location := data.tokenizer or neural:
        tokenizer = read_tokenizer(location, tokens)
    lm: StoredLm | None = None
    if ngram:
        lm = NgramModel(ngram)
        lm.load()  # or a fault deep in the file would wait for the end of training
    elif neural and tokenizer:
        lm = read_lm(neural, tokenizer)
    if lm and not recipe.search.lm_weight:
        flags = " ".join(f"--set={key}={value}" for key, value in search_defaults(recipe, lm, False).items())
        logger.warning(
            f"search.lm_weight is 0 in {recipe.name}, so the model will store the language model but decode "
            f"without it. Give it a weight, as with {flags}"
        )
    return tokenizer, lm


def choose_tokenizer(
    recipe: Recipe, texts: pd.Series, is_usable: np.ndarray, start: StoredModel | None
) -> tuple[Tokenizer, bool]:
    """The tokenizer of a run that was given none, and whether SentencePiece has just learned it."""
    tokens = recipe.tokens
    if start and start.lm:
        logger.info(f"The language model of {recipe.data.init_from} is left behind. --lm names one to keep.")
    if start:
        keys = ("kind", "size", "layout", "longest_piece")
        changes = [
            f"tokens.{key}" for key in keys if getattr(tokens, key) != getattr(start.recipe.tokens, key)
        ]
        if changes:
            logger.warning(
                f"{recipe.data.init_from} has another {changes[0]}, so its tokenizer is replaced, and new "
                f"tokens start from random weights. To keep it, add --tokenizer={recipe.data.init_from}."
            )
        elif isinstance(old := start.tokenizer, Vocabulary) and tokens.alphabet == "data":
            characters = old.laid_out("shared").symbols
            seen = distinct_characters(blocks(texts, is_usable))
            return Vocabulary.from_texts([*seen, *characters]).laid_out(old.layout), False
        else:
            return start.tokenizer, False
    if tokens.kind == "characters":
        return train_tokenizer(distinct_characters(blocks(texts, is_usable)), tokens), False
    return _learn_subwords(texts, is_usable, tokens), True


def _learn_subwords(texts: pd.Series, is_usable: np.ndarray, tokens: Tokens) -> Tokenizer:
    """Learning from a large corpus takes a minute, which a resumed run is spared."""
    digest = hashlib.sha256(f"{sentencepiece.__version__} {tokens}".encode())
    for lines in as_lines(blocks(texts, is_usable)):
        digest.update(lines)
    key = digest.digest()
    is_large, stamps = len(texts) >= LEAST_TEXTS_TO_REMEMBER, {key: b""}
    if is_large and (known := recall(STORE, stamps)):
        return Subwords(known[key], tokens.layout)
    tokenizer = train_tokenizer(chain.from_iterable(blocks(texts, is_usable)), tokens)
    if is_large and isinstance(tokenizer, Subwords):
        remember(STORE, stamps, {key: tokenizer.model})
    return tokenizer
