"""The type in which a model multiplies, when the user leaves it to us."""

import os
from pathlib import Path

import tensorflow as tf

from deep_speech.core.recipe import Recipe


def training_precision(recipe: Recipe, on_gpus: bool) -> str:
    """On a GPU, float16 is what cuDNN's recurrent kernels are fast in. Pretrained models overflow it."""
    if recipe.precision != "auto":
        return recipe.precision
    if _has_bfloat16(on_gpus) and (recipe.model.bases or not on_gpus):
        return "bfloat16"
    return "float16" if on_gpus and _least_capability() >= (7, 0) else "float32"


def decoding_precision(recipe: Recipe, asked: str) -> str:
    """float32 makes a text independent of its batch and of the processor. Large models prefer speed."""
    if asked != "auto":
        return asked
    is_fast = recipe.model.bases and _has_bfloat16(bool(tf.config.get_visible_devices("GPU")))
    return "bfloat16" if is_fast else "float32"


def _has_bfloat16(on_gpus: bool) -> bool:
    """On a CPU it is faster only with instructions for it, and only through oneDNN."""
    if on_gpus:
        return _least_capability() >= (8, 0)
    info = Path("/proc/cpuinfo")
    has_instructions = info.exists() and "avx512_bf16" in info.read_text().split()
    return has_instructions and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"


def _least_capability() -> tuple[int, int]:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return min(gpu.get("compute_capability", (0, 0)) for gpu in details)
