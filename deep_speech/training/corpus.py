"""The data of a run: found, checked in full, normalised, and split if need be."""

import hashlib
import logging
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from deep_speech.audio.framing import frame_count
from deep_speech.core.errors import InputError
from deep_speech.core.folder import BEST, CHECKPOINT, TOKENIZER, VOCABULARY, WEIGHTS
from deep_speech.core.model import FeatureCache
from deep_speech.core.recipe import Augmentation, Data, Recipe
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.audit import Problem, audit, describe_problems, overlap
from deep_speech.corpora.demo import demo_manifests
from deep_speech.corpora.holdout import hold_out
from deep_speech.corpora.manifest import Manifest, locate, read_manifests
from deep_speech.inference.evaluation import evaluation_refusal
from deep_speech.inference.stored import StoredLm, StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer, save_tokenizer
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.text.normalizers import get_labeller, get_normalizer
from deep_speech.text.subwords import Subwords
from deep_speech.text.tokenizers import fit_same_weights, identity, spellings
from deep_speech.text.vocabulary import name_characters
from deep_speech.training.tokens import choose_tokenizer, given_parts
from deep_speech.words.ngram import NgramModel, named_ngram

logger = logging.getLogger(__name__)

MAX_UNUSABLE_SHARE = 0.05
SAMPLED_FILES, SAMPLED_BYTES = 256, 4096


