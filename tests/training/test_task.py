"""The loop with a task that has no audio: fitting one vector to the tokens."""

import itertools
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Batch, Loss
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.dataset import StepInput
from deep_speech.training import journal, loop
from deep_speech.training.averaging import KeptEpochs
from deep_speech.training.running import run_task
from deep_speech.training.task import Evaluation, Task
from tests.support import VOCABULARY, checkpoint, log_records, small_recipe

SETTINGS = {
    "kind": "adadelta",
    "learning_rate": 1,
    "epsilon": 1e-2,
    "schedule": "newbob",
    "average_epochs": 3,
}


class Centre:
    hidden_matrices = ()

    def __init__(self):
        self.weights = [keras.Variable(np.zeros(2, np.float32), name="centre")]

    def loss(self, batch, context):
        errors = tf.cast(batch.tokens, tf.float32) - self.weights[0].value
        return Loss(tf.reduce_sum(errors**2), tf.cast(tf.size(errors), tf.float32))


class Toy(Task):
    """Its figures hop about with the weights, so any slip in them shows."""

    ranked_by, steps_per_epoch, dev_tokens, description = ("loss",), 3, 1, "toy data"

    def __init__(self, recipe, losses=None):
        self.recipe, self.losses, self.sizes = recipe, losses, {}
        self.epochs = {}  # by accuracy, the weights

    def build(self, precision):
        return Centre()

    def steps(self, first_step):
        for step in itertools.count(first_step):
            tokens = np.random.default_rng(step).integers(5, size=(2, 1, 2), dtype=np.int32)
            features, lengths = np.zeros((1, 0, 12), np.float32), np.full(1, 2, np.int32)
            yield StepInput(
                iter([Batch(features, 0 * lengths, rows, lengths) for rows in tokens]), 1, 2, 0, 2
            )

    def evaluate(self, weights, on_progress):
        loss = self.losses.pop(0) if self.losses else float(np.sum(*weights.values()) * 997 % 1)
        return Evaluation({"loss": loss}, f"loss {loss}")

    def accuracy(self, weights, on_progress):
        accuracy = float(np.sum(*weights.values()) * 101 % 1)
        (self.epochs[accuracy],) = weights.values()
        return accuracy

    def stored(self, weights, figures):
        return StoredModel(self.recipe, VOCABULARY, weights, figures)


class Killed(BaseException):
    pass


def train(folder, optimizer=(), losses=None, **run):
    recipe = small_recipe("ds2", {"optimizer": SETTINGS | dict(optimizer), "run": run})
    task = Toy(recipe, losses)
    folder.mkdir(exist_ok=True)
    return run_task(recipe, lambda devices: task, folder, time.monotonic()), task


@pytest.mark.parametrize(("mean_loss", "is_kept"), [(2, True), (2.1, False)])
def test_the_mean_of_the_most_accurate_epochs_is_kept_unless_it_is_worse(tmp_path, mean_loss, is_kept):
    result, task = train(tmp_path, losses=[2, 3, mean_loss], epochs=6, epochs_between_evals=4)
    assert [record["epoch"] for record in log_records(tmp_path, "accuracy")] == [1, 2, 3, 4, 5, 6]
    assert [record["epoch"] for record in log_records(tmp_path, "evaluation")] == [4, 6]
    best = sorted(task.epochs)[-3:]
    steps = [3 * epoch for epoch, accuracy in enumerate(task.epochs, start=1) if accuracy in best]
    assert result.best.get("averaged_steps") == (steps if is_kept else None)
    wanted = np.mean([task.epochs[key] for key in best], 0) if is_kept else [*task.epochs.values()][3]
    np.testing.assert_allclose(*StoredModel.read(tmp_path).weights.values(), wanted, rtol=1e-6)

    log = (tmp_path / "log.jsonl").read_bytes()
    assert train(tmp_path, epochs=6)[0].best == result.best
    assert (tmp_path / "log.jsonl").read_bytes() == log
    assert len(list((tmp_path / "best_epochs").iterdir())) == 3


def test_a_run_ends_early_when_its_patience_does_and_goes_on_with_more(tmp_path):
    optimizer = {"average_epochs": 0}
    result, _ = train(tmp_path, optimizer, losses=[4, 2, 3, 2], patience=1)
    assert (result.global_step, result.stalled, result.wer) == (12, True, None)
    assert train(tmp_path, optimizer, patience=1)[0].global_step == 12
    result, _ = train(tmp_path, optimizer, losses=[1, 5], patience=2, epochs=6)
    assert (result.global_step, result.stalled, result.summary()["loss"]) == (18, False, 1)
    rates = {record["epoch"]: record["learning_rate"] for record in log_records(tmp_path, "train")}
    assert [rates[epoch] for epoch in range(1, 7)] == [1, 1, 1, 0.8, 0.8, 0.8]


def test_a_kill_around_any_write_changes_neither_the_rate_nor_the_mean(tmp_path, monkeypatch):
    def outcome(folder):
        result, _ = train(folder, losses=None, epochs=5)
        arrays, notes = checkpoint(folder)
        means = [record["loss"] for record in log_records(folder, "average")]
        best = StoredModel.read(folder).digest, result.best["best_step"]
        return {name: array.tolist() for name, array in arrays.items()}, notes["step"], {*means}, best

    whole = outcome(tmp_path / "whole")
    assert log_records(tmp_path / "whole", "train")[-1]["learning_rate"] < 1
    kills = set()

    def kill_after(owner, name, when=lambda *arguments: True):
        """Each such call is fatal once."""
        real = getattr(owner, name)

        def dying(*arguments, **options):
            result = real(*arguments, **options)
            if when(*arguments) and (place := (name, *step, when(*arguments))) not in kills:
                kills.add(place)
                raise Killed
            return result

        monkeypatch.setattr(owner, name, dying)

    step, save = [0], loop.save_checkpoint
    monkeypatch.setattr(loop, "save_checkpoint", lambda *all: step.__setitem__(0, all[2].step) or save(*all))
    kill_after(loop, "save_checkpoint")
    kill_after(KeptEpochs, "offer")
    kill_after(Path, "unlink", lambda path: path.name.startswith(".step-"))  # before the displaced one goes
    kill_after(
        journal.Journal, "record", lambda _, event, *rest: event in ("evaluation", "average") and event
    )
    for _ in range(40):
        try:
            assert outcome(tmp_path / "killed") == whole
            break
        except Killed:
            continue
    assert 16 <= len(kills) < 39
