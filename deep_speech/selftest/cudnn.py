"""Whether the step that ran used cuDNN, and whether cuDNN computes what the portable layers do.

No setting tells. Keras's GRU and LSTM catch every refusal of cuDNN and trace a loop instead, and TensorFlow
moves an operation that has no GPU kernel for its type to the CPU. Both do so without a word.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager.context import collect_graphs  # no public call gives the placed graph

from deep_speech.core.model import Trainable
from deep_speech.layers.recurrent import KINDS, Recurrent
from deep_speech.selftest.differences import relative_difference
from deep_speech.selftest.findings import Finding
from deep_speech.training.devices import short_name

ACCELERATOR = "GPU"
CUDNN_KINDS = ("gru", "lstm")
RECURRENT_OPERATIONS = ("CudnnRNNV3", "CudnnRNNBackpropV3")
CONVOLUTION = re.compile(r"Conv(\d|$)")
# Several times what rounding gives, and far below what a misplaced gate, bias or length does.
TOLERANCES = {"float32": 0.005, "float16": 0.03, "bfloat16": 0.1}
LENGTHS, INPUT_SIZE = (24, 13, 1, 0), 32

Placed = Counter[tuple[str, str]]  # operations, by their type and their device, such as "GPU:1"


@contextmanager
def watching_placement() -> Iterator[Placed]:
    """Afterwards it holds the operations of the functions that first ran in the block, once optimised."""
    placed: Placed = Counter()
    with collect_graphs(optimized=True) as graphs:
        yield placed
    placed.update(count_operations(graphs))


def count_operations(graphs: Iterable[tf.compat.v1.GraphDef]) -> Placed:
    return Counter((node.op, short_name(node.device)) for graph in graphs for node in graph.node)


def check_cudnn(model: Trainable, placed: Placed, devices: Sequence[str], precision: str) -> Finding:
    gpus = [name for name in map(short_name, devices) if name.startswith(ACCELERATOR)]
    if not gpus:
        return Finding("not applicable", "Training runs on the CPU.")
    layers = [layer for layer in _recurrent_layers(model) if _kind(layer) in CUDNN_KINDS]
    directions = sum(len(layer.directions) for layer in layers)
    for gpu in gpus:
        if (found := min(placed[operation, gpu] for operation in RECURRENT_OPERATIONS)) < directions:
            return Finding(
                "failed",
                f"On {gpu}, cuDNN runs {found} of the {directions} directions of recurrent layers. The "
                "others fell back to a far slower loop, as Keras does when it sees no GPU or a layer's "
                "options are not cuDNN's. Install the keras and tensorflow of requirements.txt.",
            )
    convolutions = {key: count for key, count in placed.items() if CONVOLUTION.search(key[0])}
    if astray := sorted({f"{kind} on {device}" for kind, device in convolutions if device not in gpus}):
        return Finding(
            "failed",
            f"TensorFlow found no GPU kernel in {precision}, and put {', '.join(astray)}. "
            "Try another --precision.",
        )
    if not (directions or convolutions):
        return Finding("not applicable", "The step has no GRU, LSTM or convolution.")
    figures: dict[str, float] = {
        "recurrent_directions": directions,
        "convolutions": sum(convolutions.values()),
    }
    detail = f"All {figures['convolutions']} convolution operations are on a GPU."
    if not layers:
        return Finding(
            "passed", f"{detail} The model has no GRU or LSTM layer that cuDNN could run.", figures
        )
    with tf.device(devices[0]):
        difference = difference_from_portable(layers[0])
    figures["difference"] = difference
    if not difference <= TOLERANCES[precision]:
        return Finding(
            "failed",
            f"cuDNN's outputs or gradients differ from the portable layer's by {difference:.2%}, "
            "so a model would not decode as it was trained. Try --precision=float32, and the cuDNN "
            "that the `gpu` extra installs.",
            figures,
        )
    return Finding(
        "passed",
        f"cuDNN runs all {directions} directions of recurrent layers on each GPU, forward and backward, and "
        f"gives the portable layer's results within {difference:.3%}. {detail}",
        figures,
    )


def difference_from_portable(like: Recurrent) -> float:
    """The worst among the outputs and the gradients of such a layer, on rows of unequal lengths."""
    units, is_bidirectional = like.directions[0].units, len(like.directions) == 2
    layer = Recurrent(
        _kind(like), units, is_bidirectional, False, like.has_second_bias, dtype=like.dtype_policy
    )
    layer.build((None, None, INPUT_SIZE))
    random, weights = np.random.default_rng(0), [weight.value for weight in layer.trainable_weights]
    for weight in weights:  # biases too, whose usual zeros would hide a wrong order
        scale = weight.shape[0] ** -0.5 if len(weight.shape) == 2 else 0.5
        weight.assign(scale * random.standard_normal(weight.shape, np.float32))
    valid = tf.transpose(tf.sequence_mask(LENGTHS, dtype=tf.float32))[:, :, None]  # [T, B, 1]
    inputs, signs = (
        tf.constant(random.standard_normal((*valid.shape[:2], size), np.float32))
        for size in (INPUT_SIZE, units * len(like.directions))
    )

    @tf.function(autograph=False)
    def results(use_stock: bool) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.concat(layer(inputs, valid, training=True, use_stock=use_stock), -1)
            total = tf.reduce_sum(tf.cast(outputs, tf.float32) * signs)
        return [outputs, *tape.gradient(total, [inputs, *weights])]

    return float(np.max(list(map(relative_difference, results(True), results(False), strict=True))))


def _recurrent_layers(model: Trainable) -> list[Recurrent]:
    """A model is a Keras layer, or holds some."""
    roots = [part for part in (model, *vars(model).values()) if isinstance(part, keras.layers.Layer)]
    layers = {id(layer): layer for root in roots for layer in root._flatten_layers()}
    return [layer for layer in layers.values() if isinstance(layer, Recurrent)]


def _kind(layer: Recurrent) -> str:
    return next(kind for kind, (_, cell) in KINDS.items() if cell is layer.cell)
