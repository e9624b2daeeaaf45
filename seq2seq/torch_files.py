"""The tensors in a file of `torch.save`, read without PyTorch.

Such a file is a pickle, which may name any function to call. Here the few names that describe a tensor
stand for plain records, and every other name is refused. Nothing is imported on a file's behalf.
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.tensors import Arrays

MAX_BYTES = 8 << 30
_STREAM_MAGIC = 0x1950A86A20F9469CFC6C
_NUMBERS = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "BoolStorage": "?",
}


class _Storage(NamedTuple):
    kind: str
    key: str
    size: int

    @property
    def size_in_bytes(self) -> int:
        return self.size * np.dtype(_NUMBERS[self.kind]).itemsize


class _View(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RefusedName(pickle.UnpicklingError):
    pass


class _Unpickler(pickle.Unpickler):
    storages: dict[str, _Storage]

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _NUMBERS:
            return name
        # The functions are made afresh, since a pickle can set attributes on whatever it is given.
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda *parts: _View(*parts[:4]),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }
        if (dotted := f"{module}.{name}") not in allowed:
            raise _RefusedName(dotted)
        return allowed[dotted]

    def persistent_load(self, described: Any) -> _Storage:
        _, kind, key, _device, size, *part = described
        if any(part) or not _are_counts(size):
            raise ValueError(f"storage {key!r} is not a whole one")
        return self.storages.setdefault(key, _Storage(kind, key, size))


def read_torch(path: Path) -> Arrays:
    """The tensors of a saved dictionary, by name. They are read-only views, and may share memory."""
    with path.open("rb") as file:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB for a checkpoint.")
        start = file.read(32)
        if start.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is only a Git LFS pointer. Run `git lfs pull` in its folder.")
        file.seek(0)
        try:
            content, numbers = (_read_zip if start.startswith(b"PK") else _read_stream)(file, size)
            views = {name: view for name, view in dict.items(content) if isinstance(view, _View)}
            return {str(name): _array(name, view, numbers[view.storage]) for name, view in views.items()}
        except _RefusedName as error:
            raise InputError(
                f"{path} asks for {error}, which is not a tensor, so it was not loaded. "
                "Use a file that holds a state_dict and nothing else."
            ) from None
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(
                f"{path} is damaged, or is no dictionary of PyTorch tensors ({error}). Fetch it again."
            ) from error


def _read_zip(file: IO[bytes], size: int) -> tuple[Any, dict[_Storage, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > size:
            raise ValueError("it is a compressed archive")
        root = archive.namelist()[0].partition("/")[0]
        if f"{root}/byteorder" in archive.namelist() and archive.read(f"{root}/byteorder") != b"little":
            raise ValueError("its numbers are big-endian")
        content, storages = _unpickle(io.BytesIO(archive.read(f"{root}/data.pkl")))
        return content, {
            one: _numbers(one, archive.read(f"{root}/data/{key}")) for key, one in storages.items()
        }


def _read_stream(file: IO[bytes], size: int) -> tuple[Any, dict[_Storage, np.ndarray]]:
    """The format before PyTorch 1.6: five pickles, and then each storage's size and numbers."""
    if _unpickle(file)[0] != _STREAM_MAGIC:
        raise ValueError("it does not begin like one")
    _version, _machine, (content, storages), (keys, _) = (_unpickle(file) for _ in range(4))
    numbers = {}
    for storage in map(storages.__getitem__, keys):
        file.seek(8, io.SEEK_CUR)
        numbers[storage] = _numbers(storage, file.read(min(storage.size_in_bytes, size)))
    return content, numbers


def _unpickle(file: IO[bytes]) -> tuple[Any, dict[str, _Storage]]:
    start = file.tell()
    # Python sizes a table by the largest such index, so a few bytes could claim gigabytes.
    for operation, index, place in pickletools.genops(file):
        if operation.name.endswith("PUT") and index > place:  # type: ignore[operator]
            raise ValueError("its pickle refers to more objects than it holds")
    end = file.tell()
    file.seek(start)
    unpickler = _Unpickler(io.BytesIO(file.read(end - start)))
    unpickler.storages = {}
    return unpickler.load(), unpickler.storages


def _numbers(storage: _Storage, content: bytes) -> np.ndarray:
    if len(content) != storage.size_in_bytes:
        raise ValueError(f"storage {storage.key} has {len(content)} bytes for {storage.size} numbers")
    numbers = np.frombuffer(content, _NUMBERS[storage.kind])
    is_bfloat = storage.kind == "BFloat16Storage"  # the upper half of a float32
    return (numbers.astype(np.uint32) << 16).view(np.float32) if is_bfloat else numbers


def _array(name: str, view: _View, numbers: np.ndarray) -> np.ndarray:
    _, offset, shape, strides = view
    if not _are_counts(offset, *shape, *strides) or len(shape) != len(strides):
        raise ValueError(f"{name} has an impossible offset, shape or stride")
    if 0 in shape:
        return np.empty(shape, numbers.dtype)
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if last >= len(numbers) or math.prod(shape) > len(numbers):
        raise ValueError(f"{name} reaches beyond its storage")
    steps = [stride * numbers.itemsize for stride in strides]
    return np.lib.stride_tricks.as_strided(numbers[offset:], shape, steps, writeable=False)


def _are_counts(*values: Any) -> bool:
    return all(type(value) is int and value >= 0 for value in values)
