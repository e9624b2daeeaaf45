import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Loss, StepContext
from deep_speech.core.recipe import Optimizer
from deep_speech.core.tensors import values_of
from deep_speech.training.optimizers import Updater, orthogonalize
from deep_speech.training.step import LOSS_SCALE_PATIENCE, TrainingStep
from tests.support import VOCABULARY, batch_of, context, random_utterances, small_recipe


class Regression:
    """A model without batch statistics: squared error from an utterance's frames to its token count."""

    hidden_matrices = ()

    def __init__(self):
        self.weights = [keras.Variable(np.full((12, 1), 0.1, np.float32), name="kernel")]
        self.contexts = []

    def loss(self, batch, context):
        tf.numpy_function(lambda *values: self.contexts.append(StepContext(*values)), list(context), [])
        guesses = tf.reduce_sum(batch.features @ self.weights[0].value, axis=(1, 2))
        errors = guesses - tf.cast(batch.token_lengths, tf.float32)
        return Loss(tf.reduce_sum(errors**2), tf.reduce_sum(tf.cast(batch.lengths > 0, tf.float32)))


class Lookup:
    """Its table has a sparse gradient, and one of its weights has none."""

    hidden_matrices = ()

    def __init__(self):
        table = np.random.default_rng(0).standard_normal((VOCABULARY.size, 3), np.float32)
        self.weights = [
            keras.Variable(values, name=name)
            for name, values in [("table", table), ("bias", table[0]), ("unused", table[1])]
        ]

    def loss(self, batch, context):
        table, bias, _ = (weight.value for weight in self.weights)
        errors = tf.reduce_sum((tf.gather(table, batch.tokens) + bias - 1) ** 2, axis=-1)
        real = tf.sequence_mask(batch.token_lengths, tf.shape(errors)[1], tf.float32)
        return Loss(tf.reduce_sum(errors * real), tf.reduce_sum(real))


def make_step(recipe, replicas=1, precision="float32", model=None):
    strategy = tf.distribute.MirroredStrategy(
        [f"CPU:{n}" for n in range(replicas)], tf.distribute.ReductionToOneDevice()
    )
    with strategy.scope():
        model = model() if model else recipe.model.build(12, VOCABULARY, precision, seed=0)
    return TrainingStep(model, recipe, strategy, precision), model


def state_of(step):
    return values_of(step.updater.variables)


def assert_same_state(found, wanted, **tolerance):
    for name, value in wanted.items():
        np.testing.assert_allclose(found[name], value, err_msg=name, **tolerance)


@pytest.mark.parametrize("name", ["ds2", "ds2_fast"])
def test_two_replicas_give_the_update_and_statistics_of_one(name):
    # A large epsilon keeps Adam from turning the rounding of near-zero gradients into whole steps.
    recipe = small_recipe(name, {"model.dropout": 0, "optimizer.clip_norm": 0.5, "optimizer.epsilon": 1e-4})
    (one, _), (two, _) = make_step(recipe), make_step(recipe, replicas=2)
    start = state_of(one)
    for number, (lengths, cut) in enumerate([([60, 21, 33, 47, 12], 3), ([25, 80, 31], 1), ([44, 0], 1)]):
        utterances = random_utterances(lengths, seed=number)
        whole = one([[batch_of(utterances)]], number, 1e-2)
        shared = two([[batch_of(utterances[:cut]), batch_of(utterances[cut:])]], number, 1e-2)
        assert whole.gradient_norm > 0.5
        assert (shared.loss, shared.gradient_norm) == pytest.approx(
            (whole.loss, whole.gradient_norm), rel=1e-4
        )
    assert_same_state(state_of(two), state_of(one), rtol=1e-3, atol=2e-5)
    assert not any(np.array_equal(value, start[key]) for key, value in state_of(one).items())
    for variable in two.updater.variables.values():
        np.testing.assert_array_equal(*variable.values)


