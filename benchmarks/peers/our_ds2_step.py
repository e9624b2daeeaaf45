"""Times the toolkit's own training step on the peers' workload, split for memory as `train` splits it."""

import itertools
import math

import ds2_workload as ds2
import numpy as np

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed
from deep_speech.ds2.recipes import DS2
from deep_speech.pipeline.pieces import seconds_that_fit, split_step
from deep_speech.text.vocabulary import Vocabulary


def main() -> None:
    parser = ds2.make_parser(__doc__)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    recipe = changed(DS2, {"precision": options.precision, "run.num_gpus": 0})
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices = choose_devices(recipe)
    with devices.strategy.scope():
        model = recipe.model.build(ds2.BINS, Vocabulary.english(), devices.precision, recipe.seed)
    step = TrainingStep(model, recipe, devices.strategy, devices.precision)

    features, labels = ds2.random_batch(options.batch, options.seconds)
    lengths, label_counts = (np.full(options.batch, part.shape[1], np.int32) for part in (features, labels))
    whole = Batch(features, lengths, labels.astype(np.int32), label_counts)
    piece_seconds = seconds_that_fit(recipe, ds2.CLASSES, devices.piece_bytes)
    durations = np.full(options.batch, options.seconds)
    pieces = split_step([np.arange(options.batch)], durations, piece_seconds, replicas=1)
    rounds = [[Batch(*(part[rows] for part in whole))] for rows in pieces]
    numbers = itertools.count()
    parameters = sum(math.prod(weight.shape) for weight in model.weights if weight.trainable)
    ds2.report_step_time(
        lambda: step(rounds, next(numbers), ds2.LEARNING_RATE).loss, options.steps, parameters
    )


if __name__ == "__main__":
    main()
