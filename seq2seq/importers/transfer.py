"""Moves PyTorch's layers into ours, one at a time, and accounts for every tensor."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from deep_speech.core.errors import InputError, first_few
from deep_speech.core.tensors import Arrays

# Our scopes to the peer's modules. Each {} stands for an index, which a function takes as an argument.
Names = Mapping[str, str | Callable[..., str]]

# Tensors that were never learnt: sinusoids, mel filters, and the SLi-GRU's zero state and dropout masks.
BUFFERS = re.compile(
    r"(.*\.)?(positional_encoding(_decoder)?\.(pe|inv_freq)|logmel\.melmat|h_init|drop_masks|drop_mask_te)"
)
_MEND = "Give the --recipe and the tokenizer that it was trained with, and any other sizes with --set."


def under(ours: str, theirs: str, names: Mapping[str, str]) -> dict[str, str]:
    return {ours + part: theirs + module for part, module in names.items()}


class Transfer:
    """Each method takes our scope and the sizes that our layer has."""

    def __init__(self, path: Path, tensors: Arrays, names: Names) -> None:
        self._path, self._tensors, self._names = path, tensors, names
        self._unused = dict.fromkeys(name for name in tensors if not BUFFERS.fullmatch(name))
        self._weights: Arrays = {}

    def finish(self) -> Arrays:
        if unused := list(self._unused):
            raise InputError(
                f"{self._path} holds weights that this model has no place for: "
                f"{first_few(unused, 3)}. {_MEND}"
            )
        return self._weights

    def take(self, scope: str, name: str, *shape: int) -> np.ndarray:
        """The tensor `name` of the peer's module for `scope`."""
        module = self._names.get(re.sub(r"\d+", "{}", scope))
        if module is None:
            raise InputError(f"No model like that of {self._path} has the recipe's {scope}. {_MEND}")
        indices = map(int, re.findall(r"\d+", scope))
        key = f"{module(*indices) if callable(module) else module.format(*indices)}.{name}"
        if key not in self._tensors:
            raise InputError(f"{self._path} lacks the weight {key}. {_MEND}")
        if (values := self._tensors[key]).shape != shape:
            raise InputError(f"{self._path}: {key} has the shape {values.shape}, not {shape}. {_MEND}")
        values = values.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise InputError(
                f"{self._path}: {key} holds numbers that are not finite. Use another checkpoint."
            )
        self._unused.pop(key, None)
        return values

    def put(self, scope: str, **weights: np.ndarray) -> None:
        self._weights.update({f"{scope}/{name}": values for name, values in weights.items()})

    def dense(
        self, scope: str, inputs: int, outputs: int, bias: bool = True, pointwise: bool = False
    ) -> None:
        """`pointwise` is a convolution of width 1."""
        kernel = self.take(scope, "weight", outputs, inputs, *[1] * pointwise)
        self.put(scope, kernel=kernel.reshape(outputs, inputs).T)
        if bias:
            self.put(scope, bias=self.take(scope, "bias", outputs))

    def embedding(self, scope: str, classes: int, size: int) -> None:
        self.put(scope, table=self.take(scope, "weight", classes, size))

    def norm(self, scope: str, *shape: int) -> None:
        scale, offset = (self.take(scope, name, *shape).ravel() for name in ("weight", "bias"))
        self.put(scope, scale=scale, offset=offset)

    def batch_norm(self, scope: str, size: int) -> None:
        self.norm(scope, size)
        mean, variance = (self.take(scope, name, size) for name in ("running_mean", "running_var"))
        updates = self.take(scope, "num_batches_tracked")
        self.put(scope, moving_mean=mean, moving_variance=variance, updates=updates)

    def convolution(self, scope: str, inputs: int, outputs: int, size: int, time_first: bool = False) -> None:
        filters = self.take(scope, "weight", outputs, inputs, size, size)
        filters = filters.transpose((2, 3, 1, 0) if time_first else (3, 2, 1, 0))
        self.put(scope, filters=filters, bias=self.take(scope, "bias", outputs))

    def depthwise(self, scope: str, channels: int, size: int) -> None:
        taps = self.take(scope, "weight", channels, 1, size)[:, 0].T
        self.put(scope, taps=taps, bias=self.take(scope, "bias", channels))

    def lstm(self, scope: str, layer: int, inputs: int, units: int, direction: str) -> list[np.ndarray]:
        """Moves the kernels, and gives the two biases. `layer` counts within the peer's module."""
        ending = f"l{layer}_reverse" if direction == "backward" else f"l{layer}"
        self.put(
            f"{scope}/{direction}/lstm_cell",
            kernel=self.take(scope, f"weight_ih_{ending}", 4 * units, inputs).T,
            recurrent_kernel=self.take(scope, f"weight_hh_{ending}", 4 * units, units).T,
        )
        return [self.take(scope, f"bias_{part}_{ending}", 4 * units) for part in ("ih", "hh")]
