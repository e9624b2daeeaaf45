"""Adam, Muon, Adadelta and SGD, with a moving average of the weights.

These are functions of a gradient that is already summed and clipped. Keras's optimisers clip each
replica's gradient before the sum, and leave the update unfused.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Trainable
from deep_speech.core.recipe import Optimizer

# Each step is the odd quintic that brings the step before's singular values closest to one, starting
# from [0.01, 1]. Three take them into [0.7, 1.3], and training gains nothing from more.
NEWTON_SCHULZ = ((7.942, -22.287, 15.824), (3.588, -2.584, 0.489), (2.660, -1.913, 0.419))
# Early on, the average covers about the last 1 / AVERAGE_WARMUP of the steps so far.
AVERAGE_WARMUP = 9
ENCODER = "encoder"  # begins the paths of the weights that may have a rate of their own


class Updater:
    """Owns the optimiser's variables. Make it in the strategy's scope, and call `apply` on each replica."""

    def __init__(self, model: Trainable, config: Optimizer, product_dtype: str) -> None:
        self._config, self._product_dtype = config, product_dtype
        self._weights = {weight.path: weight.value for weight in model.weights}
        self.trained = {weight.path: weight.value for weight in model.weights if weight.trainable}
        hidden = model.hidden_matrices if config.kind == "muon" else []
        self.muon_paths = {matrix.path for matrix in hidden if len(matrix.shape) == 2 or config.muon_filters}
        adaptive = [path for path in self.trained if config.kind != "sgd" and path not in self.muon_paths]
        self._momenta = self._zeros(list(self.trained) if config.kind in ("adam", "muon") else [])
        self._squares = self._zeros(adaptive)
        self._step_squares = self._zeros(adaptive if config.kind == "adadelta" else [])
        self._averages = {
            path: _slot(weight.numpy()) for path, weight in self._weights.items() if config.average_decay
        }

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """Everything that a checkpoint must hold, the model's weights included."""
        groups = {
            "weight": self._weights,
            "momentum": self._momenta,
            "square": self._squares,
            "step_square": self._step_squares,
            "average": self._averages,
        }
        return {
            f"{kind}/{path}": variable for kind, group in groups.items() for path, variable in group.items()
        }

    @property
    def evaluated_weights(self) -> dict[str, tf.Variable]:
        return self._averages or self._weights

    def apply(
        self,
        gradients: Sequence[tf.Tensor],
        factor: tf.Tensor,
        rate: tf.Tensor,
        encoder_rate: tf.Tensor,
        update: tf.Tensor,
    ) -> None:
        """Takes step number `update` (from 1) along `gradients` times `factor`."""
        config = self._config
        groups = [
            (each, self._rule(each, update), 1 - each * config.weight_decay) for each in (rate, encoder_rate)
        ]
        for (path, weight), gradient in zip(self.trained.items(), gradients, strict=True):
            own_rate, move, kept = groups[path.startswith(ENCODER)]
            if config.weight_decay and (config.decay_vectors or len(weight.shape) > 1):
                weight.assign(weight * kept, read_value=False)
            if path in self.muon_paths:
                self._muon(path, gradient * factor, own_rate)
            else:
                move(path, gradient * factor)
        share = tf.maximum(1.0 - config.average_decay, AVERAGE_WARMUP / (update - 1 + AVERAGE_WARMUP))
        for path, average in self._averages.items():
            average.assign_add(share * (self._weights[path] - average), read_value=False)

    def _rule(self, rate: tf.Tensor, update: tf.Tensor) -> Callable[[str, tf.Tensor], object]:
        """One fused operation for each weight. They share their constants, which keeps the graph small."""
        config = self._config
        beta_1, beta_2, epsilon = map(tf.constant, map(float, (config.beta_1, config.beta_2, config.epsilon)))
        if config.kind == "sgd":
            return lambda path, gradient: tf.raw_ops.ResourceApplyGradientDescent(
                var=self.trained[path].handle, alpha=rate, delta=gradient
            )
        if config.kind == "adadelta":
            return lambda path, gradient: tf.raw_ops.ResourceApplyAdadelta(
                var=self.trained[path].handle,
                accum=self._squares[path].handle,
                accum_update=self._step_squares[path].handle,
                lr=rate,
                rho=beta_2,
                epsilon=epsilon,
                grad=gradient,
            )
        powers = beta_1**update, beta_2**update
        return lambda path, gradient: tf.raw_ops.ResourceApplyAdam(
            var=self.trained[path].handle,
            m=self._momenta[path].handle,
            v=self._squares[path].handle,
            beta1_power=powers[0],
            beta2_power=powers[1],
            lr=rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            grad=gradient,
        )

    def _muon(self, path: str, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        momentum = self._config.beta_1 * self._momenta[path] + gradient
        self._momenta[path].assign(momentum)
        matrix = tf.reshape(self._config.beta_1 * momentum + gradient, [-1, gradient.shape[-1]])
        direction = tf.reshape(orthogonalize(matrix, self._product_dtype), gradient.shape)
        # This scale gives the update Adam's typical size, so that both can share one rate.
        self.trained[path].assign_sub(direction * (rate * 0.2 * max(matrix.shape) ** 0.5))

    def _zeros(self, paths: list[str]) -> dict[str, tf.Variable]:
        return {path: _slot(np.zeros(self.trained[path].shape, np.float32)) for path in paths}


def orthogonalize(matrix: tf.Tensor, product_dtype: str) -> tf.Tensor:
    """Moves the singular values of a matrix close to one, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = tf.transpose(matrix) if tall else matrix
    wide = tf.cast(wide * tf.math.rsqrt(2 * tf.nn.l2_loss(wide) + 1e-20), product_dtype)
    identity = tf.eye(wide.shape[0], dtype=wide.dtype)
    for linear, cubic, quintic in NEWTON_SCHULZ:
        gram = tf.matmul(wide, wide, transpose_b=True)
        wide = tf.matmul(linear * identity + cubic * gram + quintic * tf.matmul(gram, gram), wide)
    return tf.cast(tf.transpose(wide) if tall else wide, tf.float32)


def _slot(start: np.ndarray) -> tf.Variable:
    return tf.Variable(start, trainable=False)
