"""Where training runs, in what precision, and how much memory one piece of a batch may take."""

from contextlib import suppress
from dataclasses import dataclass

import tensorflow as tf

from deep_speech.core.backend import native_logs_hidden
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.inference.precision import training_precision
from deep_speech.training.workers import ALONE, Workers

# Larger pieces are no faster on a CPU, and a fixed size gives the same run on every machine.
CPU_PIECE_BYTES = 4e9
GPU_PIECE_SHARE = 0.6


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    names: list[str]  # this worker's
    precision: str
    piece_bytes: float
    workers: Workers = ALONE

    @property
    def replicas(self) -> int:
        """Over all workers."""
        return len(self.names) * self.workers.count

    @property
    def own_replicas(self) -> range:
        first = self.workers.rank * len(self.names)
        return range(first, first + len(self.names))

    @property
    def smaller_pieces(self) -> str:
        """The flag to suggest when memory has run out."""
        return f"--set=run.piece_gigabytes={self.piece_bytes / 2e9:.1f}"

    def description(self) -> str:
        own = ", ".join(map(short_name, self.names))
        return own if self.workers.count == 1 else f"{own} of each of {self.workers.count} workers"


def short_name(device: str) -> str:
    return device.rpartition("device:")[2]


def take_gpus(wanted: int) -> list[tf.config.PhysicalDevice]:
    """Up to that many, or all for -1."""
    chosen = tf.config.get_visible_devices("GPU")[: None if wanted < 0 else wanted]
    with suppress(RuntimeError):  # the caller's program has started TensorFlow's devices already
        tf.config.set_visible_devices(chosen, "GPU")  # or TensorFlow would claim the others' memory too
    return chosen


def choose_devices(recipe: Recipe, workers: Workers = ALONE) -> Devices:
    wanted = recipe.run.num_gpus
    if wanted > (gpus := len(take_gpus(wanted))):
        raise InputError(
            f"--num_gpus={wanted}, but TensorFlow sees {gpus}. Use --num_gpus=-1 for all. "
            "GPUs need the `gpu` extra, and TF_CPP_MIN_LOG_LEVEL=0 shows why one is not found."
        )
    if strategy := workers.strategy:
        names = list(strategy.extended.worker_devices)
    else:
        with native_logs_hidden():
            logical = tf.config.list_logical_devices("GPU")[: None if wanted < 0 else wanted]
        names = [device.name for device in logical or tf.config.list_logical_devices("CPU")]
        # NCCL, the default, serves GPUs only.
        sums = None if gpus else tf.distribute.ReductionToOneDevice()
        strategy = tf.distribute.MirroredStrategy(names, sums)
    if recipe.run.piece_gigabytes:
        piece_bytes = recipe.run.piece_gigabytes * 1e9
    else:
        piece_bytes = GPU_PIECE_SHARE * _least_gpu_memory() if gpus else CPU_PIECE_BYTES / len(names)
    precision = training_precision(recipe, bool(gpus))
    workers.agree(
        lambda: {"its GPUs": gpus, "its precision": precision},
        "Choose what all of them have, with --num_gpus and --precision.",
    )
    return Devices(strategy, names, precision, min(workers.gather(piece_bytes)), workers)


def _least_gpu_memory() -> int:
    from tensorflow.python.client import device_lib  # no public call gives a device's size
    from tensorflow.python.eager.context import context

    with native_logs_hidden():
        # Without the configuration it would start the GPUs that were left out too.
        devices = device_lib.list_local_devices(context().config)
    return min(device.memory_limit for device in devices if device.device_type == "GPU")
