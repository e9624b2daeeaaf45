"""The identity of a recogniser's run, from its recipe and all that it reads."""

import hashlib
from dataclasses import replace
from pathlib import Path

from deep_speech.core.folder import TOKENIZER, VOCABULARY
from deep_speech.core.recipe import Recipe
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.text import tokenizers
from deep_speech.training.corpus import Corpus
from deep_speech.training.identity import Identity
from deep_speech.training.retuned import as_begun


def identify(recipe: Recipe, corpus: Corpus, start: StoredModel | None, noise: list[Path]) -> Identity:
    """An LM is part of a run only if validation uses it, as only then can it steer the training."""
    validation_lm = corpus.lm if recipe.validation.applied_to(recipe.search).lm_weight else None
    sounds = repr([(path.name, path.stat().st_size) for path in noise]).encode()

    def identity(is_learned: bool) -> Identity:
        data = replace(corpus, is_tokenizer_learned=is_learned).fingerprint()
        data += hashlib.sha256(sounds).hexdigest() if noise else ""
        return Identity(recipe, data, digest_of(start), digest_of(validation_lm))

    if recipe.data.tokenizer or recipe.data.lm:
        # These may hand a run back the tokenizer that it learned itself.
        learning = identity(is_learned=True)
        for folder, other in learning.candidates():
            if (folder / TOKENIZER / VOCABULARY).exists() and not learning.differences(
                other, in_search=False
            ):
                learned = load_tokenizer(folder / TOKENIZER)
                if tokenizers.identity(learned) == tokenizers.identity(corpus.tokenizer):
                    return learning
    return as_begun(identity(corpus.is_tokenizer_learned))


def digest_of(model: StoredLm | None) -> str | None:
    return model.digest if model else None
