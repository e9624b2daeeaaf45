"""Lets the few operations that LiteRT needs in another form know that they are being traced for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_tracing = ContextVar("is_tracing_for_litert", default=False)


def is_for_litert() -> bool:
    return _is_tracing.get()


@contextmanager
def tracing_for_litert() -> Iterator[None]:
    """Call no shared `tf.function` inside: it would keep the trace, or bring an earlier one."""
    token = _is_tracing.set(True)
    try:
        yield
    finally:
        _is_tracing.reset(token)
