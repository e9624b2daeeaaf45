"""The starting values of a recurrent kernel."""

import keras
import numpy as np


def orthogonal(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return keras.initializers.Orthogonal(seed=int(random.integers(2**31)))(shape, "float32").numpy()
