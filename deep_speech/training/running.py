"""A whole run. Everything that can be refused is refused before TensorFlow starts."""

from __future__ import annotations

import hashlib
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.files import user_path
from deep_speech.core.folder import BEST, CHECKPOINT, HELD_OUT, TOKENIZER, VOCABULARY, WEIGHTS
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import read_notes
from deep_speech.inference.exporting import export_model
from deep_speech.inference.exports.destination import check_destination
from deep_speech.inference.parts import read_lm
from deep_speech.inference.stored import StoredLm, StoredModel, has_lm
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.pipeline.noise import find_noise
from deep_speech.text import tokenizers
from deep_speech.training import run_folder
from deep_speech.training.cluster import find_cluster, refuse_cluster
from deep_speech.training.corpus import Corpus, feature_cache, prepare_corpus
from deep_speech.training.identity import Identity
from deep_speech.training.options import resolve_recipe
from deep_speech.training.result import Result
from deep_speech.training.settling import learn_settings, pinned, with_learned_settings
from deep_speech.training.signals import Interrupted
from deep_speech.training.testing import Trial, read_trials, run_trials
from deep_speech.training.transfer import read_start
from deep_speech.training.workers import ALONE, SAME_COMMAND, SAME_FILES, Workers, digest
from deep_speech.words.ngram import named_ngram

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


def joined(recipe: Recipe) -> AbstractContextManager[Workers]:
    """The workers that TF_CONFIG or Slurm names, or this process alone.

    Several start TensorFlow at once, as they need it to tell each other of a refusal.
    """
    if (cluster := find_cluster(recipe.run.threads_per_op)) is None:
        return nullcontext(ALONE)
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.joining import join

    return join(cluster, recipe)


def run_task(
    recipe: Recipe,
    make_task: Callable[[Devices], Task],
    folder: Path,
    started: float,
    listeners: Sequence[Listener] = (),
    workers: Workers = ALONE,
) -> Result:
    """Starts TensorFlow and trains in `folder`, which comes from `run_folder.claimed`.

    `started` is the `time.monotonic()` from which this attempt counts. `workers` come from `joined`.
    """
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.loop import Trainer

    devices = choose_devices(recipe, workers)
    with workers.chief_first():
        task = make_task(devices)
    workers.agree(lambda: _learned(task), SAME_FILES)
    return Trainer(recipe, task, devices, folder, started).train(listeners)


def _learned(task: Task) -> dict[str, Any]:
    """What a task takes from the run folder."""
    stored = task.stored({}, None)
    return Identity(stored.recipe, "", None).facts() | {
        "its tokenizer": hashlib.sha256(tokenizers.identity(stored.tokenizer)).hexdigest(),
        "its feature statistics": digest(stored.statistics._asdict() if stored.statistics else {}),
        "its steps in an epoch": task.steps_per_epoch,
    }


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
        identity = _identify(recipe, corpus, start, noise)
        _check_export(recipe, identity.folder())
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
        best = _as_commanded(stored, recipe, corpus, folder)
        old, new = (
            (each.recipe.search, each.recipe.model.bases, _digest(each.lm)) for each in (stored, best)
        )
        if old != new:
            best.write(folder / BEST)
        _export(recipe, folder)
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


def retest(recipe: Recipe, started: float) -> Result:
    """Scores the best model of a run on the test sets, or else on the dev set. It only adds reports."""
    refuse_cluster("--test_only")
    recipe = pinned(recipe)
    _check_lm_fits_run(recipe)
    start = read_start(recipe)
    corpus = prepare_corpus(recipe, start)
    trials = read_trials(recipe, corpus) or [Trial("dev", corpus.dev, is_tuned_on=True)]
    folder = run_folder.find_trained(_identify(recipe, corpus, start, find_noise(recipe)))
    _check_export(recipe, folder)
    best = _as_commanded(StoredModel.read(folder), recipe, corpus, folder)
    start_tensorflow(recipe.run.threads_per_op)
    _export(recipe, folder)
    tests = run_trials(best, trials, folder)
    figures, threshold = best.evaluation, recipe.run.wer_threshold
    progress = read_notes(folder / CHECKPOINT)["progress"] if (folder / CHECKPOINT).exists() else {}
    return Result(
        model_dir=folder,
        best=figures,
        ranked_by=("wer", "cer"),
        global_step=progress.get("step", 0),
        reached=threshold is not None
        and figures is not None
        and figures[figures.get("judged_by", "wer")] <= threshold,
        stalled=False,
        skipped=len(corpus.skipped) + len(progress.get("unreadable", ())),
        seconds=time.monotonic() - started,
        signal_number=None,
        tests=tests,
    )


def _check_lm_fits_run(recipe: Recipe) -> None:
    """An LM brings its tokenizer, so a wrong one would otherwise look like other data."""
    lm, folder = recipe.data.lm, recipe.run.model_dir
    if lm and folder and not named_ngram(lm):
        best = user_path(folder) / BEST
        if (best / VOCABULARY).exists():
            read_lm(lm, load_tokenizer(best))


def _identify(recipe: Recipe, corpus: Corpus, start: StoredModel | None, noise: list[Path]) -> Identity:
    """An LM is part of a run only if validation uses it, as only then can it steer the training."""
    validation_lm = corpus.lm if recipe.validation.applied_to(recipe.search).lm_weight else None
    sounds = repr([(path.name, path.stat().st_size) for path in noise]).encode()

    def identity(is_learned: bool) -> Identity:
        data = replace(corpus, is_tokenizer_learned=is_learned).fingerprint()
        data += hashlib.sha256(sounds).hexdigest() if noise else ""
        return Identity(recipe, data, _digest(start), _digest(validation_lm))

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
    return identity(corpus.is_tokenizer_learned)


def _as_commanded(stored: StoredModel, recipe: Recipe, corpus: Corpus, folder: Path) -> StoredModel:
    """With this command's search, LM and places of the bases, which may be newer than the weights."""
    return replace(stored, recipe=with_learned_settings(recipe, folder), lm=corpus.lm or stored.lm)


def _digest(model: StoredLm | None) -> str | None:
    return model.digest if model else None


def _check_export(recipe: Recipe, folder: Path) -> None:
    if recipe.run.export_dir:
        sources = [user_path(recipe.data.init_from)] if recipe.data.init_from else []
        check_destination(user_path(recipe.run.export_dir), folder, *sources)


def _export(recipe: Recipe, folder: Path) -> None:
    if recipe.run.export_dir:
        export_model(folder, recipe.run.export_dir)
        logger.info("The SavedModel is in %s", recipe.run.export_dir)
