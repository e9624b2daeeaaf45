"""Running a whole process and measuring it from outside. Linux only."""

import json
import os
import platform
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent / "peers"
SECONDS_BETWEEN_SAMPLES = 2

Command = Sequence[str | Path]


class Failed(SystemExit):
    """A measurement that gave no figure, and why."""


def measure(command: Command, folder: Path | None = None, cores: int | None = None) -> dict[str, Any]:
    """The command's closing line of JSON, if it has one, and what `run` measured."""
    output, measured = run(command, folder, cores)
    closing = output.rstrip().rpartition("\n")[2]
    return (json.loads(closing) if closing.startswith("{") else {}) | measured


def run(command: Command, folder: Path | None = None, cores: int | None = None) -> tuple[str, dict[str, Any]]:
    """The output, with the process's times, its peak memory and `resident`: pairs of seconds and gigabytes.

    Without `folder` it runs in an empty one, so it finds nothing that an earlier run left.
    Linux counts the caller's own peak as the least that the process can have.
    """
    pinned = ["taskset", "--cpu-list", ",".join(map(str, usable_cores()[:cores]))] if cores else []
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        started = time.perf_counter()
        with subprocess.Popen(
            [*pinned, *command], cwd=folder or empty, stdout=output, stderr=errors
        ) as process:
            resident: list[tuple[float, float]] = []
            ended = threading.Event()
            threading.Thread(
                target=_sample, args=(process.pid, started, ended, resident), daemon=True
            ).start()
            _, status, usage = os.wait4(process.pid, 0)
            ended.set()
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            raise Failed(f"{' '.join(map(str, command))} failed:\n{errors.read()[-2000:]}")
        return output.read(), {
            "process_seconds": seconds,
            "processor_seconds": usage.ru_utime + usage.ru_stime,
            "peak_gigabytes": usage.ru_maxrss * 1024 / 1e9,
            "resident": resident,
        }


def memory_spread(resident: Sequence[Sequence[float]], from_seconds: float) -> dict[str, float] | None:
    """How far resident memory moved from then on. The last sample may show the exit, and is left out."""
    sizes = [gigabytes for seconds, gigabytes in resident[:-1] if seconds >= from_seconds]
    if not sizes:
        return None
    return {"lowest": min(sizes), "highest": max(sizes), "spread": max(sizes) / min(sizes) - 1}


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def processor() -> dict[str, Any]:
    described = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = described.get("model name", platform.machine())
    return {
        "processor": f"{name} (family {described.get('cpu family')}, model {described.get('model')})",
        "cores": len(usable_cores()),
        "bfloat16": bool({"avx512_bf16", "amx_bf16"} & set(described.get("flags", "").split())),
    }


def fastest_precision() -> str:
    """For the peers. Without instructions for it, bfloat16 is many times slower."""
    return "bfloat16" if processor()["bfloat16"] else "float32"


def _sample(pid: int, started: float, ended: threading.Event, samples: list[tuple[float, float]]) -> None:
    with suppress(FileNotFoundError, ProcessLookupError):  # it ended just now
        while not ended.wait(SECONDS_BETWEEN_SAMPLES):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            gigabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e9
            samples.append((round(time.perf_counter() - started, 1), round(gigabytes, 4)))
