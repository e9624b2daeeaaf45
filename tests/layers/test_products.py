"""The products of widths that oneDNN is slow at, against NumPy in float64."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.tracing import tracing_for
from deep_speech.layers.products import product, times


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def operations(function, *shapes):
    graph = tf.function(function).get_concrete_function(*map(tf.TensorSpec, shapes)).graph
    return {operation.type for operation in graph.get_operations()}


@pytest.mark.parametrize("count", [0, 1, 2, 9])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(520, 2048), (2048, 520), (1024, 1024), (30, 20)])
def test_a_kernel_in_panels_gives_the_plain_product(shape, transposed, count):
    kernel = normal(*shape)
    matrix = np.float64(kernel.T if transposed else kernel)
    rows = normal(count, len(matrix))
    signature = [tf.TensorSpec([None, len(matrix)]), tf.TensorSpec(shape)]
    multiply = tf.function(lambda rows, kernel: times(kernel, transposed)(rows), signature)
    np.testing.assert_allclose(multiply(rows, kernel), rows @ matrix, atol=1e-3)


@pytest.mark.parametrize("shape", [(144, 1024), (2048, 64), (30, 20)])
def test_a_product_has_the_gradients_of_its_formula(shape):
    rows, kernel, upstream = normal(50, shape[0]), normal(*shape), normal(50, shape[1])
    variables = [tf.Variable(rows), tf.Variable(kernel)]
    with tf.GradientTape() as tape:
        outputs = product(*variables)
    d_rows, d_kernel = tape.gradient(outputs, variables, tf.constant(upstream))
    np.testing.assert_allclose(outputs, np.float64(rows) @ kernel, atol=1e-3)
    np.testing.assert_allclose(d_rows, np.float64(upstream) @ kernel.T, atol=1e-3)
    np.testing.assert_allclose(d_kernel, np.float64(rows).T @ upstream, atol=1e-3)


@pytest.mark.parametrize("user", ["litert", "saved_model", "no oneDNN"])
def test_whoever_may_lack_onednn_gets_the_plain_product(user, monkeypatch):
    shapes = [None, 1024], [1024, 1024]
    assert "StatelessIf" in operations(lambda rows, kernel: times(kernel)(rows), *shapes)
    if user == "no oneDNN":
        monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    with nullcontext() if user == "no oneDNN" else tracing_for(user):
        found = operations(lambda rows, kernel: times(kernel)(rows), *shapes)
    assert found == {"Placeholder", "MatMul", "Identity"}
