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
        raise InputError(f"There is no {kind} named {name!r}. {missing_hint(kind, name)}")
    if len(places := sorted({entry.value for entry in found.select(name=name)})) > 1:
        raise InputError(
            f"The {kind} name {name!r} is registered for {' and '.join(places)}. "
            "Rename it in one package's pyproject.toml, or uninstall that package."
        )
    return found[name].load()


def missing_hint(kind: Kind, name: str) -> str:
    """For a name that is not registered: it may be misspelt, or come from a package that is not here."""
    hint = suggestion(name, names(kind))
    return hint if kind == "verb" else f"{hint} If another package adds it, install that package."


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them when none is near."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(wrong, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
