"""The three language models. Their sizes are read from their shapes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import cast

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe, Tokens
from deep_speech.core.tensors import Arrays
from deep_speech.inference.stored import StoredModel
from deep_speech.text.subwords import Subwords
from seq2seq.importers.transfer import Names, Transfer
from seq2seq.importers.transformers import Layers
from seq2seq.lm.config import RecurrentLmConfig, TransformerLmConfig


def recurrent_lm(
    path: Path, tensors: Arrays, names: Names, tokenizer: Subwords, recipe: Recipe
) -> StoredModel:
    """`recipe` is the one that would train such an LM."""
    move, lstm = Transfer(path, tensors, names), names["lstm.{}"]
    config = RecurrentLmConfig(
        embedding_size=_matrix(path, tensors, f"{names['embedding']}.weight")[1],
        layers=_count(tensors, r".*\.weight_hh_l\d+"),
        rnn_size=_matrix(path, tensors, f"{lstm}.weight_hh_l0")[1],
        dense_size=_matrix(path, tensors, f"{names['dense']}.weight")[0] if "dense" in names else None,
    )
    move.embedding("embedding", tokenizer.size, size := config.embedding_size)
    for index in range(config.layers):
        first, second = move.lstm(f"lstm.{index}", index, size, config.rnn_size, "forward")
        move.put(f"lstm.{index}/forward/lstm_cell", bias=first + second)
        size = config.rnn_size
    if config.dense_size:
        move.dense("dense", size, config.dense_size)
        move.norm("dense_norm", config.dense_size)
    move.dense("classifier", config.dense_size or size, tokenizer.size)
    return StoredModel(
        replace(recipe, model=config, tokens=_tokens(recipe, tokenizer)), tokenizer, move.finish()
    )


def transformer_lm(
    path: Path, tensors: Arrays, names: Names, tokenizer: Subwords, recipe: Recipe, heads: int
) -> StoredModel:
    """No shape tells the heads. Given 0, an LM as wide as the recipe's has the recipe's."""
    move, published = Transfer(path, tensors, names), cast(TransformerLmConfig, recipe.model)
    size, width = _matrix(path, tensors, "encoder.layers.0.pos_ffn.ffn.0.weight")
    if not heads and width != published.width:
        raise InputError(
            f"{path} is not of the published size, and no weight tells how many heads it has. "
            "Put its hyperparams.yaml beside it, or one that says `lm_model: {nhead: NUMBER}`."
        )
    layers = _count(tensors, r".*\.in_proj_weight")
    config = TransformerLmConfig(
        width=width, heads=heads or published.heads, layers=layers, feed_forward=size
    )
    Layers(move, width).causal_stack("stack", tokenizer.size, layers, size, attends=("self",))
    move.dense("dense", width, width)
    move.norm("dense_norm", width)
    move.dense("classifier", width, tokenizer.size)
    return StoredModel(
        replace(recipe, model=config, tokens=_tokens(recipe, tokenizer)), tokenizer, move.finish()
    )


def _tokens(recipe: Recipe, tokenizer: Subwords) -> Tokens:
    return replace(recipe.tokens, size=tokenizer.size, layout=tokenizer.layout)


def _matrix(path: Path, tensors: Arrays, key: str) -> tuple[int, ...]:
    if key not in tensors or tensors[key].ndim != 2 or not tensors[key].size:
        raise InputError(f"{path} lacks the matrix {key}, so it is none of the LMs in docs/importing.md.")
    return tensors[key].shape


def _count(tensors: Arrays, pattern: str) -> int:
    return sum(re.fullmatch(pattern, name) is not None for name in tensors)
