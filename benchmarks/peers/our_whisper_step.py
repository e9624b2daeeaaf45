"""Times the toolkit's own training step of `whisper_lora`, in its default precision and in one piece."""

import itertools
import math

import numpy as np
import whisper_workload as whisper
from ds2_workload import make_parser, report_step_time

from deep_speech.core.backend import start_tensorflow
from deep_speech.core.bases import settled
from deep_speech.core.model import Batch
from deep_speech.core.settings import changed
from seq2seq.pretrained.whisper.recipes import WHISPER_LORA


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--context", choices=["full", "short"], required=True)
    options = parser.parse_args()
    changes = {"base.name": whisper.MODEL, "language": "en", "training_context": options.context}
    recipe = settled(changed(WHISPER_LORA, {"model": changes, "run.num_gpus": 0}))
    start_tensorflow(recipe.run.threads_per_op)
    from deep_speech.training.devices import choose_devices
    from deep_speech.training.step import TrainingStep

    devices = choose_devices(recipe)
    with devices.strategy.scope():
        model = recipe.model.build(whisper.BANDS, recipe.model.tokenizer(), devices.precision, recipe.seed)
    step = TrainingStep(model, recipe, devices.strategy, devices.precision)

    features, tokens = whisper.random_batch(options.batch, options.seconds)
    lengths, token_counts = (np.full(options.batch, part.shape[1], np.int32) for part in (features, tokens))
    rounds = [[Batch(features, lengths, tokens.astype(np.int32), token_counts)]]
    numbers = itertools.count()
    parameters = sum(math.prod(weight.shape) for weight in model.weights)
    report_step_time(
        lambda: step(rounds, next(numbers), 1e-4).loss, options.steps, parameters, whisper.PARAMETERS
    )


if __name__ == "__main__":
    main()
