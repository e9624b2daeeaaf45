"""Whether several replicas make the update that one device makes, and go on holding the same weights.

Dropout and BatchNorm make an update depend on how its batch is split. So the replicas take turns: in round
k only replica k has rows. One device that runs the same rows in as many rounds must then do the same.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch, Loss, StepContext, Trainable
from deep_speech.selftest.differences import relative_difference
from deep_speech.selftest.findings import Finding
from deep_speech.selftest.loader import RATE
from deep_speech.selftest.sample import Sample
from deep_speech.training.devices import Devices
from deep_speech.training.step import TrainingStep

LEAST_EPSILON = 1e-4  # or Adam would turn the rounding of near-zero gradients into whole steps
COMPARED_VALUES = 4096  # of each weight
MOST_OVERFLOWS = 20
# For the loss and the gradient's norm, and for the update, in which Muon magnifies rounding.
TOLERANCES = {"float32": (0.001, 0.02), "float16": (0.01, 0.15), "bfloat16": (0.02, 0.25)}
SAME = 1e-9
MEND = (
    "Check that the devices are of one kind. On GPUs try NCCL_P2P_DISABLE=1, and --num_gpus=1 meanwhile; "
    "NCCL_DEBUG=INFO shows their links."
)


class Update(NamedTuple):
    loss: float
    gradient_norm: float
    change: np.ndarray  # of values from all over the trained weights


class _SameDraws:
    """A model whose random draws do not depend on the replica that makes them."""

    def __init__(self, model: Trainable) -> None:
        self._model, self.weights = model, model.weights
        self.hidden_matrices, self.class_axes = model.hidden_matrices, model.class_axes

    def loss(self, batch: Batch, context: StepContext) -> Loss:
        return self._model.loss(batch, context._replace(seed=context.shared_seed))


def build_step(sample: Sample, devices: Devices) -> tuple[Trainable, TrainingStep]:
    recipe = sample.recipe
    with devices.strategy.scope():
        model = recipe.model.build(
            sample.feature_size, sample.corpus.tokenizer, devices.precision, recipe.seed
        )
    if not model.weights:
        raise InputError(f"{recipe.name} has every weight frozen, so there is nothing to train.")
    optimizer = replace(recipe.optimizer, epsilon=max(recipe.optimizer.epsilon, LEAST_EPSILON))
    recipe = replace(recipe, optimizer=optimizer)
    return model, TrainingStep(
        _SameDraws(model), recipe, devices.strategy, devices.precision, sample.feature_size
    )


def first_device(devices: Devices) -> Devices:
    names = devices.names[:1]
    strategy = tf.distribute.MirroredStrategy(names, tf.distribute.ReductionToOneDevice())
    return Devices(strategy, names, devices.precision, devices.piece_bytes)


def first_update(step: TrainingStep, pieces: Sequence[Batch], devices: Devices) -> Update | None:
    """The update from one round for each piece. None if it is not finite at any loss scale."""
    rounds = [
        [piece if replica == turn % devices.replicas else _emptied(piece) for replica in devices.own_replicas]
        for turn, piece in enumerate(pieces)
    ]
    before = _some_values(step)
    for _ in range(MOST_OVERFLOWS):
        if (result := step(rounds, 0, RATE)).applied:
            return Update(result.loss, result.gradient_norm, _some_values(step) - before)
        if step.state.failures_in_a_row:
            break
    return None


def check_replicas(step: TrainingStep, update: Update, alone: Update | None, devices: Devices) -> Finding:
    """`update` was the first of `step`, and `alone` that of one device."""
    if devices.replicas == 1:
        return Finding("not applicable", "Training uses one device.")
    if apart := _variables_apart(step, devices):
        name, replicas = next(iter(apart.items()))
        return Finding(
            "failed",
            f"After {step.state.updates} steps, {len(apart)} variables differ between replicas, such as "
            f"{name}, where replica {replicas[0]} differs from replica 0. {MEND}",
        )
    if alone is None:
        return Finding("failed", f"One device alone gives a loss or a gradient that is not finite. {MEND}")
    loss, norm, change = map(relative_difference, update, alone, strict=True)
    figures = {"replicas": devices.replicas, "update_difference": change}
    narrow, wide = TOLERANCES[devices.precision]
    if not (loss <= narrow and norm <= narrow and change <= wide):
        return Finding(
            "failed",
            f"{devices.replicas} replicas do not make one device's update: the loss differs by {loss:.2%}, "
            f"the gradient's norm by {norm:.2%} and the weights' change by {change:.2%}. {MEND}",
            figures,
        )
    return Finding(
        "passed",
        f"{devices.replicas} replicas make one device's update, within {change:.3%}, and hold "
        f"the same weights, statistics and optimiser state after {step.state.updates} steps.",
        figures,
    )


def _emptied(piece: Batch) -> Batch:
    return piece._replace(lengths=0 * piece.lengths, token_lengths=0 * piece.token_lengths)


def _some_values(step: TrainingStep) -> np.ndarray:
    flat = (weight.numpy().ravel() for weight in step.updater.trained.values())
    return np.concatenate([values[:: len(values) // COMPARED_VALUES + 1].astype(float) for values in flat])


def _variables_apart(step: TrainingStep, devices: Devices) -> dict[str, np.ndarray]:
    """For each variable that differs, the replicas on which it is not the first one's."""
    variables = step.updater.variables
    own = [
        list(map(_checksum, devices.strategy.experimental_local_results(each))) for each in variables.values()
    ]
    sums = np.concatenate(devices.workers.gather(own), axis=1)  # [variables, replicas]
    differs = ~np.isclose(sums, sums[:, :1], rtol=SAME, atol=0)
    return {name: np.flatnonzero(row) for name, row in zip(variables, differs, strict=True) if row.any()}


def _checksum(variable: tf.Variable) -> float:
    with tf.device(variable.device):  # copying every replica's variables would take minutes
        return float(tf.reduce_sum(tf.abs(tf.cast(variable, tf.float64))))
