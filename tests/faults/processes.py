"""The command in a process of its own, where a fault can strike at an exact step.

The processes fork from one that has only imported TensorFlow, which saves each about five seconds.
"""

import errno
import json
import math
import multiprocessing
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from deep_speech.commands import cli
from deep_speech.training.recognition import Recognition
from deep_speech.training.step import TrainingStep

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["deep_speech.training.recognition", "seq2seq.model", "keras_hub"])


@dataclass(frozen=True)
class Faults:
    """Steps count from 1."""

    infinite: tuple = ()  # steps whose features and gradients are infinite
    killed: int | None = None  # SIGKILL, with half of this step's checkpoint written
    disk_full: int | None = None  # likewise, but the write fails
    wers: dict | None = None  # by step, what the evaluation reports


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str
    steps: dict  # by step: the `tokens` of its utterances, and the `graphs` made before it


def run_with(faults, arguments, replicas=1):
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("output", "errors", "steps")]
        process = _PROCESSES.Process(target=_run, args=(faults, list(map(str, arguments)), replicas, *files))
        process.start()
        process.join(600)
        process.kill()
        output, errors, steps = (file.read_text("utf-8") for file in files)
    assert "Traceback" not in errors, errors
    return Outcome(process.exitcode, output, errors, dict(map(json.loads, steps.splitlines())))


def _run(faults, arguments, replicas, output, errors, steps):
    for descriptor, path in enumerate((output, errors), start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * replicas)
    with steps.open("w", buffering=1) as record:
        _Saboteur(faults, record).install()
        sys.argv[1:] = arguments
        cli.main()


class _Saboteur:
    def __init__(self, faults, record):
        self.faults, self.record, self.step, self.graphs = faults, record, 0, 0

    def install(self):
        for owner, name, replacement in [
            (TrainingStep, "__call__", self._train),
            (Recognition, "evaluate", self._evaluate),
            (Path, "write_bytes", self._write),
            (tf.Graph, "__init__", self._make_graph),
        ]:
            setattr(owner, name, _around(getattr(owner, name), replacement))

    def _train(self, real, trainer, rounds, step, *others):
        self.step, rounds = step + 1, list(rounds)
        tokens = [
            np.asarray(row)[:count].tolist()
            for batches in rounds
            for batch in batches
            for row, count in zip(batch.tokens, np.asarray(batch.token_lengths), strict=True)
            if count
        ]
        seen = {"tokens": tokens, "graphs": self.graphs}
        print(json.dumps([self.step, seen]), file=self.record)
        if self.step not in self.faults.infinite:
            return real(trainer, rounds, step, *others)
        rounds = [[one._replace(features=one.features + math.inf) for one in batches] for batches in rounds]
        trainer.state.loss_scale = math.inf  # for a language model, which reads no features
        result = real(trainer, rounds, step, *others)
        trainer.state.loss_scale = 1.0
        return result

    def _evaluate(self, real, *arguments):
        evaluation = real(*arguments)
        if self.faults.wers:
            evaluation.figures["wer"] = self.faults.wers[self.step]
        return evaluation

    def _write(self, real, path, data):
        if "checkpoint" not in path.name or self.step not in (self.faults.killed, self.faults.disk_full):
            return real(path, data)
        real(path, data[: len(data) // 2])
        if self.step == self.faults.killed:
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _make_graph(self, real, graph):
        self.graphs += 1
        real(graph)


def _around(real, replacement):
    return lambda *arguments: replacement(real, *arguments)
