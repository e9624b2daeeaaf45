"""The record of a run: a JSON-lines log, and the same figures as TensorBoard curves."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, TextIO

import tensorflow as tf
from tensorboard.plugins.scalar.metadata import create_summary_metadata

from deep_speech.core.folder import CURVES, LOG
from deep_speech.training.step import StepResult

Record = dict[str, Any]
Listener = Callable[[Record], None]

SECONDS_BETWEEN_RECORDS = 2
STEP_MEANS = ("loss", "loss_per_token", "gradient_norm")
PLOTTED = {
    "train": (
        *STEP_MEANS,
        "learning_rate",
        "audio_seconds_per_second",
        "tokens_per_second",
        "input_wait_share",
    ),
    "accuracy": ("accuracy",),
}
# `tf.summary.scalar` makes this message anew each time. Now and then protobuf answers such churn by handing
# the heap's free pages back, which the next steps then have to fault in again.
_SCALAR = create_summary_metadata(display_name=None, description=None).SerializeToString()


class StepNote(NamedTuple):
    result: StepResult
    step: int
    epoch: float
    learning_rate: float
    audio_seconds: float
    busy_seconds: float
    waited_seconds: float


class Journal:
    def __init__(
        self,
        log: TextIO,
        curves: tf.summary.SummaryWriter,
        clock: Callable[[], float],
        figures: Sequence[str],
        listeners: Sequence[Listener],
    ) -> None:
        self._log, self._curves, self._clock, self._listeners = log, curves, clock, listeners
        self._plotted = {**PLOTTED, "evaluation": figures, "average": figures}
        self._notes: list[StepNote] = []
        self._flushed_at = -math.inf

    def record(self, event: str, step: int, **values: Any) -> None:
        record = {"event": event, "global_step": step, "seconds": round(self._clock(), 3), **values}
        print(json.dumps(record), file=self._log, flush=True)
        with self._curves.as_default(step):
            for name in values.keys() & self._plotted.get(event, ()):
                tf.summary.write(f"{event}/{name}", tf.cast(values[name], tf.float32), metadata=_SCALAR)
        for listener in self._listeners:
            listener(record)

    def note_step(self, note: StepNote) -> None:
        if note.result.applied:
            self._notes.append(note)
        else:
            self.record("skipped_step", note.step)
        if time.monotonic() - self._flushed_at >= SECONDS_BETWEEN_RECORDS:
            self.flush_steps()

    def flush_steps(self) -> None:
        """Records the means of the steps since the last such record."""
        if not self._notes:
            return
        notes, self._notes, self._flushed_at = self._notes, [], time.monotonic()
        busy = sum(note.busy_seconds for note in notes)
        audio_seconds = sum(note.audio_seconds for note in notes)
        self.record(
            "train",
            notes[-1].step,
            epoch=notes[-1].epoch,
            learning_rate=notes[-1].learning_rate,
            **{name: fmean(getattr(note.result, name) for note in notes) for name in STEP_MEANS},
            **({"audio_seconds_per_second": audio_seconds / busy} if audio_seconds else {}),
            tokens_per_second=sum(note.result.tokens for note in notes) / busy,
            input_wait_share=sum(note.waited_seconds for note in notes) / busy,
        )


@contextmanager
def open_journal(
    folder: Path | None, clock: Callable[[], float], figures: Sequence[str], listeners: Sequence[Listener]
) -> Iterator[Journal]:
    """Without a folder, it records nothing."""
    if folder is None:
        with Path(os.devnull).open("w", encoding="utf-8") as nowhere:
            yield Journal(nowhere, tf.summary.create_noop_writer(), clock, figures, ())
        return
    with (
        (folder / LOG).open("a", encoding="utf-8") as log,
        closing(tf.summary.create_file_writer(str(folder / CURVES), flush_millis=10_000)) as curves,
    ):
        yield Journal(log, curves, clock, figures, listeners)


class Logged(NamedTuple):
    """What earlier attempts left in the log."""

    seconds: float
    evaluation: Record  # the last one; empty if there was none
    averaged_step: int  # where a mean of epochs was evaluated after that; 0 if none was


def recover_log(folder: Path) -> Logged:
    """A crash can leave a damaged line, which is passed over, or half of one, which is dropped."""
    logged, whole = Logged(0, {}, 0), 0
    with (folder / LOG).open("ab+") as log:
        log.seek(0)
        for line in log:
            if not line.endswith(b"\n"):
                break
            whole += len(line)
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                logged = logged._replace(seconds=max(logged.seconds, record["seconds"]))
                if record["event"] == "evaluation":
                    logged = logged._replace(evaluation=record, averaged_step=0)
                elif record["event"] == "average":
                    logged = logged._replace(averaged_step=record["global_step"])
        log.truncate(whole)
    return logged
