"""What --recipe names: a registered recipe, or a YAML file of changes to another."""

import os
from pathlib import Path

from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.core.settings import changed
from deep_speech.text.yaml_values import parse_yaml

MAX_PARENTS = 20


def named_recipe(
    name: str, kind: registry.Kind = "recipe", folder: Path = Path(), parents_left: int = MAX_PARENTS
) -> Recipe:
    """A registered recipe of this kind, or a YAML file of changes to one."""
    path = folder / os.path.expanduser(name)
    if name in registry.names(kind) or not (path.suffix or os.path.isfile(path)):
        return registry.lookup(kind, name)
    from deep_speech.text.files import read_text

    changes = parse_yaml(read_text(path), path)
    if not isinstance(changes, dict) or "parent" not in changes:
        example = next(name for name in registry.names(kind) if name.endswith("_fast"))
        raise InputError(
            f"{path} must name the recipe that it changes, in a line such as `parent: {example}`."
        )
    if not parents_left:
        raise InputError(
            f"{path} is its own ancestor, or one of over {MAX_PARENTS} parents. "
            "End the chain of parents with a recipe's name."
        )
    if not str(changes["parent"]).isprintable():
        raise InputError(f"{path}: the parent {changes['parent']!r} is no name. Write it without quotes.")
    parent = named_recipe(str(changes.pop("parent")), kind, path.parent, parents_left - 1)
    try:
        return changed(parent, {"name": path.stem} | changes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
