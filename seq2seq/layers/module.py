"""The base of every layer here: its sizes are known when it is made, so its weights exist at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import keras
import numpy as np
import tensorflow as tf

# Draws a weight's first values: (generator, shape) to an array.
Start = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


@dataclass(frozen=True)
class Scope:
    """A layer's place in its model. `scope / "query"` is the place of one of its parts."""

    name: str
    precision: str = "float32"
    random: np.random.Generator | None = None  # None when the weights are about to be loaded
    frozen: bool = False  # never trained, so the matrices are kept in the type in which they multiply
    decodes_only: bool = False  # likewise, though its weights are still those that a run stores

    @classmethod
    def root(cls, precision: str, seed: int | None) -> Self:
        if seed is not None:
            keras.utils.set_random_seed(seed)  # for the stock layers
        return cls(
            "", precision, None if seed is None else np.random.default_rng(seed), decodes_only=seed is None
        )

    def __truediv__(self, part: str | int) -> Self:
        return replace(self, name=f"{self.name}.{part}" if self.name else str(part))

    @property
    def policy(self) -> str:
        return self.precision if self.precision == "float32" else f"mixed_{self.precision}"


class Module(keras.layers.Layer):
    """A weight's path is its layer's dotted scope, a slash and its own name. Trained weights are float32."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(name=scope.name or "model", dtype=scope.policy, autocast=False)
        self._random, self._frozen = scope.random, scope.frozen
        self._is_narrow = scope.frozen or scope.decodes_only

    def __call__(self, *arguments, **options):  # type: ignore[no-untyped-def]
        # Keras's own wrapper builds, casts and passes masks on. None of that is wanted, and it slows tracing.
        return self.call(*arguments, **options)

    def weight(
        self, name: str, shape: tuple[int, ...], start: Start | float, multiplied: bool = False
    ) -> keras.Variable:
        """A weight that is `multiplied` is only ever read through `cast`."""
        if callable(start) and self._random is not None:
            values = start(self._random, shape).astype(np.float32)
        else:
            values = np.full(shape, 0 if callable(start) else start, np.float32)
        dtype = self.compute_dtype if multiplied and self._is_narrow else "float32"
        # Not `add_weight`, which puts the path into TensorFlow's own name for the variable. Each such name
        # compiles an operation, and those of a large model take a second and 40 MB.
        variable = keras.Variable(
            lambda *_, **__: tf.cast(values, dtype),
            shape,
            dtype,
            trainable=not self._frozen,
            autocast=False,
            name=name,
        )
        variable._path = f"{self.name}/{name}"
        self._track_variable(variable)
        return variable

    @property
    def fuses_gelu(self) -> bool:
        """oneDNN's product that takes in a bias and a GELU is a gain in bfloat16, and slower in float32."""
        return self.compute_dtype == "bfloat16"

    def cast(self, values: tf.Tensor | keras.Variable) -> tf.Tensor:
        """To the type in which this layer multiplies."""
        return tf.cast(values.value if isinstance(values, keras.Variable) else values, self.compute_dtype)


def xavier_normal(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return random.standard_normal(shape, np.float32) * (2 / (np.prod(shape[:-1]) + shape[-1])) ** 0.5


def fan_in_uniform(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """PyTorch's default, for kernels whose last axis is the output."""
    return (2 * random.random(shape, np.float32) - 1) / np.prod(shape[:-1]) ** 0.5


def normal(deviation: float) -> Start:
    return lambda random, shape: random.standard_normal(shape, np.float32) * deviation
