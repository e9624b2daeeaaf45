"""A recogniser's whole run. Everything that can be refused is refused before TensorFlow starts."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deep_speech.core.folder import BEST, HELD_OUT, TOKENIZER, WEIGHTS
from deep_speech.core.recipe import Recipe
from deep_speech.inference.stored import StoredModel, has_lm
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.pipeline.noise import find_noise
from deep_speech.training import run_folder
from deep_speech.training.corpus import Corpus, feature_cache, prepare_corpus
from deep_speech.training.finishing import as_commanded, check_export, export_best
from deep_speech.training.identifying import digest_of, identify
from deep_speech.training.options import resolve_recipe
from deep_speech.training.result import Result
from deep_speech.training.retesting import retest
from deep_speech.training.running import joined, run_task
from deep_speech.training.settling import learn_settings, pinned, with_learned_settings
from deep_speech.training.signals import Interrupted
from deep_speech.training.testing import read_trials, run_trials
from deep_speech.training.transfer import read_start
from deep_speech.training.workers import SAME_COMMAND, Workers, digest

if TYPE_CHECKING:
    from deep_speech.training.devices import Devices
    from deep_speech.training.journal import Listener
    from deep_speech.training.task import Task

logger = logging.getLogger(__name__)


def fit(
    recipe: Recipe | str | os.PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    test_only: bool = False,
    **options: Any,
) -> Result:
    """Trains, or resumes, a recipe given as an object, a name or a YAML file.

    `options` are the flags of `train`, and `changes` is what `--set` takes:
    `fit("ds2_fast", {"model.dropout": 0.2}, train_data_dir="train.tsv", wer_threshold=0.23)`.
    """
    resolved = resolve_recipe(recipe, options, changes or {}, test_only=test_only)
    result = (retest if test_only else train)(resolved, time.monotonic())
    if result.signal_number:
        raise Interrupted(result.signal_number)
    return result


def train(recipe: Recipe, started: float, listeners: Sequence[Listener] = ()) -> Result:
    """Trains a recogniser, then tests and exports it."""
    with joined(recipe) as workers:
        return _train(recipe, started, listeners, workers)


def _train(recipe: Recipe, started: float, listeners: Sequence[Listener], workers: Workers) -> Result:
    if (threshold := recipe.run.wer_threshold or 0) > 1:
        logger.warning(f"The WER threshold is a fraction, so {threshold:g} means {threshold:.0%}.")
    with workers.chief_first():  # the others then find downloads and checks in the caches
        recipe = pinned(recipe)
        start, noise, cache = read_start(recipe), find_noise(recipe), feature_cache(recipe)
        corpus = prepare_corpus(recipe, start).with_cache(cache, recipe.features.sample_rate)
        trials = read_trials(recipe, corpus) if workers.is_chief else []
        identity = identify(recipe, corpus, start, noise)
        recipe = identity.recipe
        check_export(recipe, identity.folder())
    # The fingerprint rounds the durations, on which the batches depend.
    workers.agree(lambda: {"the data": digest({"": corpus.train["duration"].to_numpy()})}, SAME_COMMAND)
    with run_folder.claimed(identity, workers) as folder:
        with workers.chief_first():
            corpus = _settled(corpus, folder, workers)

        def make_task(devices: Devices) -> Task:
            from deep_speech.training.recognition import Recognition

            if workers.is_chief:
                learn_settings(recipe, corpus, folder)
            return Recognition(with_learned_settings(recipe, folder), corpus, start, noise, devices, folder)

        result = run_task(recipe, make_task, folder, started, listeners, workers)
        if result.signal_number or not workers.is_chief:
            return result
        stored = StoredModel.read(folder)
        best = as_commanded(stored, recipe, corpus, folder)
        old, new = (
            (each.recipe.search, each.recipe.model.bases, digest_of(each.lm)) for each in (stored, best)
        )
        if old != new:
            best.write(folder / BEST)
        export_best(recipe, folder)
        return replace(result, tests=run_trials(best, trials, folder) if trials else {})


def _settled(corpus: Corpus, folder: Path, workers: Workers) -> Corpus:
    """With the tokenizer and the LM that the run has kept."""
    if workers.is_chief:
        corpus = corpus.settled_in(folder)
        if corpus.is_held_out:
            run_folder.save_split(folder, corpus)
            logger.info("The split is saved in %s", folder / HELD_OUT)
    elif corpus.is_tokenizer_learned:
        kept = BEST if (folder / BEST / WEIGHTS).exists() else TOKENIZER
        corpus = corpus.with_tokenizer(load_tokenizer(folder / kept))
    if not corpus.lm and has_lm(folder / BEST):
        corpus = replace(corpus, lm=StoredModel.read(folder).lm)
    return corpus
