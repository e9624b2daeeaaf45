"""The training loop: steps, evaluations and checkpoints until a limit is met.

Every worker runs it, and takes the same turns, as it acts only on what they have exchanged.
"""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.folder import EPOCHS
from deep_speech.core.recipe import Recipe
from deep_speech.core.tensors import Arrays, values_of
from deep_speech.pipeline.dataset import StepInput
from deep_speech.training.averaging import KeptEpochs
from deep_speech.training.best import BestModel
from deep_speech.training.checkpoint import restore_checkpoint, save_checkpoint
from deep_speech.training.devices import Devices
from deep_speech.training.display import open_display
from deep_speech.training.heap import keep_freed_memory
from deep_speech.training.journal import Listener, Logged, StepNote, open_journal, recover_log
from deep_speech.training.limits import Limits
from deep_speech.training.pace import Pace
from deep_speech.training.result import Result
from deep_speech.training.schedules import for_encoder, learning_rate
from deep_speech.training.signals import Interrupted, deferred_stop
from deep_speech.training.step import TrainingStep
from deep_speech.training.task import Evaluation, Task

logger = logging.getLogger(__name__)

MAX_FAILURES_IN_A_ROW = 10


class Trainer:
    def __init__(self, recipe: Recipe, task: Task, devices: Devices, folder: Path, started: float) -> None:
        self.recipe, self.task, self.devices, self.folder = recipe, task, devices, folder
        self._workers = workers = devices.workers
        with devices.strategy.scope():
            model = task.build(devices.precision)
        self.step = TrainingStep(model, recipe, devices.strategy, devices.precision, task.feature_size)
        self.best = BestModel(task, recipe, folder, self.seconds, workers)
        self.progress = restore_checkpoint(folder, self.step, workers)
        self._limits = Limits(recipe.run, task, self.progress)
        task.track_rows(self.progress.unreadable)
        self._kept = KeptEpochs(folder / EPOCHS, recipe.optimizer.average_epochs, workers)
        self._kept.forget_after(self.progress.step)
        # The last step at which each of these was done.
        self._evaluated_step = self._offered_step = self._averaged_step = 0
        if self.progress.step in self._kept.steps():
            self._offered_step = self.progress.step
        logged = Logged(*workers.from_chief(lambda: recover_log(folder)))
        # An evaluation follows its checkpoint, so only the log can know of it. If not, it is done again.
        if self.best.figures and logged.evaluation.get("global_step") == self.progress.step:
            self._note_figure(logged.evaluation[task.ranked_by[0]])
            self._offered_step, self._averaged_step = self.progress.step, logged.averaged_step
        # The log also knows of the time between the last checkpoint and a kill.
        self._earlier_seconds = max(self.progress.seconds, logged.seconds)
        self._clock_origin = started - self._earlier_seconds
        self._saved_step, self._saved_at = self.progress.step, self.seconds()
        self._pace = Pace(task.dev_tokens, closing_evaluations=2 if recipe.optimizer.average_epochs else 1)

    def seconds(self) -> float:
        """The run's time, over all attempts."""
        return time.monotonic() - self._clock_origin

    def train(self, listeners: Sequence[Listener] = ()) -> Result:
        self._read_clock()
        is_closed = self._evaluated_step == self.progress.step and not self._is_average_due()
        if self.best.reached or (self._limits.are_met() and is_closed):
            logger.info("The run in %s has met this limit already.", self.folder)
            return self._result(self._earlier_seconds)  # looking is not an attempt, so it costs no time
        signal_number = None
        with (
            open_display() as self._display,
            open_journal(
                self.folder if self._workers.is_chief else None,
                self.seconds,
                self.task.ranked_by,
                [self._display.listen, *listeners],
            ) as self._journal,
            deferred_stop() as self._stop,
        ):
            self._announce()
            try:
                self._run()
            except Interrupted as interruption:
                signal_number = interruption.signal_number
                self._workers.relay(interruption)
                self._save()
            except tf.errors.ResourceExhaustedError as error:
                raise InputError(
                    "The device ran out of memory. Run the same command with smaller pieces, such as "
                    f"{self.devices.smaller_pieces}"
                ) from error
            self._journal.flush_steps()
            self._journal.record("stop", self.progress.step, reached=self.best.reached)
        return self._result(self.seconds(), signal_number)

    def _result(self, seconds: float, signal_number: int | None = None) -> Result:
        return Result(
            model_dir=self.folder,
            best=self.best.figures,
            ranked_by=self.task.ranked_by,
            global_step=self.progress.step,
            reached=self.best.reached,
            stalled=self._limits.is_stalled(),
            skipped=self.task.skipped,
            seconds=seconds,
            signal_number=signal_number,
            is_chief=self._workers.is_chief,
        )

    def _run(self) -> None:
        run = self.recipe.run
        period = run.epochs_between_evals * self.task.steps_per_epoch
        evaluations = run.evals_per_epoch if run.epochs_between_evals == 1 else 1  # in each period
        averages = self.recipe.optimizer.average_epochs > 0
        with closing(self.task.steps(self.progress.step)) as inputs:
            while not self.best.reached:
                if self._read_clock() >= 60 * run.checkpoint_minutes:
                    self._save()
                step, finished = self.progress.step, self._limits.are_met()
                ends_epoch = finished or step % self.task.steps_per_epoch == 0
                if averages and ends_epoch and step != self._offered_step:
                    self._save()
                    self._offer_epoch()
                elif (finished or step * evaluations % period < evaluations) and step != self._evaluated_step:
                    self._save()
                    self._note_figure(self._evaluate(self._weights(), []).figures[self.task.ranked_by[0]])
                elif finished:
                    if self._is_average_due():
                        self._evaluate(self._kept.mean(), self._kept.steps())
                    break
                else:
                    self._train_step(next(inputs))

    def _read_clock(self) -> float:
        """The chief's, for the limits. Gives the seconds since the last checkpoint."""
        self._limits.seconds_spoken_for, unsaved = self._workers.from_chief(
            lambda: (self.seconds() + self._pace.closing_seconds(), self.seconds() - self._saved_at)
        )
        return unsaved

    def _stop_if_asked(self) -> None:
        self._stop.check()
        self._workers.wait()

    def _train_step(self, batch: StepInput) -> None:
        began, step = time.monotonic(), self.progress.step
        if not step:
            self.progress.start_up_share = self._limits.share_done()
        figures = list(self.progress.figures.values())
        rate, encoder_rate = (
            learning_rate(config, step, self._limits.share_done(), figures, self._limits.stage())
            for config in (self.recipe.optimizer, for_encoder(self.recipe.optimizer))
        )
        rounds = batch.rounds(between=self._stop_if_asked)
        result = self.step(
            rounds, step, rate, step // self.task.steps_per_epoch, batch.mean_tokens, encoder_rate
        )
        if self.step.state.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise InputError(
                f"The loss or its gradient was not finite in {MAX_FAILURES_IN_A_ROW} steps in a row, up "
                f"to step {step + 1}. The last checkpoint from before them is kept. "
                "Try a lower --learning_rate, or --precision=float32."
            )
        keep_freed_memory()  # not sooner, as what reading the corpus took should go back
        self.progress.step += 1
        try:
            self.task.track_rows(self.progress.unreadable)
        except InputError:
            self._save()
            raise
        busy = time.monotonic() - began
        self._pace.note_step(busy, result.tokens)
        self._journal.note_step(
            StepNote(result, step + 1, self._epoch(), rate, batch.audio_seconds, busy, batch.waited)
        )
        steps_left = self._limits.last_step - self.progress.step
        seconds_left = min(steps_left * self._pace.step_seconds, self._limits.seconds - self.seconds())
        self._display.show_training(self._epoch(), self._limits.share_done(), seconds_left)

    def _offer_epoch(self) -> None:
        step, weights, accuracy = self.progress.step, self._weights(), None
        if self.recipe.optimizer.average_by == "accuracy":
            self._journal.flush_steps()
            accuracy = self.task.accuracy(weights, self._on_progress)
        if accuracy is not None:
            self._journal.record("accuracy", step, epoch=self._epoch(), accuracy=accuracy)
            self._display.show_evaluation(f"accuracy {accuracy:.2%}", step, self._epoch(), self.seconds())
        if not self.step.state.failures_in_a_row:
            self._kept.offer(weights, step, accuracy)
        self._offered_step = step

    def _is_average_due(self) -> bool:
        return self._averaged_step != self.progress.step and len(self._kept.steps()) > 1

    def _evaluate(self, weights: Arrays, averaged: list[int]) -> Evaluation:
        """`averaged` holds the steps whose mean these weights are, if they are one."""
        began, step = time.monotonic(), self.progress.step
        self._journal.flush_steps()
        evaluation = self.task.evaluate(weights, self._on_progress)
        # Weights on which steps are failing must not win a tie with sound ones.
        is_suspect = self.step.state.failures_in_a_row > 0 and self.best.figures is not None and not averaged
        is_best = not is_suspect and self.best.offer(weights, evaluation, step, averaged)
        event = "average" if averaged else "evaluation"
        self._journal.record(event, step, epoch=self._epoch(), **evaluation.figures)
        text = f"the mean of {len(averaged)} epochs has " * bool(averaged) + evaluation.headline
        text += " (best)" * is_best + evaluation.examples
        self._display.show_evaluation(text, step, self._epoch(), self.seconds())
        self._pace.note_evaluation(time.monotonic() - began)
        return evaluation

    def _on_progress(self, share_done: float) -> None:
        self._stop.check()
        self._display.show_evaluating(share_done)

    def _note_figure(self, figure: float) -> None:
        self.progress.figures[str(self.progress.step)] = figure
        self._evaluated_step = self.progress.step

    def _weights(self) -> Arrays:
        return values_of(self.step.updater.evaluated_weights)

    def _save(self) -> None:
        """While steps are failing the weights are suspect, so the checkpoint from before them stays."""
        if self.progress.step != self._saved_step and not self.step.state.failures_in_a_row:
            self.progress.seconds = self.seconds()
            if self.best.figures is None:  # so that a run which cannot resume can still give its weights
                self.best.keep(self._weights(), figures=None)
            save_checkpoint(self.folder, self.step, self.progress, self._workers)
            self._saved_step, self._saved_at = self.progress.step, self.seconds()

    def _epoch(self) -> float:
        return round(self.progress.step / self.task.steps_per_epoch, 4)

    def _announce(self) -> None:
        devices, step = self.devices, self.progress.step
        parameters = sum(math.prod(weight.shape) for weight in self.step.updater.trained.values())
        logger.info(
            f"Training {self.recipe.name} ({parameters:,} parameters) in {devices.precision} on "
            f"{devices.description()}, in {self.folder}\n{self.task.description}"
        )
        if step:
            logger.info(f"Resuming at step {step}, after {self._earlier_seconds:.0f} s of training.")
        elif self.best.figures:
            logger.warning(
                "There is no checkpoint, so training starts over. The best model stays until beaten."
            )
        if (warmup := self.recipe.optimizer.warmup_steps) > (steps := self._limits.last_step):
            logger.warning(
                f"The learning rate warms up over {warmup:,} steps, and this run has {steps:,}, "
                "so it never reaches its peak. Lower optimizer.warmup_steps with --set, or take a recipe "
                "for a small corpus."
            )
        setting = {"parameters": parameters, "precision": devices.precision, "devices": devices.replicas}
        self._journal.record("start", step, **setting, workers=self._workers.count, **self.task.sizes)
