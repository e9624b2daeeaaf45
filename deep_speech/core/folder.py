"""The names in model and run folders, and their versioned JSON files."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from deep_speech.core import settings
from deep_speech.core.bases import CONFIG, with_bases
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path, write_text
from deep_speech.core.hub import is_hub_name
from deep_speech.core.recipe import Base, Recipe

FORMAT_VERSION = 2
RECIPE, VOCABULARY, WEIGHTS = "recipe.json", "vocabulary.json", "weights.safetensors"
PIECES, LM = "tokenizer.model", "lm"
INSIDE = "./"  # begins the name of a base model that the model folder carries

# A run folder, which stands for its best model wherever a model is asked for.
RUN_FILE, BEST, CHECKPOINT, LOG = "run.json", "best", "checkpoint.safetensors", "log.jsonl"
CURVES, SKIPPED, HELD_OUT, REPORTS = "tensorboard", "skipped.txt", "held_out", "evaluation"
TOKENIZER, LEARNED = "learned_tokenizer", "learned_settings.json"
EPOCHS, STATISTICS, TEST_REPORTS = "best_epochs", "feature_statistics.safetensors", "test_reports"
RUN_CONTENTS = (
    *(BEST, CHECKPOINT, LOG, CURVES, SKIPPED, HELD_OUT, REPORTS),
    *(TOKENIZER, LEARNED, EPOCHS, STATISTICS, TEST_REPORTS),
)


def is_pretrained(location: Path | str) -> bool:
    """Whether it names a model in Hugging Face's layout, and not a folder of ours."""
    path = user_path(location)
    is_ours = (path / WEIGHTS).exists() or (path / RUN_FILE).exists()
    return is_hub_name(location) or ((path / CONFIG).is_file() and not is_ours)


def has_saved_weights(run: Path) -> bool:
    return (run / CHECKPOINT).exists() or (run / BEST / WEIGHTS).exists()


def model_name(location: Path | str) -> str:
    """A short name for whatever --model names."""
    path = user_path(location).resolve()
    return (path.parent if path.name == BEST else path).name


def find_model_folder(location: Path | str) -> Path:
    path = user_path(location)
    refuse_newer(path)
    for folder in (path, path / BEST):
        if (folder / WEIGHTS).is_file():
            return folder
    if (path / RUN_FILE).is_file():
        raise InputError(f"The run in {path} has no model yet. It saves one with its first checkpoint.")
    problem = f"holds no {WEIGHTS}" if path.is_dir() else "is not a folder"
    hint = " To train from a Hugging Face model, give it as --base_model." * is_pretrained(location)
    raise InputError(f"{path} {problem}. Name a run folder or a model folder that `train` wrote.{hint}")


def stored_recipe(location: Path | str) -> Recipe:
    path = find_model_folder(location) / RECIPE
    plain = read_versioned(path, "recipe")["recipe"]

    def located(base: Base) -> Base:
        return (
            replace(base, name=str(path.parent.resolve() / base.name))
            if base.name.startswith(INSIDE)
            else base
        )

    try:
        return with_bases(settings.from_plain(plain), located)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_version(path: Path, version: int, newest: int = FORMAT_VERSION) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {newest}. "
            "Upgrade deep-speech."
        )


def refuse_newer(folder: Path) -> None:
    """Before anything is looked for in a folder, since a newer format may name or use its files otherwise."""
    for path in (folder / RUN_FILE, folder / RECIPE, folder / BEST / RECIPE):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):  # its reader reports damage
            check_version(path, json.loads(path.read_bytes())["format_version"])


def write_versioned(path: Path, **content: Any) -> None:
    write_text(
        path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, ensure_ascii=False) + "\n"
    )


def read_versioned(path: Path, *keys: str, **defaults: Any) -> dict[str, Any]:
    """The values of `keys`, and of `defaults`, which are the keys that older versions lack."""
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"])
        return {key: (defaults | content)[key] for key in (*keys, *defaults)}
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error