@dataclass(frozen=True)
class Corpus:
    train: Manifest  # usable rows in id order, with a column `text` of labels
    dev: Manifest
    tokenizer: Tokenizer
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
                digest.update("\n".join([*manifest[column].tolist(), ""]).encode())
            digest.update(
                (manifest[["start", "duration"]].fillna(0).to_numpy() * 1000).round().astype("<i8").tobytes()
            )
            for path in manifest["path"].iloc[:: len(manifest) // SAMPLED_FILES + 1]:
                with open(path, "rb") as file:
                    file.seek(os.path.getsize(path) // 2)
                    digest.update(file.read(SAMPLED_BYTES))
        return digest.hexdigest()

    def with_cache(self, cache: FeatureCache | None, sample_rate: int) -> Self:
        if cache is not None:
            for rows in (self.train, self.dev):
                cache.check(map(AudioSpans(rows, sample_rate).span, range(len(rows))))
        return replace(self, cache=cache)

    def settled_in(self, run: Path) -> Self:
        """With the tokenizer that the run began with, which another SentencePiece might not learn again."""
        if not self.is_tokenizer_learned:
            return self
        if (run / CHECKPOINT).exists() or (run / BEST / WEIGHTS).exists():
            kept = run / BEST if (run / BEST / VOCABULARY).exists() else run / TOKENIZER
            return replace(self, tokenizer=load_tokenizer(kept))
        save_tokenizer(self.tokenizer, run / TOKENIZER)
        return self


def prepare_corpus(recipe: Recipe, start: StoredModel | None = None) -> Corpus:
    """`start` is the model of --init_from."""
    train_paths, dev_paths = _find_manifests(recipe.data)
    given, lm = given_parts(recipe)
    if given and start and not fit_same_weights(given, start.tokenizer):
        logger.warning(
            f"{recipe.data.init_from} was trained with another tokenizer than the one given. Its classes are "
            "matched by symbol, and new ones start from random weights."
        )
    train, dev = read_manifests(train_paths), read_manifests(dev_paths) if dev_paths else None
    train, skipped = audit(train)
    train = train.assign(text=train["transcript"].map(get_labeller(recipe.tokens)))
    wordless = train[(train["text"] == "") & train["duration"].notna()]
    skipped += [
        Problem(row.Index, locate(row), "the transcript has no words.", "transcript")
        for row in wordless.itertuples()
    ]
    train.loc[wordless.index, "duration"] = math.nan  # as `audit` marks a row that is out
    if dev is not None:
        dev, dev_problems = audit(dev, decode=True)
        if dev_problems:
            also = f"\nThese training rows are unusable too:\n{describe_problems(skipped)}" if skipped else ""
            raise InputError(f"{evaluation_refusal(dev_problems)}{also}")
        if shared := overlap(train, dev):
            logger.warning(
                f"{shared} of {len(dev)} dev utterances are also trained on, which flatters the WER."
            )
    else:
        train, dev, skipped = _hold_out(train, skipped, recipe.seed)

    texts = train.dropna(subset="duration")["text"].tolist()
    if not texts:
        check_skipped_share(skipped, len(skipped))
    tokenizer, is_learned = (given, False) if given else choose_tokenizer(recipe, texts, start)
    if isinstance(lm, NgramModel):
        lm.check_spelling(spellings(tokenizer))
    unfit = list(_unfit_rows(train, tokenizer, recipe))
    usable = train.drop(index=[problem.index for problem in unfit]).dropna(subset="duration")
    skipped = sorted(skipped + unfit, key=lambda problem: problem.index)
    check_skipped_share(skipped, len(skipped) + len(usable) + (0 if dev_paths else len(dev)))
    if skipped:
        logger.warning(
            f"Skipping {len(skipped)} unusable training rows:\n{describe_problems(skipped, limit=5)}"
        )
    _check_references(dev, tokenizer, recipe)
    usable = usable.sort_values("id", ignore_index=True)
    return Corpus(usable, dev, tokenizer, skipped, not dev_paths, lm, is_learned)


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
    train, dev = ([Path(path).expanduser() for path in paths] for paths in (data.train, data.eval))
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


def _hold_out(rows: Manifest, skipped: list[Problem], seed: int) -> tuple[Manifest, Manifest, list[Problem]]:
    check_skipped_share(skipped, len(rows))
    train, dev, sentence = hold_out(rows.dropna(subset="duration").reset_index(drop=True), seed)
    logger.info("There is no dev set. %s", sentence)
    # These are still the user's training rows, so a bad one is skipped like any other.
    dev, problems = audit(dev, decode=True)
    return train, dev.dropna(subset="duration").reset_index(drop=True), skipped + problems


def _unfit_rows(train: Manifest, tokenizer: Tokenizer, recipe: Recipe) -> Iterator[Problem]:
    readable = train.dropna(subset="duration")
    samples = (readable["duration"].to_numpy() * recipe.features.sample_rate).round().astype(int)
    limit, longest = recipe.batching.max_utterance_seconds, recipe.model.longest_seconds
    mend = "take the alphabet from the data with --set=tokens.alphabet=data and no --vocabulary_file"
    has_neural_lm = recipe.data.lm and not named_ngram(recipe.data.lm)
    if isinstance(tokenizer, Subwords) or recipe.data.tokenizer or has_neural_lm:
        mend = "give --tokenizer one that `train_tokenizer` made from this text"
    for row, frames in zip(
        readable.itertuples(), frame_count(samples, recipe.features).tolist(), strict=True
    ):
        if unknown := tokenizer.unknown(row.text):
            reason = f"the vocabulary lacks {name_characters(unknown)}. Spell the text out, or {mend}."
            yield Problem(row.Index, locate(row), reason, "transcript")
        elif longest and row.duration > longest:
            reason = (
                f"it lasts {row.duration:.1f} s, and the model hears at most {longest:g} s at once. Cut it."
            )
            yield Problem(row.Index, locate(row), reason, "length")
        elif row.duration > limit:
            reason = (
                f"it lasts {row.duration:.0f} s. Cut it, or raise batching.max_utterance_seconds ({limit:g})."
            )
            yield Problem(row.Index, locate(row), reason, "length")
        elif why := recipe.model.why_untrainable(frames, tokenizer.encode(row.text)):
            yield Problem(row.Index, locate(row), f"{why}.", "length")


def _check_references(dev: Manifest, tokenizer: Tokenizer, recipe: Recipe) -> None:
    normalize, texts = (
        get_normalizer(recipe.tokens.normalizer),
        dev["transcript"].map(get_labeller(recipe.tokens)),
    )
    if not any(map(normalize, dev["transcript"])):
        raise InputError("The dev set has no words to score. Give its rows their transcripts.")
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
