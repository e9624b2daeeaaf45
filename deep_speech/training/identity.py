"""What makes two commands the same run, and where that run lives."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from deep_speech.core import settings
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.folder import RUN_FILE, read_versioned, refuse_newer, write_versioned
from deep_speech.core.recipe import Recipe

RUNS = Path("runs")
HASH_DIGITS = 10
DATA, VALIDATION_LM = "the data", "the validation's LM"


@dataclass(frozen=True)
class Identity:
    recipe: Recipe
    data: str  # a fingerprint
    start_weights: str | None
    validation_lm: str | None = None  # the digest of the LM, if the dev set is decoded with one

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = read_versioned(folder / RUN_FILE, "recipe", "data", "start_weights", validation_lm=None)
        return cls(settings.from_plain(stored.pop("recipe")), **stored)

    def write(self, folder: Path) -> None:
        write_versioned(folder / RUN_FILE, **vars(self) | {"recipe": settings.to_plain(self.recipe)})

    def facts(self) -> dict[str, Any]:
        """What decides the training. Files count by their contents, and the search as validation uses it."""
        search = self.recipe.validation.applied_to(self.recipe.search)
        if not self.validation_lm:
            search = replace(search, lm_weight=0, lm_temperature=1)
        # Through plain values and back, since a recipe written in Python may hold 1 where JSON gives 1.0.
        recipe = settings.changed(replace(self.recipe, search=search), {})
        flat = settings.flatten(settings.to_plain(recipe))
        free: tuple[str, ...] = ("run.", "data.", "validation.", "tokens.vocabulary_file")
        free += tuple(f"model.{key}.{place}" for key in recipe.model.bases for place in ("name", "revision"))
        kept = {key: value for key, value in flat.items() if not key.startswith(free)}
        return kept | {DATA: self.data, "--init_from": self.start_weights, VALIDATION_LM: self.validation_lm}

    def differences(self, other: Self, in_search: bool = True) -> list[str]:
        theirs, ignored = other.facts(), () if in_search else ("search.", VALIDATION_LM)
        differing = (key for key, value in self.facts().items() if theirs.get(key) != value)
        return [key for key in differing if not key.startswith(ignored)]

    def folder(self) -> Path:
        """A release with other recipe keys hashes the same run otherwise, so its folder is sought first."""
        if self.recipe.run.model_dir:
            return user_path(self.recipe.run.model_dir)
        digest = hashlib.sha256(json.dumps(self.facts(), sort_keys=True).encode()).hexdigest()
        hashed = RUNS / f"{self._prefix()}-{digest[:HASH_DIGITS]}"
        if (hashed / RUN_FILE).exists():
            return hashed
        return next((folder for folder, other in self.candidates() if not self.differences(other)), hashed)

    def candidates(self) -> Iterator[tuple[Path, Self]]:
        """The runs that may be this one: that in --model_dir, or those in this recipe's default folders."""
        named = self.recipe.run.model_dir
        if named:
            refuse_newer(user_path(named))
        pattern = f"{self._prefix()}-{'[0-9a-f]' * HASH_DIGITS}"
        for folder in [user_path(named)] if named else sorted(RUNS.glob(pattern)):
            with suppress(InputError):  # not a run, or not one that this release can read
                yield folder, self.read(folder)

    def _prefix(self) -> str:
        return re.sub(r"[^0-9A-Za-z_-]", "_", self.recipe.name)
