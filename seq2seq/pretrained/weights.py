"""The tensors of a base model: read one at a time, all accounted for, and written back."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from deep_speech.core.bases import CONFIG, SAFETENSORS, SMALL_FILES, Checkpoint
from deep_speech.core.errors import InputError, first_few
from deep_speech.core.files import write_text
from deep_speech.core.tensors import LazyArrays
from seq2seq.torch_files import read_torch

_FLOATS = (np.float16, ml_dtypes.bfloat16, np.float64)
_MEND = f"Its weights and its {CONFIG} do not belong together, or this variant is not supported."


def open_tensors(checkpoint: Checkpoint) -> Mapping[str, np.ndarray]:
    """Each is read when it is asked for, and floats come as float32."""
    readers: dict[str, Callable[[], np.ndarray]] = {}
    for path in checkpoint.weight_files:
        if path.suffix == ".safetensors":
            names = _in_safetensors(path, lambda file: file.keys())
            readers |= {name: partial(_read_safetensor, path, name) for name in names}
        else:
            readers |= {name: values.copy for name, values in read_torch(path).items()}
    return LazyArrays({name: partial(_as_float32, read) for name, read in readers.items()})


class BaseWeights:
    """Hands out a base model's tensors by name, less `prefix`, and notes which were taken."""

    def __init__(self, checkpoint: Checkpoint, prefix: str = "") -> None:
        self._owner, self._tensors = checkpoint.base.name, open_tensors(checkpoint)
        self._names = {name.removeprefix(prefix): name for name in self._tensors}
        self._taken: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def take(self, name: str, *shape: int) -> np.ndarray:
        if name not in self:
            raise InputError(f"{self._owner} lacks the weight {name}. {_MEND}")
        if (values := self._tensors[self._names[name]]).shape != shape:
            raise InputError(f"In {self._owner}, {name} has the shape {values.shape}, not {shape}. {_MEND}")
        if values.dtype != np.float32:
            raise InputError(f"{self._owner} is quantised, which is not supported. Name the original model.")
        self._taken.add(name)
        return values

    def load(self, variable: Any, name: str) -> None:
        shape = variable.shape[::-1] if _is_kernel(variable.path) else variable.shape
        assign(variable, reordered(variable.path, self.take(name, *shape)))

    def finish(self, ignored: str = "") -> None:
        """`ignored` is a regular expression for the names that this model rightly has no use for."""
        unused = [name for name in self._names if name not in self._taken and not re.fullmatch(ignored, name)]
        if unused:
            raise InputError(
                f"{self._owner} has weights that this model has no place for: {first_few(unused, 3)}. {_MEND}"
            )


def assign(variable: Any, values: np.ndarray) -> None:
    """In the variable's type, which is narrower for a frozen matrix."""
    variable.assign(values.astype(variable.dtype, copy=False))


def reordered(path: str, values: np.ndarray) -> np.ndarray:
    """A weight from our order of axes to PyTorch's, or back. Those of a kernel are reversed."""
    return values.T if _is_kernel(path) else values


def write_checkpoint(
    checkpoint: Checkpoint,
    folder: Path,
    arrays: Mapping[str, np.ndarray],
    files: Mapping[str, Any] | None = None,
) -> None:
    """A model like `checkpoint`, with `arrays` for its weights and `files` among its JSON files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in SMALL_FILES:
        if (checkpoint.folder / name).is_file():
            shutil.copyfile(checkpoint.folder / name, folder / name)
    files = {CONFIG: checkpoint.config, **(files or {})}
    files[CONFIG] = files[CONFIG] | {
        key: "float32" for key in ("dtype", "torch_dtype") if key in files[CONFIG]
    }
    for name, content in files.items():
        write_text(folder / name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
    in_order = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    try:
        save_file(in_order, folder / SAFETENSORS, metadata={"format": "pt"})
    except SafetensorError as error:
        raise InputError(f"{folder / SAFETENSORS} could not be written: {error}. Free some space.") from None
    shutil.copymode(folder / CONFIG, folder / SAFETENSORS)  # it was written for its owner alone


def _is_kernel(path: str) -> bool:
    return path.endswith("/kernel")


def _as_float32(read: Callable[[], np.ndarray]) -> np.ndarray:
    values = read()
    return values.astype(np.float32) if values.dtype in _FLOATS else values


def _read_safetensor(path: Path, name: str) -> np.ndarray:
    return _in_safetensors(path, lambda file: file.get_tensor(name))


def _in_safetensors(path: Path, read: Callable[[Any], Any]) -> Any:
    try:
        with safe_open(path, framework="numpy", backend="pread") as file:
            return read(file)
    except (SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Fetch it again; in a clone, with `git lfs pull`."
        ) from error
