"""Which tokenizer and language model a run gets."""

import logging

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.parts import read_lm, read_tokenizer
from deep_speech.inference.stored import StoredModel
from deep_speech.text.subwords import Subwords
from deep_speech.text.tokenizers import train_tokenizer
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.words.ngram import named_ngram

logger = logging.getLogger(__name__)


def given_parts(recipe: Recipe) -> tuple[Tokenizer | None, StoredModel | None]:
    """What --tokenizer, --vocabulary_file and --lm name. A base model or an LM may bring a tokenizer."""
    data, tokens, brought = recipe.data, recipe.tokens, recipe.model.tokenizer()
    if data.lm and named_ngram(data.lm):
        raise InputError(
            f"--lm={data.lm} names an n-gram model, which comes after training. Train without it, then "
            "give it to evaluate or transcribe, or store it with the model by `deep-speech tune --out`."
        )
    if brought and (data.tokenizer or tokens.vocabulary_file):
        raise InputError(
            f"{recipe.name} uses its base model's tokenizer. Leave out --tokenizer and --vocabulary_file."
        )
    if data.tokenizer and tokens.vocabulary_file:
        raise InputError("--tokenizer and --vocabulary_file both name the tokens. Leave one out.")
    if brought:
        tokenizer = brought
    elif tokens.vocabulary_file:
        tokenizer = train_tokenizer((), tokens)
    elif location := data.tokenizer or data.lm:
        tokenizer = read_tokenizer(location, tokens)
    else:
        return None, None
    lm = read_lm(data.lm, tokenizer) if data.lm else None
    if lm and not recipe.search.lm_weight:
        logger.warning(
            f"search.lm_weight is 0 in {recipe.name}, so the model will store the language model but decode "
            "without it. Give it a weight, such as --set=search.lm_weight=0.5"
        )
    return tokenizer, lm


def choose_tokenizer(recipe: Recipe, texts: list[str], start: StoredModel | None) -> tuple[Tokenizer, bool]:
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
            return Vocabulary.from_texts([*texts, *characters]).laid_out(old.layout), False
        else:
            return start.tokenizer, False
    tokenizer = train_tokenizer(texts, tokens)
    return tokenizer, isinstance(tokenizer, Subwords)
