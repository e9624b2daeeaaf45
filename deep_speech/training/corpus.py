"""The data of a run: found, checked in full, normalised, and split if need be."""

import hashlib
import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.folder import BEST, TOKENIZER, VOCABULARY, has_saved_weights
from deep_speech.core.model import FeatureCache
from deep_speech.core.recipe import Augmentation, Data, Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.audit import Problem, audit, describe_problems, locations, overlap
from deep_speech.corpora.demo import demo_manifests
from deep_speech.corpora.holdout import hold_out
from deep_speech.corpora.manifest import Manifest, locate, read_manifests
from deep_speech.inference.evaluation import evaluation_refusal, require_words
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer, save_tokenizer
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.text.columns import (
    as_lines,
    block_slices,
    blocks,
    in_one_piece,
    mapped,
    release_memory,
    sorted_order,
)
from deep_speech.text.labels import count_tokens
from deep_speech.text.normalizers import get_labeller, get_normalizer
from deep_speech.text.tokenizers import fit_same_weights, identity, spellings
from deep_speech.text.vocabulary import name_characters
from deep_speech.training.tokens import choose_tokenizer, given_parts
from deep_speech.training.unfit import unfit_rows
from deep_speech.words.ngram import NgramModel

logger = logging.getLogger(__name__)

MAX_UNUSABLE_SHARE = 0.05
SAMPLED_FILES, SAMPLED_BYTES = 256, 4096

Reader = Callable[[Sequence[Path]], Manifest]


