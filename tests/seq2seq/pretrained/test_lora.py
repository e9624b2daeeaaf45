from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Scope
from seq2seq.pretrained.lora import Adapter, Lora

RANK, ALPHA = 2, 6


def einsum(equation, output_shape, bias_axes):
    return keras.layers.EinsumDense(equation, output_shape, bias_axes=bias_axes, name="dense")


# A layer, its input's shape, and its product written out.
CASES = {
    "ours": (lambda: Dense(Scope.root("float32", 0) / "dense", 4, 6), (2, 3, 4), "btm,mo->bto"),
    "ours on rows": (lambda: Dense(Scope.root("float32", 0) / "dense", 4, 6), (5, 4), "bm,mo->bo"),
    "keras": (lambda: keras.layers.Dense(6, "tanh", name="dense"), (2, 3, 4), "btm,mo->bto"),
    "into heads": (lambda: einsum("btm,mhd->bthd", (None, 2, 3), "hd"), (2, 3, 4), "btm,mhd->bthd"),
    "from heads": (lambda: einsum("bthd,hdm->btm", (None, 4), "m"), (2, 5, 2, 3), "bthd,hdm->btm"),
}


def randomize(weights):
    random = np.random.default_rng(1)
    for weight in weights:
        weight.assign(random.normal(size=weight.shape))


@pytest.mark.parametrize("case", CASES)
def test_an_adapted_layer_follows_the_formula_before_and_after_merging(case):
    make, shape, equation = CASES[case]
    layer, inputs = make(), np.random.default_rng(0).normal(size=shape).astype(np.float32)
    layer(tf.constant(inputs))
    randomize(layer.weights)
    kernel, before = layer.kernel.numpy(), layer(tf.constant(inputs))

    def traced():
        signature = [tf.TensorSpec([None, *shape[1:]])]
        return tf.function(lambda values: layer(values), signature, autograph=False)(inputs)

    lora = Lora(Scope.root("float32", 0) / "lora", layer, RANK, ALPHA, layers=1)
    np.testing.assert_allclose(traced(), before, atol=1e-5)
    assert [weight.path for weight in lora.weights] == ["lora.dense/down", "lora.dense/up"]
    assert not layer.trainable_weights

    randomize(lora.weights)
    down, up = (weight.numpy() for weight in lora.weights)
    adapted = kernel + ALPHA / RANK * (down @ up).reshape(kernel.shape)
    expected = np.einsum(equation, inputs, adapted) + layer.bias.numpy()
    expected = np.tanh(expected) if case == "keras" else expected
    np.testing.assert_allclose(traced(), expected, atol=1e-4)
    with lora.merged():
        np.testing.assert_allclose(traced(), expected, atol=1e-4)
    np.testing.assert_array_equal(layer.kernel.numpy(), kernel)


def test_a_change_below_the_resolution_of_bfloat16_still_counts_in_decoding():
    scope = Scope.root("bfloat16", 0)
    layer = Dense(replace(scope, frozen=True) / "dense", 2, 1)
    layer.kernel.assign(np.array([[1], [-1]]))
    lora = Lora(scope / "lora", layer, rank=1, alpha=1, layers=1)
    for weight in lora.weights:
        weight.assign(np.full(weight.shape, 2**-5))
    with lora.merged():
        assert float(layer(tf.ones([1, 2]))[0, 0]) == 2 * 2**-10


def test_an_adapter_alone_adds_its_change():
    adapter = Adapter(Scope.root("float32", 0) / "output", 4, 9, RANK, ALPHA)
    randomize(adapter.weights)
    states = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    change = ALPHA / RANK * adapter.down.numpy() @ adapter.up.numpy()
    np.testing.assert_allclose(adapter.change(), change, atol=1e-5)
    np.testing.assert_allclose(adapter(tf.constant(states)), states @ change, atol=1e-4)


def test_a_wrong_count_of_layers_is_an_error():
    model = keras.Sequential([keras.Input([4]), keras.layers.Dense(3), keras.layers.Dense(2)])
    with pytest.raises(ValueError, match=r"expected 3 dense layers .* found 2"):
        Lora(Scope.root("float32", 0), model, RANK, ALPHA, layers=3)


def test_a_kernel_that_is_no_matrix_is_an_error():
    layer = keras.layers.EinsumDense("bhd,hde->bhe", (2, 5))
    layer.build((None, 2, 3))
    with pytest.raises(ValueError, match="as a matrix"):
        Lora(Scope.root("float32", 0), layer, RANK, ALPHA, layers=1)
