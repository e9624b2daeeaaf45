"""Whether the fast recipes carry over to read speech: the dev CER over time, beside the PyTorch baseline.

Each system trains for the same minutes, start-up included, with its decay following the clock, and is
evaluated greedily after each epoch. Results are merged into a file, so systems can run one at a time,
or side by side under `taskset`: their thread counts follow the cores that they may use.
With `--systems` alone, it only prints what the file holds.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import PEERS, fastest_precision, measure, memory_spread, processor
from results import merge_result, read_results

BASELINE = "pytorch"
SYSTEMS = ("ds2_fast", "seq2seq_fast", BASELINE)
SETTLING_SHARE = 1 / 6  # of the run, before which memory may still grow: 5 minutes of 30
CURVE_POINTS = 6

Run = dict[str, Any]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, help="a manifest, such as mini LibriSpeech's")
    parser.add_argument("--dev", type=Path)
    parser.add_argument("--peer_python", type=Path, help="a Python with benchmarks/requirements.txt")
    parser.add_argument("--systems", nargs="*", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], help="a change to our recipes, as in `train`")
    parser.add_argument("--runs", type=Path, help="keep our run folders here, which must not hold them yet")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results" / "carry_over.json")
    options = parser.parse_args()
    if options.systems and not (options.train and options.dev):
        parser.error("training needs --train and --dev")
    if BASELINE in options.systems and not options.peer_python:
        parser.error("the baseline needs --peer_python")
    if options.runs and any((options.runs / system).exists() for system in options.systems):
        parser.error(f"{options.runs} holds a run of these systems, which would resume")
    return options


def train(system: str, options: argparse.Namespace, runs: Path) -> Run:
    train, dev = options.train.absolute(), options.dev.absolute()
    flags = [f"--max_minutes={options.minutes}", f"--seed={options.seed}"]
    if system == BASELINE:
        command = [options.peer_python.absolute(), PEERS / "torch_baseline.py"]
        flags += [f"--train={train}", f"--dev={dev}", f"--precision={fastest_precision()}"]
        result = measure([*command, *flags])
        evaluations = result["evaluations"]
    else:
        command = [sys.executable, "-m", "deep_speech", "train", f"--recipe={system}"]
        flags += [f"--train_data_dir={train}", f"--eval_data_dir={dev}", f"--model_dir={runs / system}"]
        result = measure([*command, *flags, *(f"--set={change}" for change in options.set)])
        records = map(json.loads, (runs / system / "log.jsonl").read_text().splitlines())
        evaluations = [record for record in records if record["event"] == "evaluation"]
    figures = ("seconds", "epoch", "cer", "wer")
    return processor() | {
        "minutes": options.minutes,
        "seed": options.seed,
        "changes": [] if system == BASELINE else options.set,
        "process_seconds": round(result["process_seconds"], 1),
        "processor_seconds": round(result["processor_seconds"], 1),
        "peak_gigabytes": round(result["peak_gigabytes"], 3),
        "memory": memory_spread(result["resident"], 60 * options.minutes * SETTLING_SHARE),
        "evaluations": [{name: round(each[name], 4) for name in figures} for each in evaluations],
    }


def time_to_match(run: Run, baseline: Run | None) -> str:
    """When a run first had the baseline's final CER. Only runs on the same terms are compared."""
    if not baseline or any(run[key] != baseline[key] for key in ("minutes", "cores", "processor")):
        return "no baseline on the same terms"
    goal = baseline["evaluations"][-1]
    seconds = next((each["seconds"] for each in run["evaluations"] if each["cer"] <= goal["cer"]), None)
    return (
        "never"
        if seconds is None
        else f"{seconds / 60:.1f} min ({seconds / goal['seconds']:.0%} of its time)"
    )


def summary(runs: dict[str, Run]) -> str:
    lines = [
        "| System | Minutes | Cores | Epochs | CER | WER | Has the baseline's final CER after | Peak GB "
        "| Resident GB, without the first sixth |",
        "|---" * 9 + "|",
    ]
    for system, run in runs.items():
        last, memory = run["evaluations"][-1], run["memory"]
        matched = "" if system == BASELINE else time_to_match(run, runs.get(BASELINE))
        drift = "{lowest:.2f} to {highest:.2f} ({spread:.1%})".format(**memory) if memory else ""
        lines.append(
            f"| `{system}` | {run['minutes']:g} | {run['cores']} | {last['epoch']:.1f} | {last['cer']:.1%} "
            f"| {last['wer']:.1%} | {matched} | {run['peak_gigabytes']:.2f} | {drift} |"
        )
    return "\n".join(lines)


def curves(runs: dict[str, Run]) -> str:
    """Each system's latest CER at evenly spaced times. The last column is its end."""
    longest = max(run["minutes"] for run in runs.values())
    times = [longest * point / CURVE_POINTS for point in range(1, CURVE_POINTS)]
    lines = [f"| CER after | {' | '.join(f'{minutes:.3g} min' for minutes in times)} | The end |"]
    lines.append("|---" * (CURVE_POINTS + 1) + "|")
    for system, run in runs.items():
        cells = []
        for minutes in [*times, float("inf")]:
            so_far = [each["cer"] for each in run["evaluations"] if each["seconds"] <= 60 * minutes]
            cells.append(f"{so_far[-1]:.1%}" if so_far else "")
        lines.append(f"| `{system}` | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    options = read_options()
    with tempfile.TemporaryDirectory() as scratch:
        for system in options.systems:
            run = train(system, options, (options.runs or Path(scratch)).absolute())
            merge_result(options.results, system, run)
    if not (runs := read_results(options.results)):
        raise SystemExit(f"{options.results} holds no runs.")
    print(summary(runs), curves(runs), sep="\n\n")


if __name__ == "__main__":
    main()
