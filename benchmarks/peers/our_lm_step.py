"""Times the toolkit's own training step of a language model on the peer's workload, in one piece."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from ds2_workload import report_step_time
from lm_workload import read_workload

from deep_speech.core import registry
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed


def main() -> None:
    options, workload, tokens = read_workload(__doc__)
    changes = {"precision": options.precision, "run.num_gpus": 0}
    recipe = changed(registry.lookup("lm_recipe", options.recipe), changes)
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices, classes = choose_devices(recipe), SimpleNamespace(size=workload.classes, blank=0, start=0, end=0)
    with devices.strategy.scope():
        lm = recipe.model.build(0, classes, devices.precision, recipe.seed)
    step, numbers = TrainingStep(lm, recipe, devices.strategy, devices.precision), itertools.count()
    counts = np.full(options.batch, tokens.shape[1], np.int32)
    no_audio = np.zeros((options.batch, 0, recipe.features.size), np.float32)
    rounds = [[Batch(no_audio, counts, tokens.astype(np.int32), counts)]]
    report_step_time(
        lambda: step(rounds, next(numbers), 1e-4, mean_tokens=tokens.shape[1]).loss,
        options.steps,
        sum(math.prod(weight.shape) for weight in lm.weights if weight.trainable),
        workload.parameters,
    )


if __name__ == "__main__":
    main()
