"""Each check passes on a sound setup, and fails on the fault that it is for. Two CPUs stand in for GPUs."""

import itertools
import json
import subprocess
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Loss
from deep_speech.corpora.demo import demo_manifests
from deep_speech.corpora.manifest import read_manifests
from deep_speech.layers import recurrent
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.selftest import checks, cudnn, gpus, loader, replicas, sample
from deep_speech.training import step as training_step
from deep_speech.training.devices import choose_devices
from deep_speech.training.step import TrainingStep
from tests.support import (
    TINY,
    VOCABULARY,
    batch_of,
    context,
    data_flags,
    demo_rows,
    last_json,
    random_utterances,
    small_recipe,
)

SMALLEST = [
    *(*TINY, "--num_gpus=0", "--precision=float32", "--nois_bidirectional", "--set=optimizer.kind=adam"),
    "--set=model.convolutions=[{channels: 2, kernel: [3, 3], stride: [2, 2]}]",
]


def charge(monkeypatch, reading, stepping):
    """Gives the loader's check a clock that moves only with each utterance read and each step taken."""
    spent, ticks = [], itertools.count()

    def costing(function, seconds):
        return lambda *arguments, **options: (spent.append(seconds), function(*arguments, **options))[1]

    monkeypatch.setattr(AudioSpans, "read", costing(AudioSpans.read, reading))
    monkeypatch.setattr(TrainingStep, "__call__", costing(TrainingStep.__call__, stepping))
    monkeypatch.setattr(loader, "time", SimpleNamespace(monotonic=lambda: sum(spent) + 1e-9 * next(ticks)))


def selftest(command, tmp_path, *flags):
    data = data_flags(tmp_path, 64, 2)
    status, output, errors = command("selftest", *SMALLEST, *data, *flags)
    assert output, errors
    result = last_json(output)
    assert result["passed"] == (status == 0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dev.tsv", "train.tsv"]
    return status, result["checks"]


def statuses(found):
    return {name: check["status"] for name, check in found.items()}


def test_a_sound_setup_passes_with_dropout_and_batch_norm_on(command, monkeypatch, tmp_path):
    charge(monkeypatch, reading=0.001, stepping=0.25)
    status, found = selftest(command, tmp_path, "--model_dir=run")
    unused, passed = dict.fromkeys(["gpus", "cudnn"], "not applicable"), ["step", "loader", "replicas"]
    assert (status, statuses(found)) == (0, unused | dict.fromkeys(passed, "passed"))
    assert found["replicas"]["update_difference"] < 1e-3
    seconds = read_manifests([demo_manifests()[0]])["duration"][:64].sum()
    assert found["loader"]["step_audio_seconds_per_second"] == pytest.approx(seconds / (16 * 0.25), rel=0.01)


def test_a_fallen_back_rnn_a_slow_loader_and_a_drifting_replica_all_fail(command, monkeypatch, tmp_path):
    charge(monkeypatch, reading=0.25, stepping=0.01)
    monkeypatch.setattr(cudnn, "ACCELERATOR", "CPU")

    def build_step(*arguments):
        model, step = replicas.build_step(*arguments)
        model._on_gpu = True  # it asks Keras for cuDNN, and Keras, which sees no GPU, traces a loop
        return model, step

    def time_step(step, *arguments):
        drifting = step.updater.variables["weight/ds2/narrowing/kernel"].values[1]
        drifting.scatter_nd_add([[0, 0]], [1e-4])
        return loader.time_step(step, *arguments)

    monkeypatch.setattr(checks, "build_step", build_step)
    monkeypatch.setattr(checks, "time_step", time_step)
    status, found = selftest(command, tmp_path)
    assert (
        status == 1 and [statuses(found)[name] for name in ("cudnn", "loader", "replicas")] == ["failed"] * 3
    )
    assert "cuDNN runs 0 of the 1 directions" in found["cudnn"]["detail"]
    assert "ds2/narrowing/kernel, where replica 1" in found["replicas"]["detail"]
    assert "would wait 9" in found["loader"]["detail"]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (tf.errors.ResourceExhaustedError, "run.piece_gigabytes=1.0"),
        (tf.errors.UnknownError, "no DNN library"),
    ],
)
def test_a_step_that_raises_is_a_finding(command, monkeypatch, tmp_path, kind, message):
    def fail(*_):
        raise kind(None, None, "no DNN library")

    monkeypatch.setattr(checks, "Loader", fail)
    status, found = selftest(command, tmp_path)
    assert (status, found["step"]["status"], found["replicas"]["status"]) == (1, "failed", "not run")
    assert message in found["step"]["detail"]


class Sums:
    """Squared error from an utterance's frames to its token count."""

    hidden_matrices = ()

    def __init__(self):
        self.weights = [keras.Variable(np.full((12, 1), 0.1, np.float32), name="kernel")]

    def loss(self, batch, context):
        guesses = tf.reduce_sum(batch.features @ self.weights[0].value, axis=(1, 2))
        real = tf.cast(batch.lengths > 0, tf.float32)
        return Loss(tf.reduce_sum(real * (guesses - 1) ** 2), tf.reduce_sum(real))


