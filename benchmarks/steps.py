"""What the benchmarks of one training step share: their flags and their table."""

import argparse
from pathlib import Path

from measure import measure

PEERS = Path(__file__).resolve().parent / "peers"


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("--steps", type=int, default=5, help="timed steps, after one to warm up")
    return parser


def compare(commands: dict[str, list], options: argparse.Namespace) -> None:
    """Runs each command in turn, and prints a row for it."""
    sizes = [f"--{name}={getattr(options, name)}" for name in ("batch", "seconds", "steps")]

    print(
        "| System | Median step (s) | Against the first | First step (s) | Peak GB |\n|---|---|---|---|---|"
    )
    steps = []
    for name, command in commands.items():
        result = measure([*command, *sizes])
        steps.append(result["step_seconds"])
        figures = f"{steps[-1]:.2f} | {steps[-1] / steps[0]:.2f}x | {result['first_step_seconds']:.1f}"
        print(f"| {name} | {figures} | {result['peak_gigabytes']:.1f} |", flush=True)
