"""The processes that train one run, and how they come to the same decisions.

Every method that exchanges something must be called by all workers, in the same order.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.training.signals import Interrupted

SAME_COMMAND = "Give every worker the same command, data and release of deep-speech."
SAME_FILES = "They must all see the run folder as the chief left it. Start the job again."


class _Relayed(Interrupted):
    """Another worker got the signal, and has told everyone."""


@dataclass(frozen=True)
class Workers:
    rank: int = 0
    count: int = 1
    exchange: Callable[[Any], list[Any]] = lambda message: [message]  # one from each worker, as JSON
    strategy: Any = None  # the tf.distribute strategy that spans them

    @property
    def is_chief(self) -> bool:
        """The chief alone writes and reports."""
        return self.rank == 0

    def gather(self, value: Any) -> list[Any]:
        """Every worker's value, by rank. Raises Interrupted if one of them is stopping instead."""
        messages = self.exchange({"value": value})
        for message in messages:
            if "signal" in message:
                raise _Relayed(message["signal"])
        return [message["value"] for message in messages]

    def wait(self) -> None:
        self.gather(None)

    def from_chief[T](self, compute: Callable[[], T]) -> T:
        """What the chief computes. Tuples come back as lists."""
        return self.gather(compute() if self.is_chief else None)[0]

    def relay(self, interruption: Interrupted) -> None:
        """Takes the place of this worker's next `gather`, so that the others stop at theirs."""
        if not isinstance(interruption, _Relayed):
            self.exchange({"signal": interruption.signal_number})

    def agree(self, facts: Callable[[], Mapping[str, Any]], mend: str) -> None:
        """Refuses, on all workers, any fact in which one differs from the chief."""
        if self.count == 1:
            return
        first, *others = self.gather(facts())
        for rank, other in enumerate(others, start=1):
            if keys := [key for key in first | other if first.get(key) != other.get(key)]:
                listed = ", ".join(_difference(key, other.get(key), first.get(key)) for key in keys[:6])
                raise InputError(f"Worker {rank} differs from the chief in {listed}. {mend}")

    @contextmanager
    def chief_first(self) -> Iterator[None]:
        """The others run the block after the chief, and so find what it wrote. It must exchange nothing."""
        if not self.is_chief:
            self.wait()
        yield
        if self.is_chief:
            self.wait()


ALONE = Workers()


def digest(arrays: Mapping[str, np.ndarray]) -> str:
    hashed = hashlib.sha256()
    for name in sorted(arrays):
        hashed.update(np.ascontiguousarray(arrays[name]).data)
    return hashed.hexdigest()


def _difference(key: str, found: Any, wanted: Any) -> str:
    values = f" ({found} against {wanted})"
    return key + values * (len(values) < 60)  # a digest would say nothing
