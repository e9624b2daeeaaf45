"""What a run takes from its base models and its data. It does so once, and keeps the answers."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from deep_speech.core.bases import settled, with_bases
from deep_speech.core.errors import InputError
from deep_speech.core.folder import LEARNED, read_versioned, write_versioned
from deep_speech.core.recipe import Base, Recipe, TrainingSample
from deep_speech.core.settings import changed
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.training.corpus import Corpus
from deep_speech.training.identity import Identity

SAMPLED_RECORDINGS = 32


def pinned(recipe: Recipe) -> Recipe:
    """The same command keeps the revisions that it began with, whatever the hub's cache has got since."""
    revisions = {
        base.name: base.revision
        for _, run in (Identity(recipe, "", None).candidates() if recipe.model.bases else ())
        if recipe.run.model_dir or run.recipe.data == recipe.data
        for base in run.recipe.model.bases.values()
    }

    def as_before(base: Base) -> Base:
        return dataclasses.replace(base, revision=base.revision or revisions.get(base.name))

    return settled(with_bases(recipe, as_before))


def learn_settings(recipe: Recipe, corpus: Corpus, folder: Path) -> None:
    if not (folder / LEARNED).exists():
        durations = corpus.train["duration"].to_numpy()
        sample = TrainingSample(durations, corpus.tokenizer, _recordings(corpus, recipe))
        if learned := recipe.model.learn_from(recipe, sample):
            write_versioned(folder / LEARNED, model=learned)


def with_learned_settings(recipe: Recipe, folder: Path) -> Recipe:
    path = folder / LEARNED
    return changed(recipe, read_versioned(path, "model")) if path.exists() else recipe


def _recordings(corpus: Corpus, recipe: Recipe) -> Iterator[np.ndarray]:
    """In a seeded random order, so that the first few are a fair sample too."""
    audio = AudioSpans(corpus.train, recipe.features.sample_rate)
    for row in np.random.default_rng(recipe.seed).permutation(len(corpus.train))[:SAMPLED_RECORDINGS]:
        with suppress(InputError):  # training reports the row when it gets there
            yield audio.read(row)
