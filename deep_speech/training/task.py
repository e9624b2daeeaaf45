"""What the training loop knows about the job it is doing: recognising speech, or modelling text.

To train something new, subclass `Task` and hand it to `running.run_task`. The loop supplies the optimiser,
the schedule, checkpoints, the best model, averaging, the log, the display and the limits.

With several workers each makes its own task, the chief first. A task finds them in its `Devices`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deep_speech.core.model import Trainable
    from deep_speech.core.tensors import Arrays
    from deep_speech.inference.stored import StoredModel
    from deep_speech.pipeline.dataset import StepInput

Figures = dict[str, Any]
OnProgress = Callable[[float], None]  # is told the share that is done, and may raise to abandon the work


@dataclass(frozen=True)
class Evaluation:
    figures: Figures  # for the log, the model folder and the closing JSON
    headline: str  # for the terminal, as in "perplexity 81.2"
    examples: str = ""  # lines to show below it
    write_reports: Callable[[], object] = lambda: None  # called if these weights become the best model


class Task(ABC):
    # Keys of `Evaluation.figures`, lower being better. All are plotted. The first drives NewBob and early
    # stopping, and the others break its ties.
    ranked_by: tuple[str, ...]
    steps_per_epoch: int
    dev_tokens: float  # roughly, to foresee how long the first evaluation will take
    description: str  # of the data, for the terminal
    sizes: dict[str, int]  # of the data, for the log's `start` record
    feature_size: int | None = None  # of the batches, if it is not the recipe's
    skipped = 0  # training rows left out

    @abstractmethod
    def build(self, precision: str) -> Trainable:
        """The model to train, with its first weights. The loop calls this in the strategy's scope."""

    @abstractmethod
    def steps(self, first_step: int) -> Generator[StepInput]:
        """Global batches without end, each a pure function of its step number.

        It holds the pieces of `Devices.own_replicas`.
        A batch of text has features of shape [B, 0, recipe.features.size], and `audio_seconds` 0.
        """

    @abstractmethod
    def evaluate(self, weights: Arrays, on_progress: OnProgress) -> Evaluation:
        """Scores these weights on the dev set, and leaves the model that is being trained as it was.

        All workers must get the same figures. Each may score a share, and then gather the results once.
        """

    @abstractmethod
    def stored(self, weights: Arrays, figures: Figures | None) -> StoredModel:
        """What the folder of a model with these weights holds."""

    def accuracy(self, weights: Arrays, on_progress: OnProgress) -> float | None:
        """A quick dev figure, higher being better, that picks the epochs to average. None takes the last."""
        return None

    def track_rows(self, unreadable: dict[str, str]) -> None:
        """Called before the first step and after each, with a dictionary that checkpoints hold.

        A task whose rows can fail late lists them there, and raises InputError once they are too many.
        """
        return
