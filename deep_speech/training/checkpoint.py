"""Everything that an exact resume needs, in one file that is replaced in one step."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

from deep_speech.core.folder import CHECKPOINT
from deep_speech.core.tensors import assign_all, read_tensors, values_of, write_tensors
from deep_speech.training.step import StepState, TrainingStep
from deep_speech.training.workers import ALONE, SAME_FILES, Workers, digest

logger = logging.getLogger(__name__)


@dataclass
class Progress:
    step: int = 0  # batches consumed, which is the place in the batch plan
    seconds: float = 0
    start_up_share: float = 0  # of the run's minutes, that had gone before the first step
    unreadable: dict[str, str] = field(default_factory=dict)  # by id, why audio failed after its check
    figures: dict[str, float] = field(default_factory=dict)  # by step, for NewBob and early stopping


def save_checkpoint(folder: Path, step: TrainingStep, progress: Progress, workers: Workers = ALONE) -> None:
    """It also makes sure that every worker goes on from exactly what was saved."""
    arrays = values_of(step.updater.variables)
    if workers.is_chief:
        notes = {"progress": asdict(progress), "step": asdict(step.state)}
        write_tensors(folder / CHECKPOINT, arrays, notes)
    if workers.count > 1 and len(set(workers.gather(digest(arrays)))) > 1:
        logger.warning(
            f"At step {progress.step} the workers' weights differ, as they may on unlike processors. "
            "All go on from the chief's."
        )
        restore_checkpoint(folder, step, workers)


def restore_checkpoint(folder: Path, step: TrainingStep, workers: Workers = ALONE) -> Progress:
    """Without a checkpoint, the progress of a new run."""
    progress = Progress()
    if (folder / CHECKPOINT).exists():
        arrays, notes = read_tensors(folder / CHECKPOINT)
        assign_all(step.updater.variables, arrays, folder / CHECKPOINT)
        step.state, progress = StepState(**notes["step"]), Progress(**notes["progress"])
    workers.agree(
        lambda: {"its step": progress.step, "its weights": digest(values_of(step.updater.variables))},
        SAME_FILES,
    )
    return progress
