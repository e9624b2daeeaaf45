"""Times the toolkit's own training step of a SpeechLLM on cached features."""

import itertools
import math

import numpy as np
import speechllm_workload as workload
from ds2_workload import make_parser, report_step_time

from deep_speech.core import registry
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32"], default="float32")
    options = parser.parse_args()
    changes = {"model.base.name": workload.LLM, "precision": options.precision, "run.num_gpus": 0}
    recipe = changed(registry.lookup("recipe", "speechllm_ssl_feats_librispeech"), changes)
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices = choose_devices(recipe)
    with devices.strategy.scope():
        model = recipe.model.build(workload.ENCODED, recipe.model.tokenizer(), devices.precision, recipe.seed)
    step = TrainingStep(model, recipe, devices.strategy, devices.precision, workload.ENCODED)

    features, tokens = workload.random_batch(options.batch, options.seconds)
    lengths, token_counts = (np.full(options.batch, part.shape[1], np.int32) for part in (features, tokens))
    rounds, numbers = [[Batch(features, lengths, tokens.astype(np.int32), token_counts)]], itertools.count()
    report_step_time(
        lambda: step(rounds, next(numbers), workload.LEARNING_RATE).loss,
        options.steps,
        sum(math.prod(weight.shape) for weight in model.weights),
        workload.PARAMETERS,
    )


if __name__ == "__main__":
    main()
