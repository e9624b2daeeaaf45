"""What global normalisation takes from each band, and divides it by."""

from typing import NamedTuple

import numpy as np


class Statistics(NamedTuple):
    mean: np.ndarray  # [F], float32
    deviation: np.ndarray  # [F], float32, above zero
