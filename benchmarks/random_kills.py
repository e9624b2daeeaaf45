"""Kills one run at random moments, and compares its weights with an uninterrupted run's, bit for bit.

A save takes milliseconds, so moments drawn evenly over time would nearly all fall in start-up. Each kill
therefore draws a phase and a step. From that step on, the process is frozen at random moments, and gets
SIGKILL at the first one that falls in that phase. The phase is read from the run folder, not from the code.

python -m benchmarks.random_kills [--kills=30] [--seed=0]
"""

import argparse
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from deep_speech.core.folder import BEST, CHECKPOINT, EPOCHS, LOG, WEIGHTS
from deep_speech.core.tensors import read_notes, read_tensors
from tests.support import PROGRAM, data_flags

ROWS, BATCH_SIZE, EPOCH_COUNT = 48, 8, 50
EPOCH_STEPS = ROWS // BATCH_SIZE
STEPS = EPOCH_COUNT * EPOCH_STEPS
TRAINING = [
    *("train", "--recipe=ds2_fast", "--rnn_hidden_size=32", "--rnn_hidden_layers=1"),  # with its dropout
    *(f"--batch_size={BATCH_SIZE}", f"--train_epochs={EPOCH_COUNT}", "--set=run.checkpoint_minutes=0.003"),
    *("--set=augmentation.speeds=[0.9,1,1.1]", "--set=augmentation.ramp_steps=0"),
    "--set=optimizer.average_epochs=3",
]
START_UP, STEPPING, EVALUATING, AVERAGING = "start-up", "steps", "evaluation", "scoring the average"
WRITING = {"saving a checkpoint": ".", "writing the best model": BEST, "keeping an epoch": EPOCHS}
PHASES = [START_UP, STEPPING, EVALUATING, *WRITING]
PATIENCE_STEPS = 3 * EPOCH_STEPS  # an evaluation may bring no best model; then any phase will do


class Attempt:
    """One process of the run, seen from outside."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self._folder, self._logged = folder, len(self._records(folder))
        self._left_over = self._half_written()
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def saved_step(self) -> int:
        path = self._folder / CHECKPOINT
        return read_notes(path)["progress"]["step"] if path.exists() else 0

    def phase(self) -> str:
        records, step = self._records(self._folder), self.saved_step()
        if len(records) == self._logged:
            return START_UP
        for phase, _ in self._half_written() - self._left_over:
            return phase
        is_evaluated = any(each["event"] == "evaluation" and each["global_step"] == step for each in records)
        if step and not step % EPOCH_STEPS and not is_evaluated:
            return EVALUATING
        return AVERAGING if step == STEPS else STEPPING

    def kill(self, phase: str, step: int, start_up_seconds: float, draws: random.Random) -> str:
        """Returns the phase in which the process died."""
        deadline = time.monotonic() + draws.uniform(0, start_up_seconds)
        while self.process.poll() is None and (
            time.monotonic() < deadline and self.phase() == START_UP
            if phase == START_UP
            else self.saved_step() < step or self.phase() == START_UP
        ):
            time.sleep(0.02)
        give_up = min(self.saved_step() + PATIENCE_STEPS, STEPS - EPOCH_STEPS)
        while self.process.poll() is None:
            self.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            found = self.phase()
            if phase in (found, START_UP) or (phase != AVERAGING and self.saved_step() >= give_up):
                self.process.kill()
                break
            self.process.send_signal(signal.SIGCONT)
            time.sleep(draws.expovariate(1 / (0.002 if phase in WRITING else 0.02)))
        if self.process.wait() != -signal.SIGKILL:
            raise SystemExit(f"The run ended before its kill:\n{self.process.communicate()[1]}")
        return found

    def _half_written(self) -> set[tuple[str, int]]:
        found = set()
        for phase, place in WRITING.items():
            pattern = f".{CHECKPOINT}.partial" if place == "." else f"{place}/.*.partial"
            for path in self._folder.glob(pattern):
                with suppress(FileNotFoundError):
                    found.add((phase, path.stat().st_mtime_ns))
        return found

    @staticmethod
    def _records(folder: Path) -> list[dict]:
        text = (folder / LOG).read_text() if (folder / LOG).exists() else ""
        return list(map(json.loads, text.split("\n")[:-1]))


def finish(attempt: Attempt) -> None:
    errors = attempt.process.communicate()[1]
    if attempt.process.returncode:
        raise SystemExit(errors)


def differences(one: Path, other: Path) -> tuple[list[str], int]:
    """The arrays whose bytes differ, and how many there are in all."""
    first, second = (
        {name: values.tobytes() for name, values in read_tensors(path)[0].items()} for path in (one, other)
    )
    return sorted(name for name in first | second if first.get(name) != second.get(name)), len(first | second)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    draws, count = random.Random(options.seed), options.kills - 1
    phases = draws.sample([PHASES[kill % len(PHASES)] for kill in range(count)], count)
    steps = [int((kill + draws.random()) / count * 0.8 * STEPS) for kill in range(count)]

    with tempfile.TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        command = [*PROGRAM, *TRAINING, *data_flags(Path(scratch), ROWS, 12)]
        began, attempt = time.monotonic(), Attempt([*command, f"--model_dir={whole}"], whole)
        while attempt.process.poll() is None and attempt.phase() == START_UP:
            time.sleep(0.05)
        start_up_seconds = time.monotonic() - began
        finish(attempt)

        command, deaths = [*command, f"--model_dir={killed}"], []
        print(f"| Kill | Phase | Checkpoint's step, of {STEPS} |\n|---|---|---|")
        for phase, step in [*zip(phases, steps, strict=True), (AVERAGING, STEPS)]:
            attempt = Attempt(command, killed)
            found = attempt.kill(
                phase, max(step, attempt.saved_step() + 1) if step < STEPS else step, start_up_seconds, draws
            )
            deaths.append((found, attempt.saved_step()))
            print(f"| {len(deaths)} | {found} | {deaths[-1][1]} |", flush=True)
        finish(Attempt(command, killed))
        files = [Path(CHECKPOINT), Path(BEST, WEIGHTS)]
        files += [path.relative_to(whole) for path in sorted((whole / EPOCHS).glob("step-*"))]
        compared = {str(name): differences(whole / name, killed / name) for name in files}
        left_over = [str(path.relative_to(killed)) for path in killed.rglob("*.partial")]

    differing = {name: arrays for name, (arrays, _) in compared.items() if arrays}
    summary = {
        "kills": len(deaths),
        "phases": Counter(phase for phase, _ in deaths),
        "distinct_steps": len({step for _, step in deaths}),
        "arrays": sum(count for _, count in compared.values()),
        "differing": differing,
        "left_over": left_over,
    }
    print(json.dumps(summary))
    raise SystemExit(bool(differing))


if __name__ == "__main__":
    main()