def test_accumulated_clipped_adam_equals_keras_on_the_whole_batch():
    recipe = small_recipe("ds2", {"optimizer.clip_norm": 3, "optimizer.weight_decay": 0.1})
    (step, model), reference = make_step(recipe, replicas=2, model=Regression), Regression()
    optimizer = keras.optimizers.AdamW(0.01, weight_decay=0.1, epsilon=1e-8, global_clipnorm=3)
    for number in range(5):
        utterances = random_utterances([20, 31, 12, 25, 40, 17, 22], seed=number)
        pieces = [batch_of(utterances[start:stop]) for start, stop in [(0, 3), (3, 4), (4, 6), (6, 7)]]
        step([pieces[:2], pieces[2:]], number, 0.01, epoch=number // 2, mean_tokens=number + 0.5)
        with tf.GradientTape() as tape:
            mean = reference.loss(batch_of(utterances), context()).total / 7
        optimizer.apply(tape.gradient(mean, reference.weights), reference.weights)
    np.testing.assert_allclose(model.weights[0].numpy(), reference.weights[0].numpy(), atol=1e-5)
    # No step, round or replica repeats another's dropout, but the pieces of a step drop the same layers.
    assert len({tuple(seen.seed) for seen in model.contexts}) == 5 * 4
    assert len({tuple(seen.shared_seed) for seen in model.contexts}) == 5
    facts = {(tuple(seen.shared_seed), int(seen.epoch), float(seen.mean_tokens)) for seen in model.contexts}
    assert sorted(fact[1:] for fact in facts) == [(number // 2, number + 0.5) for number in range(5)]


@pytest.mark.parametrize(
    ("settings", "make_reference"),
    [
        ({"kind": "sgd"}, lambda: keras.optimizers.SGD(0.1, global_clipnorm=2)),
        (
            {"kind": "adadelta", "beta_2": 0.95, "epsilon": 1e-3},
            lambda: keras.optimizers.Adadelta(0.1, rho=0.95, epsilon=1e-3, global_clipnorm=2),
        ),
        (
            {"weight_decay": 0.5, "decay_vectors": True},
            lambda: keras.optimizers.AdamW(0.1, weight_decay=0.5, epsilon=1e-8, global_clipnorm=2),
        ),
    ],
    ids=["sgd", "adadelta", "adamw"],
)
def test_optimisers_equal_keras_with_sparse_and_missing_gradients(settings, make_reference):
    recipe = small_recipe("ds2", {"optimizer": {"clip_norm": 2, **settings}})
    (step, model), reference, optimizer = make_step(recipe, 2, model=Lookup), Lookup(), make_reference()
    for number in range(6):
        utterances = random_utterances([20, 51, 32], seed=number)
        step([[batch_of(utterances[:1]), batch_of(utterances[1:])]], number, 0.1)
        with tf.GradientTape() as tape:
            mean = tf.divide(*reference.loss(batch_of(utterances), context()))
        gradients = tape.gradient(mean, [weight.value for weight in reference.weights], None, "zero")
        optimizer.apply(list(map(tf.convert_to_tensor, gradients)), reference.weights)
    for found, wanted in zip(model.weights, reference.weights, strict=True):
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), atol=1e-5)
    assert np.abs(model.weights[1].numpy() - Lookup().weights[1].numpy()).max() > 0.01


def test_a_failed_or_abandoned_step_changes_nothing_and_shapes_cause_no_retracing():
    step, _ = make_step(small_recipe("ds2_fast"))
    for length in range(20, 60, 3):
        assert step([[batch_of(random_utterances([length] * (length % 4 + 1)))]], 0, 1e-2).applied
    assert step._run_round.experimental_get_tracing_count() == 1
    before, poisoned = state_of(step), batch_of(random_utterances([30, 40]))
    poisoned.features[0, 3] = np.nan
    assert not step([[poisoned]], 1, 1e-2).applied
    assert step.state.failures_in_a_row == 1

    def interrupted():
        yield [batch_of(random_utterances([30]))]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        step(interrupted(), 2, 1e-2)
    assert_same_state(state_of(step), before, rtol=0)


def test_float16_overflow_lowers_the_loss_scale_and_is_no_failure():
    batch = [[batch_of(random_utterances([40, 30]))]]
    (step, _), (exact, _) = (
        make_step(small_recipe("ds2"), precision=name) for name in ("float16", "float32")
    )
    step.state.loss_scale = 2.0**20
    overflows = next(number for number in range(20) if (result := step(batch, 0, 1e-3)).applied)
    assert overflows > 0
    assert (step.state.loss_scale, step.state.failures_in_a_row) == (2.0 ** (20 - overflows), 0)
    assert result.gradient_norm == pytest.approx(exact(batch, 0, 1e-3).gradient_norm, rel=0.05)
    step.state.loss_scale, step.state.updates_at_this_scale = 8, LOSS_SCALE_PATIENCE - 1
    step(batch, 1, 1e-3)
    assert step.state.loss_scale == 16


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_where_keras_sees_a_gpu_training_traces_cudnn_and_the_export_does_not(kind, monkeypatch):
    step, model = make_step(small_recipe("ds2", {"model.rnn_type": kind}), replicas=2, precision="float16")
    monkeypatch.setattr(sys.modules["keras.src.backend.tensorflow.rnn"], "_is_gpu_available", lambda: True)
    model._on_gpu = True
    kinds = [op.type for op in step._run_round.get_concrete_function().graph.get_operations()]
    assert kinds.count("CudnnRNNV3") == kinds.count("CudnnRNNBackpropV3") == 8  # layers, directions, replicas
    specs = tf.TensorSpec([None, None, 12]), tf.TensorSpec([None], tf.int32)
    exported = tf.function(model.portable_log_probabilities, autograph=False).get_concrete_function(*specs)
    assert "Cudnn" not in str(exported.graph.as_graph_def())


@pytest.mark.parametrize("filters", [[], ["ds2/block_1/convolution/kernel"]])
def test_muon_takes_the_hidden_matrices_alone(filters):
    changes = {"model.rnn_hidden_layers": 1, "optimizer.muon_filters": bool(filters)}
    recipe = small_recipe("ds2_fast", changes)
    updater = Updater(recipe.model.build(12, VOCABULARY, "float32", seed=0), recipe.optimizer, "float32")
    recurrent = {
        f"ds2/recurrent_0/{direction}/gru_cell/{kernel}"
        for direction in ("forward", "backward")
        for kernel in ("kernel", "recurrent_kernel")
    }
    assert updater.muon_paths == {"ds2/narrowing/kernel", *recurrent, *filters}


def test_muon_moves_filters_as_a_matrix_with_a_column_for_each_channel():
    filters = keras.Variable(np.zeros((3, 2, 8, 4), np.float32), name="kernel")
    config = Optimizer(kind="muon", muon_filters=True)
    updater = Updater(SimpleNamespace(weights=[filters], hidden_matrices=[filters]), config, "float32")
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal((48, 4)), full_matrices=False)
    gradient = tf.constant((left * [20, 8, 3, 1] @ right).reshape(filters.shape), tf.float32)
    updater.apply([gradient], *map(tf.constant, (1.0, 0.5, 0.5, 1.0)))
    values = left.T @ filters.numpy().reshape(48, 4) @ right.T / (-0.5 * 0.2 * 48**0.5)
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-3)
    np.testing.assert_allclose(np.diag(values), 1, atol=0.3)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_orthogonalize_keeps_the_singular_vectors_and_levels_the_values(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal(shape), full_matrices=False)
    matrix = tf.constant(left * np.geomspace(30, 1, 16) @ right, tf.float32)
    values = left.T @ orthogonalize(matrix, "float32").numpy() @ right.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=1e-3)
    np.testing.assert_allclose(np.diag(values), 1, atol=0.3)


def test_the_average_follows_its_formula():
    step, model = make_step(small_recipe("ds2", {"optimizer.average_decay": 0.3}), model=Regression)
    average = 0
    for number in range(8):
        step([[batch_of(random_utterances([20], number))]], number, 0.05)
        decay = min(0.3, number / (number + 9))
        average = decay * average + (1 - decay) * model.weights[0].numpy()
    np.testing.assert_allclose(*values_of(step.updater.evaluated_weights).values(), average, atol=1e-6)
