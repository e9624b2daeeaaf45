"""What the checks found, printed as it comes, and the limit on their time."""

import json
import logging
import math
import os
import textwrap
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

logger = logging.getLogger(__name__)

CHECKS = ("gpus", "step", "cudnn", "replicas", "loader")
FAILURE = 1
WIDTH, INDENT = 110, 25


class Finding(NamedTuple):
    status: Literal["passed", "failed", "not applicable", "not run"]
    detail: str  # for a failure, its cause and its mend
    figures: Mapping[str, Any] = {}


class StepError(Exception):
    """Ends the checks, on every worker. Its message is the finding."""


class Findings:
    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}
        self._started, self._activity = time.monotonic(), "starting, or waiting for the other workers"

    def begin(self, activity: str) -> None:
        """Also for whoever has to work out where a driver crashed."""
        self._activity = activity
        logger.info(f"{activity[0].upper()}{activity[1:]}...")

    def add(self, check: str, finding: Finding) -> None:
        self._found[check] = finding
        head = f"{check:<10}{finding.status}".ljust(INDENT)
        lines = textwrap.wrap(finding.detail, WIDTH - INDENT, break_long_words=False, break_on_hyphens=False)
        print(head + f"\n{'':{INDENT}}".join(lines), flush=True)

    def close(self, why_not_run: str = "An earlier check failed.") -> int:
        """Prints the line of JSON, and returns the exit status."""
        for check in CHECKS:
            if check not in self._found:
                self.add(check, Finding("not run", why_not_run))
        passed = all(each.status in ("passed", "not applicable") for each in self._found.values())
        checks = {
            check: {"status": status, "detail": detail, **_finite(figures)}
            for check, (status, detail, figures) in self._found.items()
        }
        seconds = round(time.monotonic() - self._started, 3)
        print(json.dumps({"passed": passed, "checks": checks, "seconds": seconds}), flush=True)
        return 0 if passed else FAILURE

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Ends the process if the block takes longer, as nothing else interrupts devices that hang."""

        def give_up() -> None:
            try:
                self.add(
                    "time",
                    Finding(
                        "failed",
                        f"After {seconds:.0f} s it was still {self._activity}. For a large model or a slow "
                        "disk, raise --minutes. If several GPUs hang, try --num_gpus=1, and then "
                        "NCCL_P2P_DISABLE=1; NCCL_DEBUG=INFO shows their links.",
                    ),
                )
                self.close("The time ran out.")
            finally:
                os._exit(FAILURE)

        timer = threading.Timer(seconds, give_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _finite(figures: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in figures.items()
    }
