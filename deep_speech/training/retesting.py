"""--test_only: finding the run that a command means, and scoring its best model again."""

import time

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.files import user_path
from deep_speech.core.folder import BEST, CHECKPOINT, VOCABULARY
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import read_notes
from deep_speech.inference.parts import read_lm
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.pipeline.noise import find_noise
from deep_speech.training import run_folder
from deep_speech.training.cluster import refuse_cluster
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.finishing import as_commanded, check_export, export_best
from deep_speech.training.identifying import identify
from deep_speech.training.result import Result
from deep_speech.training.settling import pinned
from deep_speech.training.testing import Trial, read_trials, run_trials
from deep_speech.training.transfer import read_start
from deep_speech.words.ngram import named_ngram


def retest(recipe: Recipe, started: float) -> Result:
    """Scores the best model of a run on the test sets, or else on the dev set. It only adds reports."""
    refuse_cluster("--test_only")
    recipe = pinned(recipe)
    _check_lm_fits_run(recipe)
    start = read_start(recipe)
    corpus = prepare_corpus(recipe, start)
    trials = read_trials(recipe, corpus) or [Trial("dev", corpus.dev, is_tuned_on=True)]
    folder = run_folder.find_trained(identify(recipe, corpus, start, find_noise(recipe)))
    check_export(recipe, folder)
    best = as_commanded(StoredModel.read(folder), recipe, corpus, folder)
    start_tensorflow(recipe.run.threads_per_op)
    export_best(recipe, folder)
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
