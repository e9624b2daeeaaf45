"""The settings in another toolkit's YAML file, as text. The file is parsed, and nothing in it is built."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from deep_speech.core import settings
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.text.files import read_text

logger = logging.getLogger(f"deep_speech.{__name__}")

MAX_BYTES = 4 << 20
_MAX_REFERENCES = 8


class Description:
    """Keys are dotted. Without a file, it has none."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path and path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a model's settings.")
        try:
            self._root = YAML(typ="base", pure=True).compose(read_text(path)) if path else None
        except (
            YAMLError,
            RecursionError,
            OverflowError,
            ValueError,
        ) as error:  # the last two for bad escapes
            reason = " ".join(str(error).split())
            raise InputError(f"{path} is not valid YAML ({reason}). Fetch it again.") from None
        if path and not isinstance(self._root, MappingNode):
            raise InputError(f"{path} holds no settings. Fetch it again.")

    def text(self, key: str, default: str = "") -> str:
        """Follows SpeechBrain's `!ref <key>`, and gives its `!name:torch.nn.GELU` as it stands."""
        for _ in range(_MAX_REFERENCES):
            if not isinstance(node := self._node(key), ScalarNode):
                break
            if node.tag == "!ref" and (reference := re.fullmatch(r"<(\w+)>", node.value)):
                key = reference[1]
            else:
                value = str(node.tag if str(node.tag).startswith("!name:") else node.value)
                return default if value.lower() in ("", "null", "none", "~") else value
        return default

    def number(self, key: str, default: int) -> int:
        """ESPnet writes 16000 as 16k."""
        text = self.text(key, str(default))
        if not (match := re.fullmatch(r"([0-9]{1,9})(k?)", text)):
            raise InputError(f"{self.path}: {key} must be a whole number, not {text!r}. Mend that line.")
        return int(match[1]) * (1000 if match[2] else 1)

    def texts(self, key: str) -> list[str]:
        node = self._node(key)
        items = node.value if isinstance(node, SequenceNode) else []
        return [item.value for item in items if isinstance(item, ScalarNode)]

    def require(self, wanted: Mapping[str, Any]) -> None:
        """Refuses a setting that would change the results and no weight's shape. An absent one passes."""
        for key, value in wanted.items():
            if (found := self.text(key, str(value))).lower() != str(value).lower():
                raise InputError(
                    f"{self.path} has {key}: {found}, and only models with {value} there can be imported. "
                    "docs/importing.md lists what can."
                )

    def _node(self, key: str) -> Any:
        node = self._root
        for part in key.split("."):
            pairs = node.value if isinstance(node, MappingNode) else ()
            node = next((value for name, value in pairs if name.value == part), None)
        return node


def settled(recipe: Recipe, stated: Mapping[str, Any], changes: Mapping[str, Any]) -> Recipe:
    """The recipe, then what the source states, then the user's changes. Says where the source prevails."""
    result = settings.changed(recipe, {**stated, **changes})
    before, after = (settings.flatten(settings.to_plain(one)) for one in (recipe, result))
    news = [f"{key}={stated[key]}" for key in stated if key not in changes and before[key] != after[key]]
    if news:
        logger.info("The source differs from %s, and is followed: %s", recipe.name, ", ".join(news))
    return result
