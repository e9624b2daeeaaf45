"""How far two results are apart."""

from typing import Any

import numpy as np


def relative_difference(found: Any, wanted: Any) -> float:
    """The norm of the difference over that of `wanted`. NaN, which no limit admits, if either has one."""
    found, wanted = (np.asarray(values).astype(np.float64) for values in (found, wanted))
    return float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) + 1e-30))
