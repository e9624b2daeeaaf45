"""A few thousand rows of the data, made ready as training makes all of them ready."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from deep_speech.core.recipe import Recipe
from deep_speech.corpora.manifest import Manifest, read_manifests
from deep_speech.pipeline.noise import find_noise
from deep_speech.training.corpus import Corpus, feature_cache, prepare_corpus
from deep_speech.training.settling import learn_settings, with_learned_settings
from deep_speech.training.transfer import read_start

READ_ROWS, TRAINING_ROWS, DEV_ROWS = 200_000, 4096, 8


@dataclass(frozen=True)
class Sample:
    recipe: Recipe
    corpus: Corpus
    noise: Sequence[Path]

    @property
    def feature_size(self) -> int:
        return self.corpus.feature_size(self.recipe)

    def with_learned_settings(self) -> Sample:
        """Needs TensorFlow."""
        with TemporaryDirectory() as folder:
            learn_settings(self.recipe, self.corpus, Path(folder))
            return Sample(with_learned_settings(self.recipe, Path(folder)), self.corpus, self.noise)


def read_sample(recipe: Recipe) -> Sample:
    """`recipe` has its bases pinned."""
    start, noise, cache = read_start(recipe), find_noise(recipe), feature_cache(recipe)
    corpus = prepare_corpus(recipe, start, partial(_drawn, TRAINING_ROWS), partial(_drawn, DEV_ROWS))
    return Sample(recipe, corpus.with_cache(cache, recipe.features.sample_rate), noise)


def _drawn(count: int, paths: Sequence[Path]) -> Manifest:
    rows = read_manifests(paths, most_rows=READ_ROWS // len(paths))
    return rows.sample(min(count, len(rows)), random_state=0).sort_index().reset_index(drop=True)
