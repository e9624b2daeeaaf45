"""Everything that an exact resume needs, in one file that is replaced in one step."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from deep_speech.core.folder import CHECKPOINT
from deep_speech.core.tensors import assign_all, read_tensors, values_of, write_tensors
from deep_speech.training.step import StepState, TrainingStep


@dataclass
class Progress:
    step: int = 0  # batches consumed, which is the place in the batch plan
    seconds: float = 0
    start_up_share: float = 0  # of the run's minutes, that had gone before the first step
    unreadable: dict[str, str] = field(default_factory=dict)  # by id, why audio failed after its check
    figures: dict[str, float] = field(default_factory=dict)  # by step, for NewBob and early stopping


def save_checkpoint(folder: Path, step: TrainingStep, progress: Progress) -> None:
    notes = {"progress": asdict(progress), "step": asdict(step.state)}
    write_tensors(folder / CHECKPOINT, values_of(step.updater.variables), notes)


def restore_checkpoint(folder: Path, step: TrainingStep) -> Progress | None:
    if not (folder / CHECKPOINT).exists():
        return None
    arrays, notes = read_tensors(folder / CHECKPOINT)
    assign_all(step.updater.variables, arrays, folder / CHECKPOINT)
    step.state = StepState(**notes["step"])
    return Progress(**notes["progress"])
