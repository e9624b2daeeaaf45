"""Times the toolkit's own training step of `crdnn_1000` on the peer's workload, in one piece."""

import itertools
import math
from types import SimpleNamespace

import crdnn_workload as crdnn
import numpy as np
from ds2_workload import make_parser, report_step_time

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed
from seq2seq.recipes.crdnn import CRDNN_1000


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()
    recipe = changed(CRDNN_1000, {"precision": options.precision, "run.num_gpus": 0})
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices = choose_devices(recipe)
    classes = SimpleNamespace(size=crdnn.CLASSES, blank=0, start=0, end=0)
    with devices.strategy.scope():
        model = recipe.model.build(crdnn.BANDS, classes, devices.precision, recipe.seed)
    step = TrainingStep(model, recipe, devices.strategy, devices.precision)

    features, tokens = crdnn.random_batch(options.batch, options.seconds)
    lengths, token_counts = (np.full(options.batch, part.shape[1], np.int32) for part in (features, tokens))
    rounds = [[Batch(features, lengths, tokens.astype(np.int32), token_counts)]]
    numbers = itertools.count()

    def train_step() -> float:
        return step(rounds, next(numbers), recipe.optimizer.learning_rate, mean_tokens=tokens.shape[1]).loss

    parameters = sum(math.prod(weight.shape) for weight in model.weights if weight.trainable)
    report_step_time(train_step, options.steps, parameters, crdnn.PARAMETERS)


if __name__ == "__main__":
    main()
