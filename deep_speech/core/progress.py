"""Progress bars for long steps."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOG_LINES = 30


@contextmanager
def progress_bar(label: str, total: int | None, *, in_bytes: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount done so far. Without a terminal, it logs now and then."""
    console = Console(stderr=True)
    amounts = [bars.DownloadColumn(), bars.TransferSpeedColumn()] if in_bytes else [bars.MofNCompleteColumn()]
    name = bars.TextColumn("{task.description}", markup=False)
    columns = [name, bars.BarColumn(), *amounts, bars.TimeRemainingColumn()]
    logged_at = time.monotonic()
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)

        def show(done: int) -> None:
            nonlocal logged_at
            bar.update(task, completed=done)
            if not console.is_terminal and time.monotonic() - logged_at >= SECONDS_BETWEEN_LOG_LINES:
                logged_at = time.monotonic()
                logger.info("%s: %s", label, f"{done / total:.0%}" if total else f"{done:,}")

        yield show


@contextmanager
def percent_bar(label: str) -> Iterator[Callable[[float], None]]:
    """The same for work that reports its share done, from 0 to 1."""
    with progress_bar(label, 100, in_bytes=False) as show:
        yield lambda share: show(round(100 * share))
