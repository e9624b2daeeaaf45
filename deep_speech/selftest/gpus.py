"""Whether TensorFlow sees the GPUs that the machine has."""

import os
import subprocess
from pathlib import Path

import tensorflow as tf

from deep_speech.selftest.findings import Finding

PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"
CHOOSER = "CUDA_VISIBLE_DEVICES"
DRIVER_SECONDS = 30
OR_CPU = "To train on the CPU, use --num_gpus=0."


def check_gpus(wanted: int) -> Finding:
    """`wanted` is --num_gpus."""
    if not wanted:
        return Finding("not applicable", "--num_gpus=0 asks for the CPU.")
    seen, listed = len(tf.config.list_physical_devices("GPU")), _listed_by_driver()
    chosen = os.environ.get(CHOOSER)
    counts = f"TensorFlow sees {seen} GPUs, and nvidia-smi lists {listed}."
    figures = {"seen": seen, "listed": listed}
    if seen and (seen >= listed or chosen is not None):
        return Finding("passed", counts if chosen is None else f"{counts} {CHOOSER} is {chosen!r}.", figures)
    if listed and chosen is not None and chosen.strip() in ("", "-1"):
        mend = f"{CHOOSER}={chosen!r} hides them all. Unset it."
    elif listed:
        mend = (
            "Install CUDA's libraries with `pip install 'tensorflow[and-cuda]'`, which is the `gpu` extra. "
            "If they are there, TF_CPP_MIN_LOG_LEVEL=0 shows why a GPU is passed over, such as an old driver."
        )
        mend += "" if chosen is None else f" Check {CHOOSER}={chosen!r} too."
    elif cards := _cards_on_the_bus():
        mend = (
            f"Yet the machine has {cards} NVIDIA cards. Install or reload the driver. A container needs "
            "--gpus=all, and a Slurm job --gres=gpu."
        )
    else:
        return Finding("not applicable", "This machine has no NVIDIA GPU.", figures)
    return Finding("failed", f"{counts} {mend} {OR_CPU}", figures)


def _listed_by_driver() -> int:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=DRIVER_SECONDS).stdout
    except OSError, subprocess.TimeoutExpired:
        return 0
    return sum(line.startswith(b"GPU ") for line in listing.splitlines())


def _cards_on_the_bus() -> int:
    return sum(
        vendor.read_text().startswith(NVIDIA)
        and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in PCI_DEVICES.glob("*/vendor")
    )
