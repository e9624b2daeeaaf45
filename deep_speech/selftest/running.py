"""A whole self-test. It trains a few steps, and stores nothing."""

import logging

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.recipe import Recipe
from deep_speech.core.settings import changed
from deep_speech.corpora.downloads import default_data_dir
from deep_speech.corpora.librispeech import find_manifests
from deep_speech.selftest.findings import Finding, Findings, StepError
from deep_speech.selftest.sample import read_sample
from deep_speech.training.running import joined
from deep_speech.training.settling import pinned
from deep_speech.training.workers import Workers

logger = logging.getLogger(__name__)

SAME_ROWS = "Give every worker the same manifests, with their rows in the same order."


def run_selftest(recipe: Recipe, seconds: float) -> int:
    """Prints what each check finds, and returns the exit status. Past `seconds`, it ends the process."""
    data = recipe.data
    if not (data.train or data.folder or data.demo or find_manifests(default_data_dir())[0]):
        logger.info("There is no data, so this uses the synthetic demo corpus. Yours may load more slowly.")
        recipe = changed(recipe, {"data.demo": True})
    recipe = pinned(recipe)  # a download takes as long as it takes
    findings = Findings()
    try:
        with findings.within(seconds), joined(recipe) as workers:
            _run_checks(recipe, workers, seconds, findings)
    except StepError as error:
        findings.add("step", Finding("failed", str(error)))
    return findings.close()


def _run_checks(recipe: Recipe, workers: Workers, seconds: float, findings: Findings) -> None:
    findings.begin("checking a sample of the data")
    sample = read_sample(recipe)
    # Other rows would give a worker other rounds, and its sums would wait for ever.
    workers.agree(lambda: {"its sample of the data": sample.corpus.fingerprint()}, SAME_ROWS)
    findings.begin("looking for devices")
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.selftest.checks import check_training
    from deep_speech.selftest.gpus import check_gpus
    from deep_speech.training.devices import choose_devices

    findings.add("gpus", check_gpus(recipe.run.num_gpus))
    check_training(sample, choose_devices(recipe, workers), seconds, findings)
