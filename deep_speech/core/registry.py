"""Names for recipes, model families, encoders, importers, pretrained models and verbs.

Each is imported only when asked for. Built-in and outside packages come in by the same door: the
entry-point groups `deep_speech.<kind>`.
"""

import difflib
from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Any, Literal

from deep_speech.core.errors import InputError

Kind = Literal["recipe", "lm_recipe", "family", "encoder", "importer", "pretrained", "verb"]


def names(kind: Kind) -> list[str]:
    return sorted(entry_points(group=f"deep_speech.{kind}").names)


def lookup(kind: Kind, name: str) -> Any:
    found = entry_points(group=f"deep_speech.{kind}")
    if name not in found.names:
        raise InputError(f"There is no {kind} named {name!r}. {suggestion(name, found.names)}")
    return found[name].load()


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them when none is near."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(wrong, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
