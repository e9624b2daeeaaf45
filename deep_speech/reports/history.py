"""The course of a run, from its log."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deep_speech.core.errors import InputError
from deep_speech.core.folder import LOG, RUN_FILE, read_versioned
from deep_speech.reports.charts import Chart, Point, draw

Record = dict[str, Any]

DEV_FIGURES = ("wer", "perplexity")  # of a recogniser, and of a language model


@dataclass(frozen=True)
class History:
    recipe: str
    threshold: float | None
    records: list[Record]

    def of(self, *events: str) -> list[Record]:
        return [record for record in self.records if record["event"] in events]

    @property
    def figure(self) -> str | None:
        """What the dev set was judged by."""
        evaluations = self.of("evaluation")
        return next((name for name in DEV_FIGURES if _points(evaluations, name)), None)

    @property
    def best(self) -> Record | None:
        """Of two that are as good, training keeps the later."""
        if not (figure := self.deciding):
            return None
        judged = [record for record in self.of("evaluation", "average") if _is_number(record.get(figure))]
        return min(reversed(judged), key=lambda record: (record[figure], record.get("cer", 0)))

    @property
    def deciding(self) -> str:
        """The figure that picked the best model."""
        is_cer = any(record.get("judged_by") == "cer" for record in self.of("evaluation"))
        return "cer" if is_cer else self.figure or ""

    def loss_chart(self) -> Chart | None:
        points = _points(self.of("train"), "loss_per_token")
        return draw({"loss": points}) if points else None

    def dev_chart(self) -> Chart | None:
        if not ((figure := self.figure) and (best := self.best)):
            return None
        evaluations, is_rate = self.of("evaluation"), figure == "wer"
        return draw(
            {figure: _points(evaluations, figure), "cer": _points(evaluations, "cer")},
            band=[(each["epoch"], *each["wer_interval"]) for each in evaluations if each.get("wer_interval")],
            rule=self.threshold if is_rate else None,
            mark=(best["epoch"], best[self.deciding]),
            in_percent=is_rate,
        )


def read_history(folder: Path) -> History:
    recipe = read_versioned(folder / RUN_FILE, "recipe")["recipe"]
    try:
        name, threshold = recipe["name"], recipe["run"]["wer_threshold"]
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / RUN_FILE} is damaged ({error}). Restore it from a copy.") from error
    return History(name, threshold, _read_log(folder / LOG) if (folder / LOG).exists() else [])


def _read_log(path: Path) -> list[Record]:
    """Without the lines that a crash damaged, and the steps that a resumed run took again."""
    records: list[Record] = []
    with path.open("rb") as log:
        for line in log:
            with suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
                record = json.loads(line)
                event, step = record["event"], int(record["global_step"])
                while event == "start" and records and records[-1]["global_step"] > step:
                    records.pop()
                if _is_sound(record):
                    records.append(record)
    return records


def _is_sound(record: Record) -> bool:
    low, high = record.get("wer_interval") or (0, 0)
    epoch = record["epoch"] if record["event"] in ("train", "evaluation", "average") else 0
    numbers = (record["global_step"], record["seconds"], epoch, record.get("cer", 0), low, high)
    return all(map(_is_number, numbers))


def _points(records: Sequence[Record], name: str) -> list[Point]:
    return [(record["epoch"], record[name]) for record in records if _is_number(record.get(name))]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max
