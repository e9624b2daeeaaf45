"""The geometry of charts. Places are percentages of the plot, so that it can take any width."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

Point = tuple[float, float]

MAX_POINTS = 300
MAX_TICKS = 6
LOGARITHMIC_FROM = 20  # the ratio of the largest value to the smallest


class Axis(NamedTuple):
    ticks: list[float]  # from the first to the last, they span the axis
    is_logarithmic: bool = False

    def place(self, value: float) -> float:
        """From 0 to 100. A value beyond an end is drawn there."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        share = math.log(value / low, high / low) if self.is_logarithmic else (value - low) / (high - low)
        return round(100 * share, 2)


class Chart(NamedTuple):
    """Places are counted from the top left, as in SVG."""

    lines: dict[str, list[Point]]
    band: list[Point]  # its outline
    rule: float | None  # the height of a level line
    mark: Point | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    is_logarithmic: bool


def linear_axis(top: float) -> Axis:
    """From zero, in round steps."""
    top = top or 1
    power = 10.0 ** math.floor(math.log10(top / MAX_TICKS))
    step = next(power * each for each in (1, 2, 2.5, 5, 10) if top <= power * each * MAX_TICKS)
    return Axis([step * count for count in range(math.ceil(round(top / step, 9)) + 1)])


def fitting_axis(values: Sequence[float]) -> Axis:
    """Logarithmic where a linear axis would flatten the end of a curve."""
    low, high = min(values), max(values)
    if low <= 0 or high < LOGARITHMIC_FROM * low:
        return linear_axis(high)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    factors = (1, 2, 5) if high < 200 * low else (1,)
    ticks = [factor * 10.0**power for power in powers for factor in factors]
    first, last = max(each for each in ticks if each <= low), min(each for each in ticks if each >= high)
    return Axis([each for each in ticks if first <= each <= last], is_logarithmic=True)


def draw(
    lines: Mapping[str, Sequence[Point]],
    band: Sequence[tuple[float, float, float]] = (),
    rule: float | None = None,
    mark: Point | None = None,
    in_percent: bool = False,
) -> Chart:
    """`band` holds (x, low, high)."""
    thinned = {name: _thinned(points) for name, points in lines.items() if points}
    edges = _thinned(band)
    outline = [(x, low) for x, low, _ in edges] + [(x, high) for x, _, high in reversed(edges)]
    points = [point for line in thinned.values() for point in line] + ([mark] if mark else [])
    across = linear_axis(max(x for x, _ in points))
    up = fitting_axis([y for _, y in points] + ([] if rule is None else [rule]))

    def height(y: float) -> float:
        return round(100 - up.place(y), 2)

    def placed(points: Sequence[Sequence[float]]) -> list[Point]:
        return [(across.place(x), height(y)) for x, y in points]

    return Chart(
        lines={name: placed(line) for name, line in thinned.items()},
        band=placed(outline),
        rule=None if rule is None else height(rule),
        mark=placed([mark])[0] if mark else None,
        x_ticks=[(across.place(x), f"{x:g}") for x in across.ticks],
        y_ticks=[(height(y), f"{100 * y:g}%" if in_percent else f"{y:g}") for y in up.ticks],
        is_logarithmic=up.is_logarithmic,
    )


def _thinned(points: Sequence[Sequence[float]]) -> Sequence[Sequence[float]]:
    if len(points) <= MAX_POINTS:
        return points
    return [part.mean(axis=0).tolist() for part in np.array_split(np.array(points), MAX_POINTS)]
