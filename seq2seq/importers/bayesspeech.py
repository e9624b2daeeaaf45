"""BayesSpeech's two checkpoint files, rewritten as the one of an ordinary Transformer.

model.ckpt lists the front end and the two output layers. Transformer.ckpt has the rest, with the means
of all feed-forward weights in one long vector and their rhos in another, in the order of the layers.
"""

import math
import re
from pathlib import Path

import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.tensors import Arrays
from seq2seq.config import Seq2SeqConfig
from seq2seq.torch_files import read_torch

BODY = "Transformer.ckpt"
_POSTERIOR = {"posterior_loc": "", "posterior_softplus_inv_scale": "_rho"}
_PRIOR = ("prior_loc", "prior_log_scale")  # fixed, and no part of what the model computes


def joined(outer: Arrays, path: Path, config: Seq2SeqConfig) -> Arrays:
    """`outer` is model.ckpt, and `path` is Transformer.ckpt."""
    if not path.is_file():
        raise InputError(f"{path} is missing. A BayesSpeech checkpoint has its Transformer there.")
    body, shapes = read_torch(path), _feed_forward_shapes(config)
    tensors = {re.sub(r"^[12]\.", lambda at: f"{int(at[0][0]) + 1}.", key): outer[key] for key in outer}
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    for vector, suffix in _POSTERIOR.items():
        if vector not in body or body[vector].shape != (ends[-1],):
            raise InputError(
                f"{path} lacks a {vector} of {ends[-1]:,} numbers, as this recipe's feed-forward layers "
                "have. Give the sizes that it was trained with, with --set."
            )
        for (key, shape), part in zip(shapes.items(), np.split(body.pop(vector), ends[:-1]), strict=True):
            tensors[key + suffix] = part.reshape(shape)
    return tensors | {re.sub(r"^module\.", "1.", key): body[key] for key in body if key not in _PRIOR}


def _feed_forward_shapes(config: Seq2SeqConfig) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for stack, layers, size in (
        ("encoder", config.encoder_layers, config.feed_forward),
        ("decoder", config.decoder_layers, config.decoder_feed_forward),
    ):
        for layer in range(layers):
            for place, shape in ((0, (size, config.width)), (3, (config.width, size))):
                module = f"1.{stack}.layers.{layer}.pos_ffn.ffn.{place}"
                shapes |= {f"{module}.weight": shape, f"{module}.bias": shape[:1]}
    return shapes
