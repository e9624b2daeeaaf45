"""Two workers on loopback, through faults and wrong set-ups. Prints one line of JSON for each scenario.

python -m benchmarks.worker_faults [SCENARIO ...]
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tests.stored.examples import BASES
from tests.support import PROGRAM, TINY, checkpoint, data_flags, demo_rows, last_json, log_records

Outcome = dict[str, Any]
Act = Callable[[list[subprocess.Popen]], None]

ENDLESS = ["--train_epochs=100000", "--epochs_between_evals=1000"]
SEQ2SEQ = [
    *("--recipe=seq2seq_fast", "--batch_size=4", "--set=model.width=16", "--set=model.encoder_layers=1"),
    *("--set=tokens.kind=bpe", "--set=tokens.size=40"),
]
COMPARABLE = [
    *("--precision=float32", "--train_epochs=1", "--set=model.dropout=0", "--set=optimizer.epsilon=1e-4"),
    "--set=optimizer.warmup_steps=2",
]


def free_ports() -> int:
    """The first of two in a row."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as first:
            port = first.getsockname()[1]
            with socket.create_server(("127.0.0.1", port + 1)):
                return port


def variables(rank: int, port: int, slurm: bool) -> dict[str, str]:
    if not slurm:
        cluster = {"worker": [f"127.0.0.1:{port + each}" for each in range(2)]}
        return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": rank}})}
    step = {"STEP_NUM_TASKS": 2, "STEP_NODELIST": "127.0.0.1", "STEP_TASKS_PER_NODE": 2, "JOB_ID": 7}
    step |= {"STEP_ID": 0, "NODEID": 0, "LOCALID": rank, "PROCID": rank}
    return {f"SLURM_{name}": str(value) for name, value in step.items()} | {"DEEP_SPEECH_PORT": str(port)}