@dataclass(frozen=True)
class Corpus:
    train: Manifest  # usable rows in id order, with a column `tokens` that counts each one's
    dev: Manifest
    tokenizer: Tokenizer
    labeller: Callable[[str], str]
    skipped: list[Problem]
    is_held_out: bool
    lm: StoredLm | None = None
    is_tokenizer_learned: bool = False  # by SentencePiece, from these transcripts
    cache: FeatureCache | None = None  # takes the place of the audio

    def fingerprint(self) -> str:
        """Tells other data apart, even under the same manifest, and survives a move or a reordering."""
        # A learned tokenizer follows from the transcripts, and `settled_in` keeps it from changing.
        digest = hashlib.sha256(b"" if self.is_tokenizer_learned else identity(self.tokenizer))
        for manifest in (self.train, self.dev.sort_values("id")):
            for column in ("id", "transcript"):
                for lines in as_lines(blocks(manifest[column])):
                    digest.update(lines)
            for block in block_slices(len(manifest)):
                spans = manifest.iloc[block][["start", "duration"]].fillna(0).to_numpy()
                digest.update((spans * 1000).round().astype("<i8").tobytes())
            for path in manifest["path"].iloc[:: len(manifest) // SAMPLED_FILES + 1]:
                with open(path, "rb") as file:
                    file.seek(os.path.getsize(path) // 2)
                    digest.update(file.read(SAMPLED_BYTES))
        return digest.hexdigest()

    def feature_size(self, recipe: Recipe) -> int:
        return recipe.features.size if self.cache is None else self.cache.size

    def with_cache(self, cache: FeatureCache | None, sample_rate: int) -> Self:
        if cache is not None:
            for rows in (self.train, self.dev):
                cache.check(map(AudioSpans(rows, sample_rate).span, range(len(rows))))
        return replace(self, cache=cache)

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        if tokenizer == self.tokenizer:
            return self
        counts, _ = count_tokens(tokenizer, mapped(self.labeller, self.train["transcript"]))
        return replace(self, train=self.train.assign(tokens=counts), tokenizer=tokenizer)

    def settled_in(self, run: Path) -> Self:
        """With the tokenizer that the run began with, which another SentencePiece might not learn again."""
        if not self.is_tokenizer_learned:
            return self
        if has_saved_weights(run):
            kept = run / BEST if (run / BEST / VOCABULARY).exists() else run / TOKENIZER
            return self.with_tokenizer(load_tokenizer(kept))
        save_tokenizer(self.tokenizer, run / TOKENIZER)
        return self


def prepare_corpus(
    recipe: Recipe,
    start: StoredModel | None = None,
    read_train: Reader = read_manifests,
    read_dev: Reader = read_manifests,
) -> Corpus:
    """`start` is the model of --init_from."""
    train_paths, dev_paths = _find_manifests(recipe.data)
    given, lm = given_parts(recipe)
    if given and start and not fit_same_weights(given, start.tokenizer):
        logger.warning(
            f"{recipe.data.init_from} was trained with another tokenizer than the one given. Its classes are "
            "matched by symbol, and new ones start from random weights."
        )
    # A row that is out keeps its place and loses its duration, as a copy of a large corpus takes gigabytes.
    train, dev = read_train(train_paths), read_dev(dev_paths) if dev_paths else None
    release_memory()
    train, skipped = audit(train)
    labeller = get_labeller(recipe.tokens)
    texts = mapped(labeller, train["transcript"])
    wordless = np.flatnonzero((texts == "") & train["duration"].notna())
    skipped += [
        Problem(row, location, "the transcript has no words.", "transcript")
        for row, location in zip(wordless.tolist(), locations(train, wordless), strict=True)
    ]
    train.loc[wordless, "duration"] = math.nan
    dev = _hold_out(train, skipped, recipe.seed) if dev is None else _checked_dev(dev, train, skipped)

    is_readable = train["duration"].notna().to_numpy()
    if not is_readable.any():
        check_skipped_share(skipped, len(skipped))
    release_memory()
    tokenizer, is_learned = (given, False) if given else choose_tokenizer(recipe, texts, is_readable, start)
    if isinstance(lm, NgramModel):
        lm.check_spelling(spellings(tokenizer))
    unfit, train["tokens"] = unfit_rows(train, texts, tokenizer, recipe)
    del texts
    train.loc[[problem.index for problem in unfit], "duration"] = math.nan
    usable = _usable_in_id_order(train)
    skipped = sorted(skipped + unfit, key=lambda problem: problem.index)
    check_skipped_share(skipped, len(skipped) + len(usable) + (0 if dev_paths else len(dev)))
    if skipped:
        logger.warning(
            f"Skipping {len(skipped)} unusable training rows:\n{describe_problems(skipped, limit=5)}"
        )
    _check_references(dev, tokenizer, recipe)
    return Corpus(usable, dev, tokenizer, labeller, skipped, not dev_paths, lm, is_learned)


def check_skipped_share(skipped: list[Problem], rows: int) -> None:
    if len(skipped) > MAX_UNUSABLE_SHARE * rows:
        raise InputError(
            f"{len(skipped)} of {rows} training rows are unusable, which is more than the "
            f"{MAX_UNUSABLE_SHARE:.0%} that may be skipped:\n{describe_problems(skipped)}"
        )


def feature_cache(recipe: Recipe) -> FeatureCache | None:
    cache = recipe.model.feature_cache(recipe)
    if cache is None and recipe.data.feature_cache:
        raise InputError(
            f"--feats_cache_dir does not apply to {recipe.name}, which computes its features from the audio. "
            "docs/pretrained.md lists the recipes that take it."
        )
    if cache is not None and recipe.augmentation != Augmentation():
        raise InputError("Cached features cannot be augmented. Leave out the `augmentation` keys.")
    return cache


def _find_manifests(data: Data) -> tuple[list[Path], list[Path]]:
    train, dev = ([user_path(path) for path in paths] for paths in (data.train, data.eval))
    if data.demo:
        if train or data.folder:
            raise InputError("--demo brings its own data. Leave it out to train on yours.")
        demo_train, demo_dev = demo_manifests()
        return [demo_train], dev or [demo_dev]
    if train:
        return train, dev
    from deep_speech.corpora.downloads import default_data_dir
    from deep_speech.corpora.librispeech import find_manifests

    folder = Path(data.folder or default_data_dir())
    train, found_dev = find_manifests(folder)
    if not train:
        raise InputError(
            f"There is no training data in {folder}. Either\n"
            "  try the built-in demo:   deep-speech train --demo\n"
            "  download LibriSpeech:    deep-speech download --train_only\n"
            "  (in a checkout:          python data/download.py --train_only)\n"
            "  or name your manifest:   deep-speech train --train_data_dir=train.tsv"
        )
    logger.info("Using %s", ", ".join(map(str, train + (dev or found_dev))))
    return train, dev or found_dev


def _checked_dev(dev: Manifest, train: Manifest, skipped: list[Problem]) -> Manifest:
    dev, problems = audit(dev, decode=True)
    if problems:
        also = f"\nThese training rows are unusable too:\n{describe_problems(skipped)}" if skipped else ""
        raise InputError(f"{evaluation_refusal(problems)}{also}")
    if shared := overlap(train, dev):
        logger.warning(f"{shared} of {len(dev)} dev utterances are also trained on, which flatters the WER.")
    return dev


def _hold_out(train: Manifest, skipped: list[Problem], seed: int) -> Manifest:
    """Gives the dev set, marks its rows as out of `train`, and adds those that do not decode to `skipped`."""
    check_skipped_share(skipped, len(train))
    release_memory()
    is_held, sentence = hold_out(train, seed)
    logger.info("There is no dev set. %s", sentence)
    rows = np.flatnonzero(is_held)
    dev, problems = audit(train[is_held].reset_index(drop=True), decode=True)
    train.loc[rows, "duration"] = math.nan
    # These are still the user's training rows, so a bad one is skipped like any other.
    skipped += [replace(problem, index=int(rows[problem.index])) for problem in problems]
    return dev.dropna(subset="duration").reset_index(drop=True)


def _usable_in_id_order(train: Manifest) -> Manifest:
    """Empties `train` column by column, so that the corpus is never in memory twice."""
    release_memory()
    order = sorted_order(train["id"])
    order = order[train["duration"].notna().to_numpy()[order]]
    columns = {}
    for name in list(train):
        columns[name] = in_one_piece(train.pop(name))
        release_memory()
        columns[name] = columns[name].array.take(order)
        release_memory()
    return pd.DataFrame(columns, copy=False)


def _check_references(dev: Manifest, tokenizer: Tokenizer, recipe: Recipe) -> None:
    require_words(dev, recipe.tokens.normalizer, "The dev set")
    normalize = get_normalizer(recipe.tokens.normalizer)
    texts = dev["transcript"].map(get_labeller(recipe.tokens))
    problems = [
        Problem(row.Index, locate(row), f"the vocabulary lacks {name_characters(unknown)}.", "transcript")
        for row, text in zip(dev.itertuples(), texts, strict=True)
        # A capital or a mark that the normaliser takes away costs nothing.
        if (unknown := tokenizer.unknown(text)) and tokenizer.unknown(normalize(text))
    ]
    if problems:
        logger.warning(
            f"{len(problems)} dev rows have words that the model cannot spell. Those count as errors:\n"
            + describe_problems(problems, limit=5)
        )