def test_replicas_that_agree_on_a_wrong_sum_fail(monkeypatch):
    def without_the_second(parts):
        replica = tf.distribute.get_replica_context()
        kept = tf.cast(replica.replica_id_in_sync_group == 0, tf.float32)
        return replica.all_reduce("sum", [*parts[:3], *(kept * part for part in parts[3:])])

    def update_on(devices):
        with devices.strategy.scope():
            model = Sums()
        step = TrainingStep(model, recipe, devices.strategy, "float32")
        return step, replicas.first_update(step, pieces, devices)

    recipe, pieces = small_recipe("ds2"), [batch_of(random_utterances([20, 31], seed)) for seed in (0, 1)]
    devices = choose_devices(recipe)
    _, alone = update_on(replicas.first_device(devices))
    assert replicas.check_replicas(*update_on(devices), alone, devices).status == "passed"
    monkeypatch.setattr(training_step, "_sum_over_replicas", without_the_second)
    finding = replicas.check_replicas(*update_on(devices), alone, devices)
    assert finding.status == "failed" and "do not make one device's update" in finding.detail


def test_cudnn_passes_only_in_the_right_place_with_the_right_results(monkeypatch):
    """Keras traces cuDNN's operations for a GPU that is not there, so this graph cannot run."""
    model = small_recipe("ds2", {"model.rnn_hidden_layers": 1}).model.build(12, VOCABULARY, "float32", seed=0)
    model._on_gpu = True

    @tf.function(autograph=False)
    def gradients():
        with tf.device("CPU:0"):
            with tf.GradientTape() as tape:
                loss = model.loss(batch_of(random_utterances([30, 20])), context())
            return tape.gradient(loss.total, [weight.value for weight in model.weights if weight.trainable])

    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["keras.src.backend.tensorflow.rnn"], "_is_gpu_available", lambda: True)
        placed = cudnn.count_operations([gradients.get_concrete_function().graph.as_graph_def()])
    monkeypatch.setattr(cudnn, "ACCELERATOR", "CPU")

    def check(*devices):
        return cudnn.check_cudnn(model, placed, [f"/device:{name}" for name in devices], "float32")

    status, _, figures = check("CPU:0")
    assert (status, figures["recurrent_directions"]) == ("passed", 2) and figures["difference"] < 1e-5
    assert "On CPU:1, cuDNN runs 0 of the 2" in check("CPU:0", "CPU:1").detail
    stock = recurrent._run_stock
    monkeypatch.setattr(  # the backward direction then starts in the padding
        recurrent,
        "_run_stock",
        lambda layer, inputs, valid, _: valid * stock(layer, inputs, 1 + 0 * valid, True),
    )
    assert check("CPU:0").status == "failed"
    placed["Conv2D", "CPU:1"] += 1
    assert "put Conv2D on CPU:1" in check("CPU:0").detail


def test_placement_is_where_an_operation_ran_and_not_where_it_was_asked_to():
    @tf.function(autograph=False)
    def convolve(images):
        with tf.device("GPU:0"):
            return tf.nn.conv2d(images, images, 1, "SAME")

    with cudnn.watching_placement() as placed:
        convolve(tf.ones([1, 1, 1, 1]))
    assert [device for kind, device in placed if cudnn.CONVOLUTION.search(kind)] == ["CPU:0"]


@pytest.mark.parametrize(
    ("seen", "listed", "card", "chosen", "status", "message"),
    [
        (0, 0, "0x040300", None, "not applicable", "no NVIDIA GPU"),
        (0, 0, "0x030200", None, "failed", "reload the driver"),
        (0, 2, "0x030200", None, "failed", "tensorflow[and-cuda]"),
        (0, 2, "0x030200", "", "failed", "hides them all"),
        (1, 2, "0x030200", None, "failed", "sees 1 GPUs, and nvidia-smi lists 2"),
        (1, 2, "0x030200", "1", "passed", "CUDA_VISIBLE_DEVICES is '1'"),
        (2, 2, "0x030200", None, "passed", "sees 2 GPUs"),
    ],
)
def test_a_gpu_that_tensorflow_misses_is_named(
    monkeypatch, tmp_path, seen, listed, card, chosen, status, message
):
    (tmp_path / "card").mkdir()
    (tmp_path / "card/vendor").write_text("0x10de\n")
    (tmp_path / "card/class").write_text(f"{card}\n")
    if listed:
        (tmp_path / "nvidia-smi").write_text(
            "#!/bin/sh\n" + "echo 'GPU 0: A card'\necho '  MIG 1g'\n" * listed
        )
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(gpus.CHOOSER, raising=False)
    if chosen is not None:
        monkeypatch.setenv(gpus.CHOOSER, chosen)
    monkeypatch.setattr(gpus, "PCI_DEVICES", tmp_path)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind] * seen)
    finding = gpus.check_gpus(-1)
    assert finding.status == status and message in finding.detail


def test_of_a_large_manifest_only_a_sample_is_opened(monkeypatch, tmp_path):
    rows = demo_rows("train", 60) + [(f"missing-{number}.wav", "no") for number in range(500)]
    data_flags(tmp_path, rows, 2)
    monkeypatch.setattr(sample, "READ_ROWS", 50)
    monkeypatch.setattr(sample, "TRAINING_ROWS", 20)
    recipe = small_recipe("ds2", {"data.train": tmp_path / "train.tsv", "data.eval": tmp_path / "dev.tsv"})
    corpus = sample.read_sample(recipe).corpus
    assert (len(corpus.train), corpus.skipped) == (20, [])


def test_a_check_that_hangs_is_named_and_ends_the_process():
    program = (
        "import threading; from deep_speech.selftest.findings import Findings; findings = Findings()\n"
        "findings.begin('timing the step')\n"
        "with findings.within(0.01): threading.Event().wait()"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    result = json.loads(process.stdout.splitlines()[-1])
    assert (process.returncode, result["passed"], result["checks"]["step"]["status"]) == (1, False, "not run")
    assert "still timing the step" in result["checks"]["time"]["detail"]
