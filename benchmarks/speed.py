"""Times the toolkit beside its peers, and writes the table and the chart of docs/benchmarks.md.

Every system runs in a process of its own, on the same input and cores. Rows are merged into the stored
results as they finish. One that fails keeps its earlier result, and the status is then 1.
With `--rows` alone, it only writes the table and the chart again.
"""

import argparse
import compileall
import datetime
import importlib
import json
import shlex
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from measure import PEERS, Failed, fastest_precision, measure, processor, run
from results import merge_result, read_results
from speed_report import table, write_docs
from speed_rows import ROWS, Row, System

HERE = Path(__file__).resolve().parent
PATHS = {
    "an4": "the folder of AN4's train.tsv and dev.tsv",
    "librispeech_dev": "a manifest of FLAC files",
    "librispeech_train": "a manifest, of which only the text is read",
    "peer_python": "a Python with benchmarks/requirements.txt",
    "pyctcdecode_python": "one with pyctcdecode, as that file says",
    "tensorflowasr_python": "one with TensorFlowASR, likewise",
}
PACKAGES = (
    "deep-speech tensorflow keras tf_keras torch speechbrain espnet transformers peft faster-whisper lhotse "
    "jiwer pyctcdecode tensorflowasr"
)
LIST_VERSIONS = (
    "import importlib.metadata as m, json; print(json.dumps({d.name: d.version for d in m.distributions()}))"
)
KEPT = ("wer", "audio_seconds", "first_step_seconds", "first_search_seconds", "processor_seconds")


class NotGiven(Exception):
    """A flag that a command needs."""


class Names(dict[str, Any]):
    """What the names in a command stand for. An input is made when it is first named."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        super().__init__({name: path for name in PATHS if (path := getattr(options, name))})
        self.update(python=sys.executable, precision=fastest_precision())
        self._options, self._scratch = argparse.Namespace(utterances=options.utterances, **self), scratch

    def __missing__(self, name: str) -> Any:
        if name in PATHS:
            raise NotGiven(name)
        self[name] = self.call(name, self._scratch)
        return self[name]

    def call(self, function: str, argument: Any) -> Any:
        """One of speed_inputs.py, in another process: this one's peak memory counts as every system's."""
        with ProcessPoolExecutor(1) as pool:
            try:
                return pool.submit(_call_input, function, self._options, argument).result()
            except Exception as error:
                raise Failed(f"{function} failed: {error!r}") from error


def _call_input(function: str, options: argparse.Namespace, argument: Any) -> Any:
    return getattr(importlib.import_module("speed_inputs"), function)(options, argument)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, text in PATHS.items():
        parser.add_argument(f"--{name}", type=lambda path: Path(path).absolute(), help=text)
    parser.add_argument(
        "--rows", nargs="*", choices=ROWS, default=list(ROWS), metavar="ROW", help=" ".join(ROWS)
    )
    parser.add_argument("--utterances", type=int, default=48, help="to transcribe, taken evenly")
    parser.add_argument("--repeats", type=int, help="processes, and so seeds, in place of each row's own")
    parser.add_argument("--flags", help="for every system, such as other sizes; the result is not stored")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "speed.json")
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs" / "benchmarks.md")
    return parser.parse_args()


def command_of(system: System, flags: str, names: Names) -> list[str | Path]:
    words = shlex.split(f"{system.command} {flags}")
    return [PEERS / word if word.endswith(".py") else word.format_map(names) for word in words]


@cache
def versions(python: str) -> dict[str, str]:
    installed = json.loads(run([python, "-c", LIST_VERSIONS])[0])
    return {name: version for name, version in installed.items() if name.lower() in PACKAGES.split()}


def summarize(row: Row, system: System, results: list[dict[str, Any]], names: Names) -> dict[str, Any]:
    if "texts" in (last := results[-1]):
        last = last | names.call("accuracy", last["texts"])
    program = shlex.split(system.command)[0]
    return {name: round(last[name], 4) for name in KEPT if name in last} | {
        "is_peer": system.is_peer,
        "seconds": round(statistics.median(result[row.figure] for result in results), 4),
        "each_seconds": [round(result[row.figure], 4) for result in results],
        "reached": [result["reached"] for result in results if "reached" in result],
        "peak_gigabytes": round(max(result["peak_gigabytes"] for result in results), 3),
        "versions": versions(program.format_map(names)) if program.endswith("python}") else {},
    }


def time_row(row: Row, names: Names, options: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """The systems' figures, and the peers that failed. Repeats take turns, as a machine's speed drifts."""
    results: dict[System, list[dict[str, Any]]] = {system: [] for system in row.systems}
    failed = []
    for names["repeat"] in range(1, 1 + (options.repeats or row.repeats)):
        for system in list(results):
            try:
                command = command_of(system, f"{row.flags} {options.flags or ''}", names)
                results[system].append(measure(command, cores=system.cores or row.cores))
            except (NotGiven, Failed, OSError) as error:
                reason = f"it needs --{error}" if isinstance(error, NotGiven) else str(error)
                if not system.is_peer or sum(each.is_peer for each in results) == 1:
                    raise Failed(reason) from error
                print(f"{system.name} is left out: {reason}", file=sys.stderr)
                failed += [] if isinstance(error, NotGiven) else [system.name]
                del results[system]
    return {system.name: summarize(row, system, each, names) for system, each in results.items()}, failed


def main() -> None:
    options, failures = read_options(), []
    for package in ("deep_speech", "seq2seq"):  # as pip has done for the peers
        compileall.compile_dir(HERE.parent / package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        names = Names(options, Path(scratch))
        for name in options.rows:
            row, started = ROWS[name], time.perf_counter()
            try:
                systems, failed = time_row(row, names, options)
            except Failed as error:
                print(f"{name} has no result: {error}", file=sys.stderr)
                failures.append(name)
                continue
            failures += [f"{name} ({peer})" for peer in failed]
            result = {"work": row.work, "date": str(datetime.date.today()), **processor(), "systems": systems}
            print(f"{table([result])}\n{name} took {time.perf_counter() - started:.0f} s.\n", flush=True)
            if not options.flags:
                merge_result(options.results, name, result)
    stored = read_results(options.results)
    if not options.flags and (rows := [stored[name] for name in ROWS if name in stored]):
        write_docs(rows, options.page)
    if failures:
        sys.exit(f"These failed: {', '.join(failures)}.")


if __name__ == "__main__":
    main()
