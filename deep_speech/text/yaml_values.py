"""YAML as people type it, in recipe files and after --set."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from deep_speech.core.errors import InputError

MAX_CHARACTERS, MAX_VALUES, MAX_DEPTH = 1 << 20, 100_000, 20
# The key's own type converts these, so that `007` or `2024-01-05` can name a folder.
_KEPT_AS_TEXT = ("int", "float", "timestamp")
# A web page gives no-break spaces for the indent and after a colon or a dash.
_LAYOUT_SPACES = re.compile(r"(?m)^[ \xa0]+|(?<=[:,-])[ \xa0]+")


def parse_yaml(text: str, source: Path | str) -> Any:
    """By YAML 1.2, where a repeated key is an error and `no` is text. Numbers stay text too."""
    from ruamel.yaml import YAML, SafeConstructor, YAMLError

    class Constructor(SafeConstructor):
        pass

    for tag in _KEPT_AS_TEXT:
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", SafeConstructor.construct_yaml_str)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source} is over the limit of {MAX_CHARACTERS:,} characters for a recipe.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        value = yaml.load(_LAYOUT_SPACES.sub(lambda spaces: " " * len(spaces[0]), text))
    except YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {_fault(error)}") from None
    except Exception as error:  # the library lets others through, for an odd tag, key, escape or depth
        raise InputError(f"{source} is not valid YAML: {error!r}") from None
    _check_size(value, source)
    return value


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Each `a.b=value` of --set to its key and its value, which is read as YAML."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set={assignment} has no value. Write --set=section.key=value.")
        changes[key.strip()] = parse_yaml(value, f"--set={assignment}")
    return changes


def _fault(error: Exception) -> str:
    problem, mark = getattr(error, "problem", None), getattr(error, "problem_mark", None)
    if not (problem and mark):
        return " ".join(str(error).split())
    mend = " Indent with spaces, not tabs." * ("'\\t'" in problem)
    return f"line {mark.line + 1}, column {mark.column + 1}: {problem}.{mend}"


def _check_size(value: Any, source: Path | str) -> None:
    """An alias can make a few lines hold themselves, or a billion values."""
    waiting = [(value, 0)]
    for item, depth in waiting:
        if depth > MAX_DEPTH or len(waiting) > MAX_VALUES:
            raise InputError(
                f"{source} is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels. "
                "Write it without aliases."
            )
        if isinstance(item, dict | list | tuple):
            waiting += [(part, depth + 1) for part in (item.values() if isinstance(item, dict) else item)]
