"""The weights of a run's best epochs, and their mean.

The names of the files are the whole state, so no kill can set a list and its files apart.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deep_speech.core.tensors import Arrays, read_tensors, write_tensors
from deep_speech.training.workers import ALONE, Workers

_NAME = re.compile(r"step-(\d+)(?:-accuracy-([\d.]+))?\.safetensors")


class Kept(NamedTuple):
    """In order of merit: by accuracy, and then the later."""

    accuracy: float
    step: int
    path: Path


class KeptEpochs:
    def __init__(self, folder: Path, count: int, workers: Workers = ALONE) -> None:
        self._folder, self._count, self._workers = folder, count, workers

    def steps(self) -> list[int]:
        return sorted(kept.step for kept in self._best())

    def offer(self, weights: Arrays, step: int, accuracy: float | None) -> None:
        """Keeps these weights if they are among the best, and only then drops the ones they displace."""
        if not self._workers.is_chief:
            return
        rating = "" if accuracy is None else f"-accuracy-{accuracy:.8f}"
        path = self._folder / f"step-{step}{rating}.safetensors"
        if sum(kept > Kept(round(accuracy or 0, 8), step, path) for kept in self._all()) < self._count:
            write_tensors(path, weights)
        for kept in self._all()[self._count :]:
            kept.path.unlink()

    def forget_after(self, step: int) -> None:
        """Weights from beyond the checkpoint belong to training that is about to be done again."""
        for kept in self._all() if self._workers.is_chief else ():  # NFS would remember a missing folder
            if kept.step > step:
                kept.path.unlink()

    def mean(self) -> Arrays:
        """Of every variable, BatchNorm's statistics included. One file is in memory at a time."""
        mean: Arrays = {}
        for number, kept in enumerate(self._best(), start=1):
            for name, values in read_tensors(kept.path)[0].items():
                mean[name] = np.asarray(mean[name] + (values - mean[name]) / number) if number > 1 else values
        return mean

    def _best(self) -> list[Kept]:
        """As the chief sees them, since another machine's listing of a folder may be out of date."""
        names = self._workers.from_chief(lambda: [kept.path.name for kept in self._all()[: self._count]])
        return _ranked(self._folder / name for name in names)

    def _all(self) -> list[Kept]:
        return _ranked(self._folder.glob("step-*"))


def _ranked(paths: Iterable[Path]) -> list[Kept]:
    names = ((_NAME.fullmatch(path.name), path) for path in paths)
    return sorted((Kept(float(name[2] or 0), int(name[1]), path) for name, path in names if name))[::-1]
