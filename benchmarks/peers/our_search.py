"""Times the toolkit's own beam search, encoder included, on the peers' workload."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from search_workload import BANDS, CLASSES, WORKLOADS, make_parser, report_search_time

from deep_speech.core import registry
from deep_speech.core.backend import start_tensorflow

SPECIAL_CLASSES = {
    "separate": {"blank": 0, "start": 1, "end": 2},
    "espnet": {"blank": 0, "start": CLASSES - 1, "end": CLASSES - 1},
}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--recipe", choices=WORKLOADS, required=True)
    parser.add_argument("--precision", default="float32", help="the default is that of decoding")
    options = parser.parse_args()
    workload, recipe = WORKLOADS[options.recipe], registry.lookup("recipe", options.recipe)
    start_tensorflow()

    classes = SimpleNamespace(size=CLASSES, **SPECIAL_CLASSES[recipe.tokens.layout])
    model, random = recipe.model.build(BANDS, classes, options.precision, None), np.random.default_rng(0)
    for weight in (weight for weight in model.weights if len(weight.shape) > 1):  # as loading would
        weight.assign(random.standard_normal(weight.shape, np.float32) / math.prod(weight.shape[:-1]) ** 0.5)
    search = replace(
        recipe.search,
        beam_size=workload.beam_size,
        ctc_weight=workload.ctc_weight,
        min_length_ratio=workload.length_ratio,
        max_length_ratio=workload.length_ratio,
    )
    features, lengths = workload.features(), np.array([workload.frames], np.int32)
    parameters = sum(math.prod(weight.shape) for weight in model.weights if weight.trainable)
    report_search_time(
        lambda: len(model.hypotheses(features, lengths, search)[0][0].tokens),
        options.runs,
        workload,
        parameters,
    )


if __name__ == "__main__":
    main()
