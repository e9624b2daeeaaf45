"""The checks that need a model, in an order that has only one model in memory at a time."""

import gc

import tensorflow as tf

from deep_speech.selftest.cudnn import check_cudnn, watching_placement
from deep_speech.selftest.findings import Finding, Findings, StepError
from deep_speech.selftest.loader import Loader, check_loader, time_step
from deep_speech.selftest.replicas import build_step, check_replicas, first_device, first_update
from deep_speech.selftest.sample import Sample
from deep_speech.training.devices import Devices

LOADER_SHARE, STEP_SHARE = 1 / 20, 1 / 10  # of the time limit
QUOTED_CHARACTERS = 400


def check_training(sample: Sample, devices: Devices, seconds: float, findings: Findings) -> None:
    try:
        _check(sample.with_learned_settings(), devices, seconds, findings)
    except tf.errors.ResourceExhaustedError as error:
        raise StepError(
            "The device ran out of memory. Check that no other program is using it, or take smaller pieces, "
            f"such as {devices.smaller_pieces}"
        ) from error
    except tf.errors.OpError as error:
        # Python's stack comes first, and the cause last.
        cause = " ".join(error.message.rpartition('File "')[2].split())[-QUOTED_CHARACTERS:]
        raise StepError(
            f"TensorFlow raised {type(error).__name__}: {cause} With TF_CPP_MIN_LOG_LEVEL=0 it says more, "
            "such as which library it could not load."
        ) from error


def _check(sample: Sample, devices: Devices, seconds: float, findings: Findings) -> None:
    findings.begin("timing the loader")
    loader = Loader(sample, devices)
    loading, rounds = loader.timed(LOADER_SHARE * seconds)
    pieces, alone = loader.short_pieces(), None
    if devices.replicas > 1:
        findings.begin("making an update on one device")
        one = first_device(devices)
        alone = first_update(build_step(sample, one)[1], pieces, one)
        gc.collect()

    findings.begin(f"making an update on {devices.description()}")
    model, step = build_step(sample, devices)
    with watching_placement() as placed:
        update = first_update(step, pieces, devices)
    setting = f"{sample.recipe.name} in {devices.precision} on {devices.description()}"
    not_finite = StepError(f"The loss or the gradient of {setting} is not finite. Try --precision=float32.")
    if update is None:
        raise not_finite
    findings.begin("checking cuDNN")
    findings.add("cudnn", check_cudnn(model, placed, devices.names, devices.precision))

    findings.begin("timing the step")
    stepping = time_step(step, rounds, STEP_SHARE * seconds, devices.workers)
    if step.state.failures_in_a_row:
        raise not_finite
    findings.add("step", Finding("passed", f"It trains {setting}.", {"precision": devices.precision}))
    findings.add("loader", check_loader(loading, stepping, sample))
    findings.begin("comparing the replicas")
    findings.add("replicas", check_replicas(step, update, alone, devices))
