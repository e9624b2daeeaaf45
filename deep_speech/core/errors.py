"""The error that users can mend, and the lists in its messages."""

from collections.abc import Sequence


class InputError(Exception):
    """Bad input. The message names the file, the row and the mend; commands exit with status 2."""


def first_few(items: Sequence[str], shown: int) -> str:
    """As in "a, b and 3 more"."""
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + more
