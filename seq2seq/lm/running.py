"""A whole run of a language model. Everything that can be refused is refused before TensorFlow starts."""

import hashlib
import json
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from deep_speech.core import settings
from deep_speech.core.errors import InputError
from deep_speech.core.files import file_sha256, user_path
from deep_speech.core.folder import BEST, RECIPE, RUN_FILE, read_versioned
from deep_speech.core.hub import local_folder
from deep_speech.core.recipe import Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.parts import read_lm, read_tokenizer
from deep_speech.text import tokenizers
from deep_speech.text.sentences import sentences
from deep_speech.training import run_folder
from deep_speech.training.identity import Identity
from deep_speech.training.result import Result
from deep_speech.training.running import joined, run_task
from deep_speech.training.tokens import given_parts
from deep_speech.training.workers import Workers
from seq2seq.lm.config import LmConfig
from seq2seq.lm.text import prepare_text

if TYPE_CHECKING:
    from deep_speech.training.devices import Devices
    from deep_speech.training.task import Task

logger = logging.getLogger(f"deep_speech.{__name__}")

# Sections and keys that only a recogniser reads.
FOR_RECOGNISERS = (
    *("features.", "augmentation.", "search.", "validation."),
    *("batching.seconds", "batching.buckets", "batching.max_utterance_seconds"),
    *("data.folder", "data.demo", "data.test", "data.lm", "data.noise"),
    *("run.wer_threshold", "run.export_dir"),
)


def train_lm(recipe: Recipe, started: float) -> Result:
    """`recipe.data.train` and `.eval` name the text. `started` is this attempt's `time.monotonic()`."""
    with joined(recipe) as workers:
        return _train(recipe, started, workers)


def _train(recipe: Recipe, started: float, workers: Workers) -> Result:
    _check(recipe)
    data = recipe.data
    sentences([*data.train, *data.eval], recipe.tokens.normalizer)  # checks every file
    tokenizer, _ = given_parts(recipe)
    start = None
    if data.init_from:
        start = read_lm(data.init_from, read_tokenizer(data.init_from, recipe.tokens))
    if source := data.tokenizer or (None if tokenizer else data.init_from):
        recipe = _with_tokens_of(source, recipe)
    tokenizer = tokenizer or (start.tokenizer if start else None)
    fingerprint = _fingerprint(recipe, tokenizer)
    identity = Identity(recipe, fingerprint, start.digest if start else None)
    with run_folder.claimed(identity, workers) as folder:
        with workers.chief_first():
            key = f"{fingerprint} {recipe.tokens}"
            text = prepare_text(recipe, tokenizer, folder, key, read_only=not workers.is_chief)

        def make_task(devices: Devices) -> Task:
            from seq2seq.lm.task import LanguageModelling

            return LanguageModelling(recipe, text, start, devices)

        return run_task(recipe, make_task, folder, started, workers=workers)


def _check(recipe: Recipe) -> None:
    if not isinstance(recipe.model, LmConfig):
        raise InputError(f"{recipe.name} is a recogniser, not a language model. Train it with `train`.")
    given, plain = (settings.flatten(settings.to_plain(one)) for one in (recipe, Recipe("", recipe.model)))
    for key in given:
        if key.startswith(FOR_RECOGNISERS) and given[key] != plain[key]:
            raise InputError(f"{key} means nothing to a language model. Leave it out.")
    if not recipe.data.train:
        raise InputError("train_lm needs --text: text files with a sentence on each line, or manifests.")


def _with_tokens_of(source: str, recipe: Recipe) -> Recipe:
    """An LM must spell as its recogniser does, so a model's `tokens` section comes with its tokenizer."""
    folder = local_folder(source, [RECIPE])
    for path in (folder / RECIPE, folder / BEST / RECIPE, folder / RUN_FILE):
        if path.is_file():
            tokens = settings.from_plain(read_versioned(path, "recipe")["recipe"]).tokens
            if tokens.normalizer != recipe.tokens.normalizer:
                logger.info(f"The text gets the normaliser of {source}, {tokens.normalizer}.")
            return replace(recipe, tokens=replace(tokens, vocabulary_file=None))
    return recipe


def _fingerprint(recipe: Recipe, tokenizer: Tokenizer | None) -> str:
    files = [
        [file_sha256(user_path(path)) for path in paths] for paths in (recipe.data.train, recipe.data.eval)
    ]
    given = tokenizers.identity(tokenizer) if tokenizer else b""
    return hashlib.sha256(json.dumps(files).encode() + given).hexdigest()
