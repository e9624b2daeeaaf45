"""Attention models small enough to check in a moment."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from seq2seq.config import Convolution, Seq2SeqConfig

BANDS = 12
CLASSES = SimpleNamespace(size=9, blank=0, start=1, end=2)
SIZES = {"width": 8, "heads": 2, "encoder_layers": 1, "decoder_layers": 2, "feed_forward": 12}
SIZES |= {"decoder_feed_forward": 12, "gating_size": 12, "kernel_size": 5, "rnn_size": 4, "embedding_size": 4}
SIZES |= {
    "decoder_size": 6,
    "location_channels": 2,
    "location_reach": 3,
    "dropout": 0,
    "front_end_dropout": 0,
}
CONFIG = Seq2SeqConfig(convolutions=(Convolution(2), Convolution(3)), **SIZES)


def random_model(**changes):
    """No weight is left at zero or one, where a mistake could hide."""
    model, random = replace(CONFIG, **changes).build(BANDS, CLASSES, "float32", 0), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.3, weight.shape))
    return model


def utterances(lengths, seed=0):
    random = np.random.default_rng(seed)
    return [
        (random.standard_normal((length, BANDS), np.float32), random.integers(3, 9, length // 12, np.int32))
        for length in lengths
    ]
