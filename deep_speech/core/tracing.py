"""Lets the few operations that an export needs in another form know that they are being traced for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

ExportFormat = Literal["litert", "saved_model"]

_format: ContextVar[ExportFormat | None] = ContextVar("export_format", default=None)


def is_for_export() -> bool:
    return _format.get() is not None


def is_for_litert() -> bool:
    return _format.get() == "litert"


@contextmanager
def tracing_for(export_format: ExportFormat) -> Iterator[None]:
    """Call no shared `tf.function` inside: it would keep the trace, or bring an earlier one."""
    token = _format.set(export_format)
    try:
        yield
    finally:
        _format.reset(token)
