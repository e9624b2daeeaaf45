"""A JSON file of named results, to which several processes may add."""

import fcntl
import json
import os
from pathlib import Path
from typing import Any

from deep_speech.core.files import write_text


def read_results(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def merge_result(path: Path, name: str, result: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)  # locking it leaves no file behind
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        write_text(path, json.dumps(read_results(path) | {name: result}, indent=1) + "\n")
    finally:
        os.close(folder)
