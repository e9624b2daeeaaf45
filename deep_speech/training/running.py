"""A whole run. Everything that can be refused is refused before TensorFlow starts."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.folder import HELD_OUT
from deep_speech.core.recipe import Recipe
from deep_speech.inference.exporting import check_destination, export
from deep_speech.training import run_folder
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.options import resolve_recipe
from deep_speech.training.result import Result
from deep_speech.training.signals import Interrupted
from deep_speech.training.transfer import read_start, weights_digest

if TYPE_CHECKING:
    from deep_speech.training.journal import Listener

logger = logging.getLogger(__name__)


def fit(
    recipe: Recipe | str | os.PathLike | None = None, changes: Mapping[str, Any] | None = None, **options: Any
) -> Result:
    """Trains, or resumes, a recipe given as an object, a name or a YAML file.

    `options` are the flags of `train`, and `changes` is what `--set` takes:
    `fit("ds2_fast", {"model.dropout": 0.2}, train_data_dir="train.tsv", wer_threshold=0.23)`.
    """
    result = train(resolve_recipe(recipe, options, changes or {}), time.monotonic())
    if result.signal_number:
        raise Interrupted(result.signal_number)
    return result


def train(recipe: Recipe, started: float, listeners: Sequence[Listener] = ()) -> Result:
    """`started` is the `time.monotonic()` from which this attempt counts."""
    if (threshold := recipe.run.wer_threshold or 0) > 1:
        logger.warning(f"The WER threshold is a fraction, so {threshold:g} means {threshold:.0%}.")
    export_dir = Path(recipe.run.export_dir).expanduser() if recipe.run.export_dir else None
    start = read_start(recipe)
    corpus = prepare_corpus(recipe, start)
    identity = run_folder.Identity(recipe, corpus.fingerprint(), weights_digest(start) if start else None)
    if export_dir:
        sources = [Path(recipe.data.init_from).expanduser()] if recipe.data.init_from else []
        check_destination(export_dir, identity.folder(), *sources)
    with run_folder.claimed(identity) as folder:
        corpus = corpus.settled_in(folder)
        if corpus.is_held_out:
            run_folder.save_split(folder, corpus)
            logger.info("The split is saved in %s", folder / HELD_OUT)
        start_tensorflow(recipe.run.threads_per_op)
        from deep_speech.training.devices import choose_devices
        from deep_speech.training.loop import Trainer

        result = Trainer(recipe, corpus, choose_devices(recipe), folder, start, started).train(listeners)
        if export_dir and not result.signal_number:
            export(folder, export_dir)
            logger.info("The SavedModel is in %s", export_dir)
    return result
