"""Named arrays in a safetensors file, which unlike a pickle cannot run code."""

import json
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from deep_speech.core.errors import InputError
from deep_speech.core.files import replacing

Arrays = MutableMapping[str, np.ndarray]


class LazyArrays(Arrays):
    """Each is read whenever it is asked for, so a model's weights need not lie in memory twice."""

    def __init__(self, readers: Mapping[str, Callable[[], np.ndarray]]) -> None:
        self._readers = dict(readers)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._readers[name]()

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self._readers[name] = lambda: values

    def __delitem__(self, name: str) -> None:
        del self._readers[name]

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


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


def lazy_tensors(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the notes. The file stays open, so the arrays outlast its being replaced or deleted."""
    with _reading(path):
        # Not mapped, as the pages of a mapped file count as this process's memory.
        file = safe_open(path, framework="numpy", backend="pread")
        names, notes = file.keys(), json.loads((file.metadata() or {}).get("notes", "{}"))

    def read(name: str) -> np.ndarray:
        with _reading(path):
            return file.get_tensor(name)

    return LazyArrays({name: partial(read, name) for name in names}), notes


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    arrays, notes = lazy_tensors(path)
    return dict(arrays), notes


def read_notes(path: Path) -> dict[str, Any]:
    return lazy_tensors(path)[1]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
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
