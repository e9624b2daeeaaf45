"""Training as the terminal shows it: a progress bar, and a note on each evaluation."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from deep_speech.core.progress import SECONDS_BETWEEN_LOG_LINES
from deep_speech.training.journal import Record

logger = logging.getLogger(__name__)


class Display:
    def __init__(self, bar: bars.Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("starting", total=1, status="")
        self._figures = ""
        self._printed_at = -math.inf

    def listen(self, record: Record) -> None:
        if record["event"] == "train":
            heard, read = record.get("audio_seconds_per_second"), record["tokens_per_second"]
            speed = f"{heard:.0f}x real time" if heard else f"{read:.0f} tokens/s"
            self._figures = f"loss/token {record['loss_per_token']:.3f}, {speed}"

    def show_training(self, epoch: float, share_done: float, seconds_left: float) -> None:
        where = f"epoch {epoch:.2f}"
        status = self._figures + (f", {_duration(seconds_left)} left" if seconds_left > 0 else "")
        self._bar.update(self._task, description=where, completed=share_done, status=status)
        if self._bar.disable and time.monotonic() - self._printed_at >= SECONDS_BETWEEN_LOG_LINES:
            self._printed_at = time.monotonic()
            logger.info("%s: %s", where, status)

    def show_evaluating(self, share_done: float) -> None:
        self._bar.update(self._task, status=f"evaluating, {share_done:.0%}")

    def show_evaluation(self, text: str, step: int, epoch: float, seconds: float) -> None:
        logger.info(f"epoch {epoch:.4g}, step {step}, {_duration(seconds)}: {text}")


@contextmanager
def open_display() -> Iterator[Display]:
    console = Console(stderr=True)
    # Together these fit 80 columns.
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(16),
        bars.TextColumn("{task.fields[status]}"),
    )
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as bar:
        yield Display(bar)


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
