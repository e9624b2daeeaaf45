"""Times the toolkit's own training step of an attention model on the peer's workload, in one piece."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from attention_workload import WORKLOADS
from ds2_workload import make_parser, report_step_time

from deep_speech.core import registry
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32"], default="bfloat16")
    parser.add_argument("--recipe", choices=WORKLOADS, required=True)
    options = parser.parse_args()
    workload, recipe = WORKLOADS[options.recipe], registry.lookup("recipe", options.recipe)
    recipe = changed(recipe, {"precision": options.precision, "run.num_gpus": 0})
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices = choose_devices(recipe)
    classes = SimpleNamespace(size=workload.classes, blank=0, start=0, end=0)
    with devices.strategy.scope():
        model = recipe.model.build(workload.bands, classes, devices.precision, recipe.seed)
    step = TrainingStep(model, recipe, devices.strategy, devices.precision)

    features, tokens = workload.random_batch(options.batch, options.seconds)
    lengths, token_counts = (np.full(options.batch, part.shape[1], np.int32) for part in (features, tokens))
    rounds = [[Batch(features, lengths, tokens.astype(np.int32), token_counts)]]
    numbers = itertools.count()

    def train_step() -> float:
        return step(rounds, next(numbers), recipe.optimizer.learning_rate, mean_tokens=tokens.shape[1]).loss

    parameters = sum(math.prod(weight.shape) for weight in model.weights if weight.trainable)
    report_step_time(train_step, options.steps, parameters, workload.parameters)


if __name__ == "__main__":
    main()
