"""Running any task: joining the other workers, starting TensorFlow, and handing over to the loop."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.recipe import Recipe
from deep_speech.text import tokenizers
from deep_speech.training.cluster import find_cluster
from deep_speech.training.identity import Identity
from deep_speech.training.result import Result
from deep_speech.training.workers import ALONE, SAME_FILES, Workers, digest

if TYPE_CHECKING:
    from deep_speech.training.devices import Devices
    from deep_speech.training.journal import Listener
    from deep_speech.training.task import Task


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
