"""Scoring a run's best model on test sets, with the recipe's full search and its LM."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

from deep_speech.core.files import user_path
from deep_speech.core.folder import TEST_REPORTS
from deep_speech.core.progress import percent_bar
from deep_speech.core.recipe import Recipe
from deep_speech.corpora.audit import overlap
from deep_speech.corpora.manifest import Manifest
from deep_speech.inference.evaluation import evaluate, read_for_scoring, require_words, write_evaluation
from deep_speech.inference.stored import StoredModel
from deep_speech.training.corpus import Corpus
from deep_speech.training.task import Figures

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    """A test set."""

    name: str
    manifest: Manifest
    is_tuned_on: bool  # some of it is in the dev set, which picked the model


def read_trials(recipe: Recipe, corpus: Corpus) -> list[Trial]:
    """Checked in full, so that no fault in them waits for the end of training."""
    paths = [user_path(path) for path in dict.fromkeys(recipe.data.test)]
    names = [path.stem for path in paths]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    trials = []
    for name, path in zip(names, paths, strict=True):
        manifest = read_for_scoring([path])
        require_words(manifest, recipe.tokens.normalizer, str(path))
        if shared := overlap(corpus.train, manifest):
            logger.warning(
                f"{shared} of {len(manifest)} utterances in {path} are trained on, which flatters its WER."
            )
        trials.append(Trial(name, manifest, overlap(corpus.dev, manifest) > 0))
    return trials


def run_trials(stored: StoredModel, trials: list[Trial], folder: Path) -> dict[str, Figures]:
    """By name, the figures of each. Needs TensorFlow."""
    from deep_speech.inference.recognizer import Recognizer

    if stored.recipe.search.lm_weight and not stored.lm:
        logger.info("Testing without a language model. --lm names one.")
    recognizer = Recognizer.from_stored(stored, folder)
    figures = {}
    for name, manifest, is_tuned_on in trials:
        began = time.monotonic()
        with percent_bar(f"Testing on {name}") as show:
            scores = evaluate(recognizer, manifest, on_progress=show)
        report = write_evaluation(scores, manifest, folder / TEST_REPORTS / name, name)
        label = " (tuned on: the dev set holds some or all of it)" if is_tuned_on else ""
        logger.info(f"{name}{label}: {scores.headline()}. See {report}")
        seconds = round(time.monotonic() - began, 3)
        figures[name] = scores.summary() | {"tuned_on": is_tuned_on, "seconds": seconds}
    return figures
