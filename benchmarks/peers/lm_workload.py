"""What the peers of a language model's training step share: its sizes, its flags and the random batch."""

import argparse

import numpy as np
from attention_workload import Workload
from ds2_workload import make_parser

WORKLOADS = {
    "rnn_lm": Workload(53_087_720, bands=0, classes=1000, tokens_per_second=4),
    "transformer_lm": Workload(93_333_128, bands=0, classes=5000, tokens_per_second=4),
}


def read_workload(description: str) -> tuple[argparse.Namespace, Workload, np.ndarray]:
    """The flags, the recipe's sizes and the tokens [batch, tokens]."""
    parser = make_parser(description)
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32"], default="float32")
    parser.add_argument("--recipe", choices=WORKLOADS, required=True)
    options = parser.parse_args()
    workload = WORKLOADS[options.recipe]
    return options, workload, workload.random_batch(options.batch, options.seconds)[1]