def job(
    commands: Sequence[list[str]], act: Act | None = None, slurm: bool = False, places: Sequence[str] = ".."
) -> Outcome:
    """Runs a worker for each command. The seconds count from the end of `act`."""
    port, processes = free_ports(), []
    with ExitStack() as stack:
        for rank, command in enumerate(commands):
            process = subprocess.Popen(
                [*PROGRAM, *command],
                env=os.environ | variables(rank, port, slurm),
                cwd=places[rank],
                stdout=stack.enter_context(open(f"{rank}.out", "w")),
                stderr=stack.enter_context(open(f"{rank}.err", "w")),
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        if act:
            act(processes)
        began = time.monotonic()
        statuses = [process.wait(900) for process in processes]
    ranks = range(len(commands))
    errors = [Path(f"{rank}.err").read_text() for rank in ranks]
    return {
        "statuses": statuses,
        "seconds": round(time.monotonic() - began, 1),
        "outputs": [Path(f"{rank}.out").read_text().strip() for rank in ranks],
        "errors": [text if "Traceback" in text else text.partition("error: ")[2] for text in errors],
        "weights_differed": "weights differ" in errors[0],
    }


def wait_for(text: str, path: str, processes: list[subprocess.Popen]) -> None:
    while all(process.poll() is None for process in processes):
        if Path(path).exists() and text in Path(path).read_text():
            return
        time.sleep(0.01)


def training(*flags: str, dev: int = 5) -> list[str]:
    return ["train", *TINY, *data_flags(Path.cwd(), 9, dev), "--model_dir=run", *flags]


def signalled(number: int, ranks: Sequence[int], slurm: bool = False) -> Outcome:
    def act(processes: list[subprocess.Popen]) -> None:
        wait_for('"train"', "run/log.jsonl", processes)
        for rank in ranks:
            processes[rank].send_signal(number)

    outcome = job([training(*ENDLESS)] * 2, act, slurm)
    saved = checkpoint(Path("run"))[1]["progress"]["step"] if number == signal.SIGTERM else None
    return outcome | {"saved_step": saved}


def frozen(rank: int) -> Outcome:
    """As when a machine or its link fails: no connection closes, and nothing answers."""
    waited = []

    def act(processes: list[subprocess.Popen]) -> None:
        wait_for('"train"', "run/log.jsonl", processes)
        processes[rank].send_signal(signal.SIGSTOP)
        began = time.monotonic()
        processes[1 - rank].wait(300)
        waited.append(round(time.monotonic() - began, 1))
        processes[rank].kill()

    return job([training(*ENDLESS)] * 2, act) | {"seconds": waited[0]}


def sigterm_in_evaluation() -> Outcome:
    def act(processes: list[subprocess.Popen]) -> None:
        while processes[0].poll() is None and not Path("run/checkpoint.safetensors").exists():
            time.sleep(0.01)
        processes[1].terminate()

    outcome = job([training("--train_epochs=1")] * 2, act)
    return outcome | {"evaluations": len(log_records(Path("run"), "evaluation"))}


def sigterm_while_joining() -> Outcome:
    def act(processes: list[subprocess.Popen]) -> None:
        wait_for("Waiting", "0.err", processes)
        time.sleep(5)
        processes[0].terminate()

    return job([training()], act)


def other_data() -> Outcome:
    Path("other").mkdir()
    return job([training(), training(*data_flags(Path("other"), 8, 5))])


def unshared_folder() -> Outcome:
    Path("elsewhere").mkdir()
    return job([training()] * 2, places=[".", "elsewhere"])


def minutes_tests_and_export() -> Outcome:
    flags = training(*ENDLESS, "--max_minutes=1", "--test_data_dir=dev.tsv", "--export_dir=exported", dev=1)
    return job([flags] * 2) | {"exported": sorted(os.listdir("exported"))}


def against_one_process(command: list[str], folder_flag: str) -> Outcome:
    outcome = job([[*command, *COMPARABLE, f"--{folder_flag}=run"]] * 2)
    if any(outcome["statuses"]):
        return outcome
    alone = subprocess.run(
        [*PROGRAM, *command, *COMPARABLE, f"--{folder_flag}=alone"],
        capture_output=True,
        text=True,
        check=True,
    )
    found, wanted = checkpoint(Path("run"))[0], checkpoint(Path("alone"))[0]
    gap = max(
        float(np.abs(found[name] - wanted[name]).max()) for name in wanted if name.startswith("weight/")
    )
    return outcome | {"alone": last_json(alone.stdout), "largest_weight_difference": gap}


def language_model() -> Outcome:
    for split, count in (("train", 200), ("dev", 100)):
        Path(f"{split}.txt").write_text("".join(f"{text}\n" for _, text in demo_rows("train", count)))
    flags = ["--recipe=lm_fast", "--text=train.txt", "--eval_text=dev.txt", "--set=model.rnn_size=16"]
    return against_one_process(["train_lm", *flags], "out")


def base_in_bfloat16() -> Outcome:
    """As a pretrained model trains on recent GPUs."""
    flags = ["--recipe=speechllm_e2e", *(f"--{flag}={path}" for flag, path in BASES.items())]
    flags += ["--precision=bfloat16", "--train_epochs=1", "--beam_size=1", "--set=model.stacked_frames=2"]
    return job([["train", *flags, *data_flags(Path.cwd(), 3, 1), "--model_dir=run"]] * 2)


SCENARIOS: dict[str, Callable[[], Outcome]] = {
    "seq2seq": lambda: against_one_process(["train", *SEQ2SEQ, *data_flags(Path.cwd(), 17, 5)], "model_dir"),
    "language_model": language_model,
    "base_in_bfloat16": base_in_bfloat16,
    "sigterm_to_one": lambda: signalled(signal.SIGTERM, [1]),
    "sigterm_to_all_under_slurm": lambda: signalled(signal.SIGTERM, [0, 1], slurm=True),
    "sigterm_in_evaluation": sigterm_in_evaluation,
    "sigterm_while_joining": sigterm_while_joining,
    "chief_killed": lambda: signalled(signal.SIGKILL, [0]),
    "worker_frozen": lambda: frozen(1),
    "chief_frozen": lambda: frozen(0),
    "other_command": lambda: job([training(), training("--seed=5")]),
    "other_data": other_data,
    "bad_input_on_one": lambda: job([training(), training("--eval_data_dir=missing.tsv")]),
    "unshared_folder": unshared_folder,
    "minutes_tests_and_export": minutes_tests_and_export,
}


def main() -> None:
    for name in sys.argv[1:] or SCENARIOS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(json.dumps({"scenario": name, **SCENARIOS[name]()}), flush=True)


if __name__ == "__main__":
    main()
