"""The training loop: steps, evaluations and checkpoints until a limit is met."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import values_of
from deep_speech.corpora.audit import Problem
from deep_speech.corpora.manifest import locate
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.dataset import StepInput, TrainingData
from deep_speech.training import run_folder
from deep_speech.training.checkpoint import Progress, restore_checkpoint, save_checkpoint
from deep_speech.training.corpus import Corpus, check_skipped_share
from deep_speech.training.devices import Devices
from deep_speech.training.display import open_display
from deep_speech.training.journal import Listener, StepNote, open_journal, recover_log
from deep_speech.training.pace import Pace
from deep_speech.training.result import Result
from deep_speech.training.schedules import learning_rate
from deep_speech.training.signals import Interrupted, deferred_stop
from deep_speech.training.step import TrainingStep
from deep_speech.training.transfer import copy_weights
from deep_speech.training.validation import Validator

logger = logging.getLogger(__name__)

MAX_FAILURES_IN_A_ROW = 10


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        devices: Devices,
        folder: Path,
        start: StoredModel | None,
        started: float,
    ) -> None:
        self.recipe, self.corpus, self.devices, self.folder = recipe, corpus, devices, folder
        vocabulary = corpus.tokenizer
        with devices.strategy.scope():
            model = recipe.model.build(recipe.features.size, vocabulary, devices.precision, recipe.seed)
        if start:
            copy_weights(start, model, vocabulary, str(recipe.data.init_from))
        self.step = TrainingStep(model, recipe, devices.strategy, devices.precision)
        self.validator = Validator(recipe, corpus, folder, devices.names[0])
        self.data = TrainingData(corpus.train, vocabulary, recipe, len(devices.names), devices.piece_bytes)
        self.progress = restore_checkpoint(folder, self.step) or Progress()
        failed = corpus.train["id"].map(self.progress.unreadable).dropna()
        self.data.unreadable.update(failed.to_dict())
        logged_seconds, evaluated_step = recover_log(folder)
        self._evaluated_step = evaluated_step if self.validator.best else None
        # The log also knows of the time between the last checkpoint and a kill.
        self._earlier_seconds = max(self.progress.seconds, logged_seconds)
        self._clock_origin = started - self._earlier_seconds
        self._saved_step, self._saved_at = self.progress.step, self.seconds()
        self._pace = Pace(corpus.dev["duration"].sum())

    def seconds(self) -> float:
        """The run's time, over all attempts."""
        return time.monotonic() - self._clock_origin

    def train(self, listeners: Sequence[Listener] = ()) -> Result:
        if self.validator.reached or (self._is_finished() and self._evaluated_step == self.progress.step):
            logger.info("The run in %s has met this limit already.", self.folder)
            return self._result(self._earlier_seconds)  # looking is not an attempt, so it costs no time
        signal_number = None
        with (
            open_display() as self._display,
            open_journal(self.folder, self.seconds, [self._display.listen, *listeners]) as self._journal,
            deferred_stop() as self._stop,
        ):
            self._announce()
            try:
                self._run()
            except Interrupted as interruption:
                signal_number = interruption.signal_number
                self._save()
            except tf.errors.ResourceExhaustedError as error:
                raise InputError(
                    "The device ran out of memory. Run the same command with smaller pieces, such as "
                    f"--set=run.piece_gigabytes={self.devices.piece_bytes / 2e9:.1f}"
                ) from error
            self._journal.flush_steps()
            self._journal.record("stop", self.progress.step, reached=self.validator.reached)
        return self._result(self.seconds(), signal_number)

    def _result(self, seconds: float, signal_number: int | None = None) -> Result:
        return Result(
            model_dir=self.folder,
            best=self.validator.best,
            global_step=self.progress.step,
            reached=self.validator.reached,
            skipped=len(self._skipped()),
            seconds=seconds,
            signal_number=signal_number,
        )

    def _run(self) -> None:
        evaluation_steps = self.recipe.run.epochs_between_evals * self.data.plan.steps_per_epoch
        with closing(self.data.steps(self.progress.step)) as inputs:
            while not self.validator.reached:
                step, finished = self.progress.step, self._is_finished()
                if (finished or step % evaluation_steps == 0) and step not in (0, self._evaluated_step):
                    self._save()
                    self._evaluate()
                elif finished:
                    break
                else:
                    self._train_step(next(inputs))
                    if self.seconds() - self._saved_at >= 60 * self.recipe.run.checkpoint_minutes:
                        self._save()

    def _train_step(self, batch: StepInput) -> None:
        began, step = time.monotonic(), self.progress.step
        rate = learning_rate(self.recipe.optimizer, step, self._share_done())
        result = self.step(batch.rounds(between=self._stop.check), step, rate)
        if self.step.state.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise InputError(
                f"The loss or its gradient was not finite in {MAX_FAILURES_IN_A_ROW} steps in a row, up "
                f"to step {step + 1}. The last checkpoint from before them is kept. "
                "Try a lower --learning_rate, or --precision=float32."
            )
        self.progress.step += 1
        self._note_unreadable()
        busy = time.monotonic() - began
        self._pace.note_step(busy, batch.audio_seconds)
        self._journal.note_step(
            StepNote(result, step + 1, self._epoch(), rate, batch.audio_seconds, busy, batch.waited)
        )
        steps_left = self._last_step() - self.progress.step
        seconds_left = min(steps_left * self._pace.step_seconds, self._time_limit() - self.seconds())
        self._display.show_training(self._epoch(), self._share_done(), seconds_left)

    def _evaluate(self) -> None:
        def on_progress(share_done: float) -> None:
            self._stop.check()
            self._display.show_evaluating(share_done)

        began, step = time.monotonic(), self.progress.step
        self._journal.flush_steps()
        weights = values_of(self.step.updater.evaluated_weights)
        scores = self.validator.score(weights, on_progress)
        # Weights on which steps are failing must not win a tie with sound ones.
        is_suspect = self.step.state.failures_in_a_row > 0 and self.validator.best is not None
        is_best = not is_suspect and self.validator.keep_if_best(weights, scores, step, self.seconds())
        self._evaluated_step = step
        self._journal.record("evaluation", step, epoch=self._epoch(), **scores.summary())
        self._display.show_scores(scores, step, self._epoch(), self.seconds(), is_best)
        self._pace.note_evaluation(time.monotonic() - began)

    def _save(self) -> None:
        """While steps are failing the weights are suspect, so the checkpoint from before them stays."""
        if self.progress.step != self._saved_step and not self.step.state.failures_in_a_row:
            self.progress.seconds = self.seconds()
            if self.validator.best is None:  # so that a run which cannot resume can still give its weights
                self.validator.keep(values_of(self.step.updater.evaluated_weights), evaluation=None)
            save_checkpoint(self.folder, self.step, self.progress)
            self._saved_step, self._saved_at = self.progress.step, self.seconds()

    def _epoch(self) -> float:
        return round(self.progress.step / self.data.plan.steps_per_epoch, 4)

    def _last_step(self) -> int:
        return self.recipe.run.epochs * self.data.plan.steps_per_epoch

    def _time_limit(self) -> float:
        return 60 * (self.recipe.run.max_minutes or math.inf)

    def _share_done(self) -> float:
        """Of the epochs or of the minutes, whichever will run out first."""
        return max(
            self.progress.step / self._last_step(),
            (self.seconds() + self._pace.closing_seconds()) / self._time_limit(),
        )

    def _is_finished(self) -> bool:
        # One step always runs, so that even the shortest run leaves a model.
        return self.progress.step > 0 and self._share_done() >= 1

    def _note_unreadable(self) -> None:
        """Damage inside a file shows only when it is decoded. It costs that row, not the run."""
        ids = self.corpus.train["id"]
        found = {ids.iat[row]: reason for row, reason in self.data.unreadable.copy().items()}
        if found == self.progress.unreadable:
            return
        for name in found.keys() - self.progress.unreadable.keys():
            logger.warning("Skipping a training row: %s", found[name])
        self.progress.unreadable = found
        run_folder.list_skipped(self.folder, self._skipped())
        try:
            check_skipped_share(self._skipped(), len(self.corpus.skipped) + len(ids))
        except InputError:
            self._save()
            raise

    def _skipped(self) -> list[Problem]:
        reasons, train = self.progress.unreadable, self.corpus.train
        late = train[train["id"].isin(reasons)].itertuples()
        return self.corpus.skipped + [
            Problem(row.Index, locate(row), reasons[row.id], "unreadable") for row in late
        ]

    def _announce(self) -> None:
        train, dev, devices = self.corpus.train, self.corpus.dev, self.devices
        parameters = sum(math.prod(weight.shape) for weight in self.step.updater.trained.values())
        logger.info(
            f"Training {self.recipe.name} ({parameters:,} parameters) in {devices.precision} on "
            f"{', '.join(name.rpartition('device:')[2] for name in devices.names)}, in {self.folder}\n"
            f"{len(train):,} training utterances ({train['duration'].sum() / 3600:.2f} h) in "
            f"{self.data.plan.steps_per_epoch:,} batches; {len(dev):,} dev utterances"
        )
        if (rounds := self.data.rounds_at_most()) > 1:
            logger.info(
                f"To fit in memory, a batch runs in up to {rounds} pieces whose gradients are added. "
                "BatchNorm takes its statistics from each piece."
            )
        if self.progress.step:
            logger.info(
                f"Resuming at step {self.progress.step}, after {self._earlier_seconds:.0f} s of training."
            )
        elif self.validator.best:
            logger.warning(
                "There is no checkpoint, so training starts over. The best model stays until beaten."
            )
        run_folder.list_skipped(self.folder, self._skipped())
        self._journal.record(
            "start",
            self.progress.step,
            parameters=parameters,
            precision=devices.precision,
            devices=len(devices.names),
            train_utterances=len(train),
            dev_utterances=len(dev),
        )
