"""Named arrays in a safetensors file, which unlike a pickle cannot run code."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing

Arrays = dict[str, np.ndarray]


def write_tensors(path: Path, arrays: Arrays, notes: Mapping[str, Any] | None = None) -> None:
    """Replaces the file in one step, so the previous one survives a kill or a full disk."""
    try:
        with replacing(path) as scratch:
            # Not `save_file`, whose file only its owner can read.
            in_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
            scratch.write_bytes(save(in_order, metadata={"notes": json.dumps(notes or {})}))
    except OSError as error:
        raise InputError(
            f"{path} could not be written: {error}. Any earlier version of it is intact. "
            "Free some disk space, then run the same command again."
        ) from error


def read_tensors(path: Path) -> tuple[Arrays, dict[str, Any]]:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in list(file.keys())}, _notes(file)


def read_notes(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        return _notes(file)


def _notes(file: Any) -> dict[str, Any]:
    return json.loads((file.metadata() or {}).get("notes", "{}"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, framework="numpy") as file:
            yield file
    except (SafetensorError, OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Restore it from a copy.") from error


def values_of(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign_all(variables: Mapping[str, Any], arrays: Arrays, source: Path | str) -> None:
    """Sets every variable, or none: a missing, unused or misshapen array is an error."""
    for name in sorted(variables.keys() | arrays.keys()):
        wanted = tuple(variables[name].shape) if name in variables else None
        found = arrays[name].shape if name in arrays else None
        if wanted != found:
            raise InputError(
                f"The weights in {source} do not fit this model: for {name} the model has "
                f"{'nothing' if wanted is None else wanted} and the file "
                f"{'nothing' if found is None else found}. "
                "Use the recipe and the vocabulary that they were trained with."
            )
    for name, variable in variables.items():
        variable.assign(arrays[name])
