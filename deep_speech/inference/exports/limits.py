"""What each format can carry of a model and its search. No TensorFlow is needed to tell."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

from deep_speech.core import settings
from deep_speech.core.errors import InputError
from deep_speech.inference.loading import LM_WEIGHT
from deep_speech.inference.stored import StoredModel

logger = logging.getLogger(__name__)

Format = Literal["saved_model", "litert", "folder", "huggingface"]


def carried(stored: StoredModel, format: Format, asked: Collection[str]) -> StoredModel:
    """The model with the search that an export of it will have.

    What must be left out gets a warning if it is the model's own, and is refused if its key was `asked` for.
    """
    if format == "litert" and not stored.recipe.model.ctc_only:
        raise InputError(
            f"LiteRT takes only CTC models, and {stored.recipe.name} has a decoder. Use --format=saved_model."
        )
    if format == "folder" or not (parts := _left_out(stored, format)):
        return stored
    lacks = f"The {format} format cannot carry {' or '.join(name for name, _ in parts.values())}"
    if parts.keys() & asked:
        raise InputError(f"{lacks}. Export without, or use --format=folder, which keeps the whole search.")
    flags = " ".join(f"--set={key}={value}" for key, (_, value) in parts.items())
    logger.warning(
        f"{lacks}, so its text is the model's with {flags}. --format=folder keeps the whole search."
    )
    changes = {key: value for key, (_, value) in parts.items()}
    return replace(stored, recipe=settings.changed(stored.recipe, changes))


def _left_out(stored: StoredModel, format: Format) -> dict[str, tuple[str, Any]]:
    """By key, what the part of the search is called, and the value that turns it off."""
    search, in_a_graph = stored.recipe.search, format == "saved_model"
    has_lm, is_neural = bool(stored.lm and search.lm_weight), isinstance(stored.lm, StoredModel)
    keeps_lm = has_lm and is_neural and in_a_graph
    # A CTC model's beam runs in a graph only beside a neural LM.
    keeps_beam = keeps_lm or (in_a_graph and not stored.recipe.model.ctc_only)
    parts: tuple[tuple[str, object, str, Any], ...] = (
        (LM_WEIGHT, has_lm and not keeps_lm, "a language model" if is_neural else "an n-gram model", 0),
        ("search.beam_size", search.beam_size > 1 and not keeps_beam, "this model's beam search", 1),
        ("search.hotwords", search.hotwords, "hotwords", []),
        ("search.word_bonus", search.word_bonus, "a word bonus", 0),
    )
    return {key: (name, off) for key, is_lost, name, off in parts if is_lost}
