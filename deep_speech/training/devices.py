"""Where training runs, in what precision, and how much memory one piece of a batch may take."""

from contextlib import suppress
from dataclasses import dataclass

import tensorflow as tf

from deep_speech.core.backend import native_logs_hidden
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.inference.precision import training_precision

# Larger pieces are no faster on a CPU, and a fixed size gives the same run on every machine.
CPU_PIECE_BYTES = 4e9
GPU_PIECE_SHARE = 0.6


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    names: list[str]
    precision: str
    piece_bytes: float


def choose_devices(recipe: Recipe) -> Devices:
    wanted = recipe.run.num_gpus
    present = tf.config.get_visible_devices("GPU")
    if wanted > len(present):
        raise InputError(
            f"--num_gpus={wanted}, but TensorFlow sees {len(present)}. Use --num_gpus=-1 for all. "
            "GPUs need the `gpu` extra, and TF_CPP_MIN_LOG_LEVEL=0 shows why one is not found."
        )
    chosen = present if wanted < 0 else present[:wanted]
    with suppress(RuntimeError):  # the caller's program has started TensorFlow's devices already
        tf.config.set_visible_devices(chosen, "GPU")  # or TensorFlow would claim the others' memory too
    with native_logs_hidden():
        gpus = tf.config.list_logical_devices("GPU")[: None if wanted < 0 else wanted]
    names = [device.name for device in gpus or tf.config.list_logical_devices("CPU")]
    # NCCL, the default, serves GPUs only.
    strategy = tf.distribute.MirroredStrategy(names, None if gpus else tf.distribute.ReductionToOneDevice())
    if recipe.run.piece_gigabytes:
        piece_bytes = recipe.run.piece_gigabytes * 1e9
    else:
        piece_bytes = GPU_PIECE_SHARE * _least_gpu_memory() if gpus else CPU_PIECE_BYTES / len(names)
    return Devices(strategy, names, training_precision(recipe, bool(gpus)), piece_bytes)


def _least_gpu_memory() -> int:
    from tensorflow.python.client import device_lib  # no public call gives a device's size

    with native_logs_hidden():
        return min(
            device.memory_limit for device in device_lib.list_local_devices() if device.device_type == "GPU"
        )
