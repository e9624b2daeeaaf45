"""Where the special classes lie among the others, as each reference toolkit has them."""

from collections.abc import Iterable

from deep_speech.core.recipe.tokens import Layout

BLANK, UNKNOWN, START, END, START_AND_END = "<blank>", "<unk>", "<s>", "</s>", "<sos/eos>"


def special_ids(layout: Layout, size: int) -> tuple[int, int, int]:
    """The blank, the start and the end."""
    return {"shared": (0, 0, 0), "separate": (0, 1, 2), "espnet": (0, size - 1, size - 1)}[layout]


def with_specials(layout: Layout, symbols: Iterable[str]) -> tuple[str, ...]:
    before, after = {
        "shared": ([UNKNOWN], []),
        "separate": ([UNKNOWN, START, END], []),
        "espnet": ([BLANK, UNKNOWN], [START_AND_END]),
    }[layout]
    return (*before, *symbols, *after)
