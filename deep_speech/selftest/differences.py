"""How far two results are apart."""

import numpy as np
from numpy.typing import ArrayLike


def relative_difference(found: ArrayLike, wanted: ArrayLike) -> float:
    """The norm of the difference over that of `wanted`. NaN, which no limit admits, if either has one."""
    found, wanted = (np.asarray(values).astype(np.float64) for values in (found, wanted))
    return float(np.linalg.norm(found - wanted) / max(np.linalg.norm(wanted), 1e-30))
