"""Base models: checkpoints in Hugging Face's layout, found, checked and pinned. No tensor is read here."""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from deep_speech.core import hub
from deep_speech.core.errors import InputError
from deep_speech.core.files import file_sha256, user_path
from deep_speech.core.recipe import Base, Recipe
from deep_speech.core.settings import changed

CONFIG, TOKENIZER_JSON, SAFETENSORS = "config.json", "tokenizer.json", "model.safetensors"
SMALL_FILES = (
    CONFIG,
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    TOKENIZER_JSON,
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "normalizer.json",
)
INDEX = ".index.json"  # lists the shards
WEIGHT_FILES = (SAFETENSORS, SAFETENSORS + INDEX, "pytorch_model.bin", "pytorch_model.bin" + INDEX)
MAX_JSON_BYTES = 256 << 20
MODEL_FLAGS = {"base_model": "base", "ssl_model": "ssl", "language": "language"}  # and their keys in `model`
_SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Checkpoint:
    base: Base  # pinned
    folder: Path
    config: dict[str, Any]
    weight_files: tuple[Path, ...]

    @property
    def model_type(self) -> str:
        return self.config["model_type"]

    def json(self, name: str, default: dict[str, Any] | None = None) -> dict[str, Any]:
        """One of the small files. Without a default, it must be there."""
        path = self.folder / name
        if default is None and not path.exists() and self.base.revision:
            hub.download(self.base.name, [name], self.base.revision)  # another program filled the cache
        return default if default is not None and not path.exists() else _read_json(path, self.base.name)


def open_base(base: Base, model_types: Collection[str] | None = None) -> Checkpoint:
    """A cached model opens without the network. Weights are fetched only once the model proves usable."""
    name = base.name
    if not name:
        raise InputError("This recipe needs a pretrained model. Name it with --base_model or --ssl_model.")
    is_remote = bool(base.revision) or hub.is_hub_name(name)
    if is_remote:
        folder = _fetch(name, SMALL_FILES, base.revision, needed=[CONFIG])
    elif base.sha256 and not user_path(name).is_dir():
        raise InputError(
            f"The base model was in {name}, which is gone. Say where it is now with --base_model, or with "
            "--ssl_model if it is a SpeechLLM's encoder."
        )
    else:
        folder = hub.local_folder(name, ()).resolve()
    config = _read_json(folder / CONFIG, name)
    _check_type(name, config, model_types)
    revision = folder.name if is_remote else None

    def fetch(files: Sequence[str]) -> None:
        if is_remote:
            _fetch(name, files, revision, needed=files)

    files = _weight_files(folder, name, revision, fetch)
    found = Base(name if is_remote else str(folder), revision, _digest(files))
    if base.sha256 not in (None, found.sha256):
        raise InputError(
            f"The weights in {name} are not those that this model was trained on: their SHA-256 begins "
            f"{found.sha256:.12}, not {base.sha256:.12}. Name a copy of the original with --base_model, or "
            "with --ssl_model if it is a SpeechLLM's encoder."
        )
    return Checkpoint(found, folder, config, files)


def settled(recipe: Recipe) -> Recipe:
    """The recipe with what follows from its base models, and with those pinned."""
    recipe = recipe.model.settle(recipe)
    return with_bases(recipe, lambda base: open_base(base).base)


def with_choices(recipe: Recipe, choices: Mapping[str, Any]) -> Recipe:
    """Applies those of --base_model, --ssl_model and --language that `choices` has values for.

    A base keeps its hash, so a pinned one can be moved, but not exchanged.
    """
    for flag, key in MODEL_FLAGS.items():
        if (value := choices.get(flag)) is None:
            continue
        if not hasattr(recipe.model, key):
            raise InputError(
                f"--{flag} does not apply to {recipe.name}, which has no model.{key}. "
                "docs/pretrained.md lists the recipes that take it."
            )
        changes = {f"model.{key}": value}
        if isinstance(base := getattr(recipe.model, key), Base):
            revision = base.revision if value == base.name else None
            changes = {f"model.{key}.name": value, f"model.{key}.revision": revision}
        recipe = changed(recipe, changes)
    return recipe


def with_bases(recipe: Recipe, change: Callable[[Base], Base]) -> Recipe:
    bases: dict[str, Any] = {key: change(base) for key, base in recipe.model.bases.items()}
    return replace(recipe, model=replace(recipe.model, **bases)) if bases else recipe


def _fetch(name: str, patterns: Sequence[str], revision: str | None, needed: Sequence[str]) -> Path:
    folder = hub.cached(name, patterns, revision)
    if folder and all((folder / file).exists() for file in needed):
        return folder
    return hub.download(name, patterns, revision)


def _check_type(name: str, config: dict[str, Any], model_types: Collection[str] | None) -> None:
    found = config.get("model_type")
    if not isinstance(found, str):
        raise InputError(f"The {CONFIG} of {name} has no model_type. Name a model that transformers saved.")
    if config.get("auto_map"):
        raise InputError(
            f"{name} is not supported: it brings code of its own (trust_remote_code), which is never run."
        )
    if model_types is not None and found not in model_types:
        raise InputError(
            f"{name} is a {found} model, which is not supported in this role. That takes one of these "
            f"types: {', '.join(sorted(model_types))}. docs/pretrained.md says which model goes where."
        )


def _weight_files(
    folder: Path, name: str, revision: str | None, fetch: Callable[[Sequence[str]], None]
) -> tuple[Path, ...]:
    """Of the formats that the model is in, only the first is fetched."""
    if revision and not any((folder / file).exists() for file in WEIGHT_FILES):
        hub.download(name, SMALL_FILES, revision)  # the cache learns which files the hub has
    for file in WEIGHT_FILES:
        if revision and not hub.cached(name, [file], revision):
            fetch([file])
        if not (folder / file).exists():
            continue
        if not file.endswith(INDEX):
            return (folder / file,)
        places = _read_json(folder / file, name).get("weight_map")
        shards = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
        if not shards or any(Path(shard).name != shard for shard in shards):
            raise InputError(f"The {file} of {name} does not list files beside it. Fetch the model again.")
        fetch(shards)
        if missing := [shard for shard in shards if not (folder / shard).is_file()]:
            raise InputError(f"{name} lacks {missing[0]}, a part of its weights. Copy the folder whole.")
        return tuple(folder / shard for shard in shards)
    raise InputError(f"{name} has no weights in a supported format: {SAFETENSORS} or pytorch_model.bin.")


def _digest(files: Sequence[Path]) -> str:
    states = ((path.resolve(), path.stat()) for path in files)
    digests = [_file_digest(path, state.st_size, state.st_mtime_ns) for path, state in states]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@functools.cache
def _file_digest(path: Path, size: int, modified: int) -> str:
    if path.parent.name == "blobs" and _SHA256.fullmatch(path.name):  # as the hub's cache names them
        return path.name
    return file_sha256(path)


def _read_json(path: Path, owner: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{owner} has no {path.name}. Name a whole model, as transformers saves it.")
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(f"The {path.name} of {owner} is over the limit of {MAX_JSON_BYTES >> 20} MiB.")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {path.name} of {owner} is damaged ({error}). Fetch it again.") from None
    if not isinstance(content, dict):
        raise InputError(f"The {path.name} of {owner} holds no keys and values. Fetch it again.")
    return content
