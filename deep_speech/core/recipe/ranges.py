"""Number types that carry their range, which `core/settings.py` checks."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Range:
    """The closed interval that a number must lie in."""

    low: float
    high: float = float("inf")


Count = Annotated[int, Range(0)]
PositiveCount = Annotated[int, Range(1)]
Amount = Annotated[float, Range(0)]
PositiveAmount = Annotated[float, Range(1e-12)]
Fraction = Annotated[float, Range(0, 1)]
ProperFraction = Annotated[float, Range(0, 0.99999)]
