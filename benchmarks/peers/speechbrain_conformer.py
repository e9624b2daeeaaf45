"""SpeechBrain's Conformer with random weights, by default in the sizes of `conformer_small`."""

from typing import NamedTuple

import torch
from speechbrain.lobes.models.convolution import ConvolutionFrontEnd
from speechbrain.lobes.models.transformer.TransformerASR import TransformerASR
from speechbrain.nnet.linear import Linear

BLANK, START, END = 0, 1, 2


class Sizes(NamedTuple):
    bands: int = 80
    classes: int = 5000
    channels: tuple[int, int] = (64, 32)
    front_end_dropout: float = 0.1
    width: int = 144
    layers: tuple[int, int] = (12, 4)  # of the encoder and the decoder
    feed_forward: int = 1024
    kernel_size: int = 31
    attention: str = "RelPosMHAXL"


SMALL = Sizes()


def make_conformer(frames: int, sizes: Sizes = SMALL, seed: int = 0) -> torch.nn.ModuleList:
    """The front end, the encoder with its decoder, the decoder's output layer and the CTC head."""
    torch.manual_seed(seed)
    front_end = ConvolutionFrontEnd(
        (1, frames, sizes.bands),
        num_blocks=2,
        num_layers_per_block=1,
        out_channels=sizes.channels,
        kernel_sizes=(3, 3),
        strides=(2, 2),
        residuals=(False, False),
        dropout=sizes.front_end_dropout,
    )
    body = TransformerASR(
        sizes.classes,
        input_size=sizes.bands // 4 * sizes.channels[-1],
        d_model=sizes.width,
        nhead=4,
        num_encoder_layers=sizes.layers[0],
        num_decoder_layers=sizes.layers[1],
        d_ffn=sizes.feed_forward,
        kernel_size=sizes.kernel_size,
        activation=torch.nn.GELU,
        encoder_module="conformer",
        attention_type=sizes.attention,
        normalize_before=True,
        causal=False,
    )
    heads = (Linear(sizes.classes, input_size=sizes.width) for _ in range(2))
    return torch.nn.ModuleList([front_end, body, *heads])
