"""Recipes to and from plain values, with every key, type and range checked."""

import dataclasses
import functools
import math
import operator
import os
import re
from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import ModelConfig, Recipe

_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_NOT_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # the other surrogates are bytes of file names
_LARGEST_WHOLE = 2**53  # a float holds every whole number up to here


def to_plain(recipe: Recipe) -> dict[str, Any]:
    plain = dataclasses.asdict(recipe)
    plain["model"] = {"family": recipe.model.family, **plain["model"]}
    return plain


def from_plain(plain: Mapping[str, Any]) -> Recipe:
    return _convert(plain, Recipe, "")


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} becomes {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A copy of `recipe` with `changes`, whose keys are dotted or nested."""
    plain = to_plain(recipe)
    known = flatten(plain)
    for key, value in flatten(changes).items():
        if key not in known:
            if any(name.startswith(f"{key}.") for name in known):
                if value is None:  # a section whose keys are all commented out
                    continue
                example = next(name for name in known if name.startswith(f"{key}."))
                raise InputError(f"{key} is a section, and takes no value. Name a key, such as {example!r}.")
            same_ending = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
            hint = f"Did you mean {same_ending[0]!r}?" if same_ending else registry.suggestion(key, known)
            raise InputError(f"The recipe has no key {key!r}. {hint}")
        *sections, name = key.split(".")
        functools.reduce(operator.getitem, sections, plain)[name] = value
    return from_plain(plain)


def _convert(value: Any, wanted: Any, key: str) -> Any:
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (Union, UnionType):  # always `X | None`
        is_none = value is None or (arguments[0] is not str and str(value).lower() == "none")
        return None if is_none else _convert(value, arguments[0], key)
    if origin is Annotated:
        number, (low, high) = _convert(value, arguments[0], key), dataclasses.astuple(arguments[1])
        if not low <= number <= high:
            limits = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise InputError(f"{key} must be {limits}, not {value}.")
        return number
    if origin is Literal:
        choice = str(value).strip().lower()
        if choice not in arguments:
            raise InputError(f"{key} cannot be {value!r}. {registry.suggestion(choice, arguments)}")
        return choice
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        kinds = [arguments[0]] * len(items) if arguments[-1] is ... else arguments
        if len(kinds) != len(items):
            raise InputError(f"{key} must be a list of {len(kinds)} values, not {value!r}.")
        return tuple(_convert(item, kind, key) for item, kind in zip(items, kinds, strict=True))
    if dataclasses.is_dataclass(wanted):
        return _convert_section(value, wanted, key)
    return _convert_scalar(value, wanted, key)


def _convert_section(value: Any, section: Any, key: str) -> Any:
    if not isinstance(value, Mapping):
        raise InputError(f"{key or 'A recipe'} must be a mapping of keys to values, not {value!r}.")
    values = dict(value)
    if section is ModelConfig:
        section = registry.lookup("family", str(values.pop("family", "")))
    hints = get_type_hints(section, include_extras=True)
    fields = {field.name: field for field in dataclasses.fields(section)}
    prefix = f"{key}." if key else ""
    for name in values.keys() - fields.keys():
        raise InputError(f"The recipe has no key '{prefix}{name}'. {registry.suggestion(str(name), fields)}")
    for name in fields.keys() - values.keys():
        if fields[name].default is dataclasses.MISSING:
            raise InputError(f"The recipe lacks the key '{prefix}{name}'.")
    return section(**{name: _convert(item, hints[name], prefix + name) for name, item in values.items()})


def _convert_scalar(value: Any, wanted: type, key: str) -> Any:
    if wanted is str and isinstance(value, str | os.PathLike) and not _NOT_TEXT.search(os.fspath(value)):
        return os.fspath(value)
    if wanted is bool and str(value).lower() in _SWITCHES:
        return _SWITCHES[str(value).lower()]
    if wanted in (int, float) and not isinstance(value, bool):
        try:
            number = float(value)  # also text, as recipe files and --set give it
        except TypeError, ValueError, OverflowError:
            number = math.nan
        if math.isfinite(number) and (
            wanted is float or (number.is_integer() and abs(number) <= _LARGEST_WHOLE)
        ):
            return wanted(number)
    description = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}[wanted]
    raise InputError(f"{key} must be {description}, not {value!r}.")
