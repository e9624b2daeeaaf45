"""One optimiser step over a global batch: accumulate, reduce, clip, apply."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, StepContext, Trainable
from deep_speech.core.recipe import Recipe
from deep_speech.training.optimizers import Updater

LOSS_SCALE_START = 2.0**10
LOSS_SCALE_PATIENCE = 1000
SHARED_DRAWS = 2**32 - 1  # in the place of a round's number, which never gets this far


@dataclass
class StepState:
    """The step's own counters, which a checkpoint holds."""

    updates: int = 0
    loss_scale: float = 1.0
    updates_at_this_scale: int = 0
    failures_in_a_row: int = 0


@dataclass(frozen=True)
class StepResult:
    loss: float
    loss_per_token: float  # unlike the loss, comparable between short and long utterances
    gradient_norm: float
    applied: bool
    tokens: float


class TrainingStep:
    def __init__(
        self,
        model: Trainable,
        recipe: Recipe,
        strategy: tf.distribute.Strategy,
        precision: str,
        feature_size: int | None = None,
    ) -> None:
        self._model, self._recipe, self._strategy = model, recipe, strategy
        self._scales_loss = precision == "float16"
        self.state = StepState(loss_scale=LOSS_SCALE_START if self._scales_loss else 1.0)
        with strategy.scope():
            self.updater = Updater(
                model, recipe.optimizer, "bfloat16" if precision == "bfloat16" else "float32"
            )
        self._statistics = [weight.value for weight in model.weights if not weight.trainable]
        batch = Batch(
            tf.TensorSpec([None, None, feature_size or recipe.features.size]),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None], tf.int32),
        )
        replicas = strategy.num_replicas_in_sync
        context = StepContext(
            tf.TensorSpec([replicas, 2], tf.int64),
            tf.TensorSpec([2], tf.int64),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([]),
        )
        self._own_replicas = len(strategy.extended.worker_devices)
        signature = [[batch] * self._own_replicas, context, tf.TensorSpec([])]
        self._read_statistics = tf.function(
            lambda: [variable.read_value() for variable in self._statistics], [], autograph=False
        )
        self._run_round = tf.function(self._round, signature, autograph=False)
        self._add = tf.function(lambda a, b: _on_replicas(strategy, _add_each, a, b), autograph=False)
        self._run_reduce = tf.function(self._reduce, autograph=False)
        self._apply = tf.function(
            lambda *arguments: _on_replicas(strategy, self.updater.apply, *arguments), autograph=False
        )

    def __call__(
        self,
        rounds: Iterable[Sequence[Batch]],
        step: int,
        rate: float,
        epoch: int = 0,
        mean_tokens: float = 1,
        encoder_rate: float | None = None,
    ) -> StepResult:
        """Trains on `rounds`, each a batch for every local replica. One that fails changes nothing."""
        statistics = self._read_statistics() if self._statistics else []
        applied = False
        try:
            gradients, summary = self._run_reduce(self._accumulate(rounds, step, epoch, mean_tokens))
            total, count, tokens, norm = summary.numpy().tolist()
            factor = 1 / (max(count, 1) * self.state.loss_scale)
            loss, norm = total / max(count, 1), norm * factor
            finite = math.isfinite(loss) and math.isfinite(norm)
            if finite and count:
                factor *= min(1, (self._recipe.optimizer.clip_norm or math.inf) / max(norm, 1e-30))
                self.state.updates += 1
                rates = rate, rate if encoder_rate is None else encoder_rate
                self._apply(gradients, *map(_scalar, (factor, *rates, self.state.updates)))
                applied = True
            self._track(finite)
            return StepResult(loss, total / max(tokens, 1), norm, applied, tokens)
        finally:
            if not applied:
                for variable, before in zip(self._statistics, statistics, strict=True):
                    variable.assign(before)

    def _accumulate(
        self, rounds: Iterable[Sequence[Batch]], step: int, epoch: int, mean_tokens: float
    ) -> Any:
        sums = None
        shared_seed = np.random.default_rng([self._recipe.seed, step, SHARED_DRAWS]).integers(2**31, size=2)
        for index, batches in enumerate(rounds):
            random = np.random.default_rng([self._recipe.seed, step, index])
            seeds = random.integers(2**31, size=(self._strategy.num_replicas_in_sync, 2))
            context = StepContext(seeds, shared_seed, np.int32(epoch), np.float32(mean_tokens))
            result = self._run_round(list(batches), context, _scalar(self.state.loss_scale))
            sums = result if sums is None else self._add(sums, result)
        return sums

    def _round(self, batches: list[Batch], context: StepContext, loss_scale: tf.Tensor) -> Any:
        """`context.seed` has a row for each replica of every worker."""
        shares = self._strategy.experimental_distribute_values_from_function(
            lambda replica: (
                batches[replica.replica_id_in_sync_group % self._own_replicas],
                context._replace(seed=context.seed[replica.replica_id_in_sync_group]),
            )
        )
        return _on_replicas(self._strategy, self._gradients, *shares, loss_scale)

    def _gradients(self, batch: Batch, context: StepContext, loss_scale: tf.Tensor) -> list[tf.Tensor]:
        """On one replica: the summed loss, its count, the tokens, and then each weight's scaled gradient."""
        with tf.GradientTape() as tape:
            loss = self._model.loss(batch, context)
            scaled = loss.total * loss_scale
        tokens = tf.cast(tf.reduce_sum(batch.token_lengths), tf.float32)
        weights = list(self.updater.trained.values())
        return [*loss, tokens, *map(_dense, tape.gradient(scaled, weights), weights, strict=True)]

    def _reduce(self, sums: Any) -> tuple[Any, tf.Tensor]:
        if self._strategy.num_replicas_in_sync > 1:
            sums = _on_replicas(self._strategy, _sum_over_replicas, sums)
        total, count, tokens, *gradients = self._strategy.experimental_local_results(sums)[0]
        norm = tf.linalg.global_norm(gradients)
        if (replicas := self._strategy.num_replicas_in_sync) > self._own_replicas:
            # Each worker may round it otherwise, and would then clip otherwise.
            norms = _on_replicas(self._strategy, _sum_over_replicas, [norm / replicas])
            (norm,) = self._strategy.experimental_local_results(norms)[0]
        return sums[3:], tf.stack([total, count, tokens, norm])

    def _track(self, finite: bool) -> None:
        """Dynamic loss scaling, whose overflows are not failures as long as the scale can still fall."""
        state = self.state
        if finite:
            state.failures_in_a_row = 0
            state.updates_at_this_scale += 1
            if self._scales_loss and state.updates_at_this_scale >= LOSS_SCALE_PATIENCE:
                state.loss_scale, state.updates_at_this_scale = state.loss_scale * 2, 0
        elif self._scales_loss and state.loss_scale > 2.0**-10:
            state.loss_scale, state.updates_at_this_scale = state.loss_scale / 2, 0
        else:
            state.failures_in_a_row += 1


def _on_replicas(strategy: tf.distribute.Strategy, function: Callable, *arguments: Any) -> Any:
    # AutoGraph has nothing to convert here, and trying takes seconds.
    return strategy.run(tf.autograph.experimental.do_not_convert(function), arguments)


def _dense(gradient: tf.Tensor | tf.IndexedSlices | None, weight: tf.Variable) -> tf.Tensor:
    if gradient is None:
        return tf.zeros(weight.shape)
    if isinstance(gradient, tf.IndexedSlices):
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, weight.shape[0])
    return gradient


def _sum_over_replicas(parts: list[tf.Tensor]) -> list[tf.Tensor]:
    # A sum across workers refuses a function's bare arguments, which have no device.
    return tf.distribute.get_replica_context().all_reduce("sum", [tf.identity(part) for part in parts])


def _add_each(first: list[tf.Tensor], second: list[tf.Tensor]) -> list[tf.Tensor]:
    return tf.nest.map_structure(tf.add, first, second)


def _scalar(value: float) -> tf.Tensor:
    return tf.constant(value, tf.float32)
