"""The task of recognising speech: batches of audio, judged by the dev set's WER."""

import itertools
import logging
from collections.abc import Generator, Sequence
from pathlib import Path

from deep_speech.audio.statistics import Statistics
from deep_speech.core.errors import InputError
from deep_speech.core.folder import REPORTS, STATISTICS
from deep_speech.core.model import Trainable
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import Arrays, read_tensors, write_tensors
from deep_speech.corpora.audit import Problem
from deep_speech.corpora.manifest import locate
from deep_speech.inference.evaluation import split_name, write_evaluation
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.dataset import StepInput, TrainingData
from deep_speech.pipeline.statistics import measure_statistics
from deep_speech.text.normalizers import get_labeller
from deep_speech.text.words import judging_rate
from deep_speech.training import run_folder
from deep_speech.training.corpus import Corpus, check_skipped_share
from deep_speech.training.devices import Devices
from deep_speech.training.task import Evaluation, Figures, OnProgress, Task
from deep_speech.training.transfer import copy_weights
from deep_speech.training.validation import Validator

logger = logging.getLogger(__name__)

SAMPLE_WIDTH = 100
SAMPLED_TEXTS = 200
TOLERATED_OVERFLOW = 2  # the estimate of memory is an upper one


class Recognition(Task):
    ranked_by = ("wer", "cer")

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        start: StoredModel | None,
        noise: Sequence[Path],
        devices: Devices,
        folder: Path,
    ) -> None:
        self._recipe, self._corpus, self._start, self._folder = recipe, corpus, start, folder
        self._workers = devices.workers
        if judging_rate(corpus.dev["transcript"]) == "cer":
            self.ranked_by = ("cer", "wer")
            logger.info(
                "The dev set is written without spaces, so its CER picks the best model and is held to "
                "--wer_threshold."
            )
        self._statistics = start.statistics if start else self._own_statistics()
        self._data = TrainingData(
            corpus.train,
            corpus.tokenizer,
            recipe,
            devices.replicas,
            devices.piece_bytes,
            self._statistics,
            noise,
            corpus.cache,
            devices.own_replicas,
        )
        self.feature_size: int = corpus.feature_size(recipe)
        self._validator = Validator(corpus.dev, devices.names[0], corpus.cache, devices.workers)
        self._listed: dict[str, str] | None = None  # the unreadable rows that skipped.txt has
        self._unreadable: dict[int, str] = {}  # by row, as all workers know them
        self.steps_per_epoch = self._data.plan.steps_per_epoch
        sample = corpus.train.iloc[:: len(corpus.train) // SAMPLED_TEXTS + 1]
        texts = map(get_labeller(recipe.tokens), sample["transcript"])
        tokens = sum(len(corpus.tokenizer.encode(text)) for text in texts)
        decoded = recipe.model.decoded_seconds(corpus.dev["duration"].to_numpy()).sum()
        self.dev_tokens = tokens * decoded / recipe.model.padded_seconds(sample["duration"].to_numpy()).sum()
        self.sizes = {"train_utterances": len(corpus.train), "dev_utterances": len(corpus.dev)}
        self.description = self._describe()
        if (overflow := self._data.overflow()) > TOLERATED_OVERFLOW:
            logger.warning(
                f"The longest training utterance, of {corpus.train['duration'].max():.0f} s, may take "
                f"{overflow * devices.piece_bytes / 1e9:.1f} GB by itself. If memory runs out, cut the long "
                "ones, or leave them out with --set=batching.max_utterance_seconds=SECONDS."
            )

    def build(self, precision: str) -> Trainable:
        recipe, tokenizer = self._recipe, self._corpus.tokenizer
        model = recipe.model.build(self.feature_size, tokenizer, precision, recipe.seed)
        if recipe.model.bases:
            if not model.weights:
                raise InputError(f"{recipe.name} has every weight frozen, so there is nothing to train.")
            self._validator.borrow(model)
        if self._start:
            copy_weights(self._start, model, tokenizer, str(recipe.data.init_from))
        return model

    def steps(self, first_step: int) -> Generator[StepInput]:
        try:
            yield from self._data.steps(first_step)
        finally:  # the loader lies in cycles, which Python may not collect for several runs
            self._data.forget_features()

    def evaluate(self, weights: Arrays, on_progress: OnProgress) -> Evaluation:
        dev = self._corpus.dev
        scores = self._validator.score(self.stored(weights, None), on_progress)
        name = "dev" if self._corpus.is_held_out else split_name(dev)
        sample = hash((scores.word_errors, scores.character_errors)) % scores.utterances
        return Evaluation(
            scores.summary() | ({"judged_by": "cer"} if self.ranked_by[0] == "cer" else {}),
            scores.headline(),
            f"\n    said:  {scores.references[sample][:SAMPLE_WIDTH]}"
            f"\n    heard: {scores.hypotheses[sample][:SAMPLE_WIDTH]}",
            lambda: write_evaluation(scores, dev, self._folder / REPORTS, name),
        )

    def accuracy(self, weights: Arrays, on_progress: OnProgress) -> float | None:
        return self._validator.accuracy(self.stored(weights, None), on_progress)

    def stored(self, weights: Arrays, figures: Figures | None) -> StoredModel:
        corpus = self._corpus
        return StoredModel(self._recipe, corpus.tokenizer, weights, figures, self._statistics, corpus.lm)

    def track_rows(self, unreadable: dict[str, str]) -> None:
        """Damage inside a file shows only when it is decoded. It costs that row, not the run."""
        ids = self._corpus.train["id"]
        if self._listed is None:
            self._unreadable = {row: unreadable[name] for row, name in ids[ids.isin(unreadable)].items()}
            self._data.unreadable.update(self._unreadable)
            self._list_skipped(unreadable)
            return
        self._share_unreadable()
        found = {ids.iat[row]: reason for row, reason in self._unreadable.items()}
        if found != self._listed:
            for name in found.keys() - unreadable.keys():
                logger.warning("Skipping a training row: %s", found[name])
            unreadable.clear()
            unreadable.update(found)
            check_skipped_share(self._list_skipped(found), len(self._corpus.skipped) + len(ids))

    def _share_unreadable(self) -> None:
        """A row may fail on one worker, and be read by another in the next epoch."""
        seen, known = self._data.unreadable.copy(), self._unreadable
        news = [(row, seen.get(row)) for row in seen | known if seen.get(row) != known.get(row)]
        for row, reason in itertools.chain(*self._workers.gather(news)):
            for rows in [known] if seen.get(row) == reason else [known, self._data.unreadable]:
                if reason is None:
                    rows.pop(row, None)
                else:
                    rows[row] = reason

    def _list_skipped(self, reasons: dict[str, str]) -> list[Problem]:
        train = self._corpus.train
        late = train[train["id"].isin(reasons)].itertuples()
        skipped = self._corpus.skipped + [
            Problem(row.Index, locate(row), reasons[row.id], "unreadable") for row in late
        ]
        if self._workers.is_chief:
            run_folder.list_skipped(self._folder, skipped)
        self._listed, self.skipped = dict(reasons), len(skipped)
        return skipped

    def _own_statistics(self) -> Statistics | None:
        """Measured once, since another machine's rounding would change the features under the weights."""
        path = self._folder / STATISTICS
        if path.exists():
            return Statistics(**read_tensors(path)[0])
        if not self._workers.is_chief:
            return None
        if statistics := measure_statistics(self._corpus.train, self._recipe):
            write_tensors(path, statistics._asdict())
        return statistics

    def _describe(self) -> str:
        train, dev = self._corpus.train, self._corpus.dev
        text = (
            f"{len(train):,} training utterances ({train['duration'].sum() / 3600:.2f} h) in "
            f"{self.steps_per_epoch:,} batches; {len(dev):,} dev utterances"
        )
        if (rounds := self._data.rounds_at_most()) > 1:
            text += (
                f"\nTo fit in memory, a batch runs in up to {rounds} pieces whose gradients are added. "
                "Any BatchNorm takes its statistics from each piece."
            )
        return text
