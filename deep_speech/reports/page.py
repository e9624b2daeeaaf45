"""One HTML file that needs nothing else, about a run or an evaluation."""

import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2

from deep_speech.core.errors import InputError
from deep_speech.core.files import one_or_several, replacing, user_path
from deep_speech.core.folder import REPORTS, RUN_FILE, TEST_REPORTS
from deep_speech.reports.charts import Axis
from deep_speech.reports.clips import make_clips
from deep_speech.reports.evaluations import Evaluation, as_characters, holds_evaluation, read_evaluation
from deep_speech.reports.findings import Findings
from deep_speech.reports.history import read_history
from deep_speech.text.words import judging_rate

PAGE = "report.html"
SIGNATURE = b'<meta name="generator" content="deep-speech">'
MAX_TEXT = 100  # characters of one word, id or name
MAX_TESTS = 20


def report(
    folder: str | os.PathLike,
    out: str | os.PathLike | None = None,
    manifest: str | os.PathLike | Sequence[str | os.PathLike] = (),
    audio: bool = True,
    characters: bool = False,
) -> Path:
    """Writes the page of a run folder, or of the folder that `evaluate` or `score` wrote, and returns it.

    `manifest` supplies audio, speakers and durations by id. `characters` aligns those in place of words.
    """
    folder = user_path(folder)
    is_run = (folder / RUN_FILE).is_file()
    if not (is_run or holds_evaluation(folder)):
        problem = (
            f"holds neither {RUN_FILE} nor ref.trn and hyp.trn" if folder.is_dir() else "is not a folder"
        )
        raise InputError(f"{folder} {problem}. Name a run folder, or the --out of `evaluate` or `score`.")
    path = page_path(user_path(out) if out else folder)
    names = one_or_several(manifest)

    scored = folder / REPORTS if is_run else folder
    content: dict[str, Any] = {"history": None, "tests": [], "findings": None}
    if is_run:
        tests = sorted(filter(holds_evaluation, folder.glob(f"{TEST_REPORTS}/*")))[:MAX_TESTS]
        content |= {"history": read_history(folder), "tests": [read_evaluation(test, []) for test in tests]}
    if holds_evaluation(scored):
        evaluation = read_evaluation(scored, [user_path(name) for name in names])
        content |= _describe(evaluation, audio, characters)
    with replacing(path) as scratch:
        scratch.write_text(_render(content), encoding="utf-8", errors="replace", newline="\n")
    return path


def page_path(out: Path) -> Path:
    """Where a page goes, given a file or a folder. Only an earlier page may be replaced."""
    path = out if out.suffix.lower() in (".html", ".htm") else out / PAGE
    if path.parent.is_file():
        raise InputError(f"{path.parent} is a file. Give --out a folder, or for `report` a name.html.")
    if path.exists():
        with path.open("rb") as file:
            if SIGNATURE not in file.read(1024):
                raise InputError(
                    f"{path} exists, and deep-speech did not write it. Move it away, or choose another --out."
                )
    return path


def _describe(evaluation: Evaluation, audio: bool, characters: bool) -> dict[str, Any]:
    notes, scores = evaluation
    characters = characters or judging_rate(scores.references) == "cer"
    findings = Findings(as_characters(scores) if characters else scores)
    worst = findings.worst()
    clips = make_clips([each.origin for each in worst]) if audio else [None] * len(worst)
    return {
        "notes": notes,
        "findings": findings,
        "worst": list(zip(worst, clips, strict=True)),
        "unit": "character" if characters else "word",
        "other_rate": ("Word", scores.wer) if characters else ("Character", scores.cer),
    }


def _render(content: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": lambda share, digits=1: f"{share:.{digits}%}",
        "number": "{:,}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "clock": lambda seconds: str(timedelta(seconds=round(seconds))),
        "clipped": lambda text: text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…",
    }
    environment.globals["Axis"] = Axis
    return environment.get_template("page.html").render(content)
