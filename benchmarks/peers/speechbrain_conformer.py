"""SpeechBrain's small Conformer, with random weights."""

import torch
from speechbrain.lobes.models.convolution import ConvolutionFrontEnd
from speechbrain.lobes.models.transformer.TransformerASR import TransformerASR
from speechbrain.nnet.linear import Linear

WIDTH, BANDS, CLASSES = 144, 80, 5000
BLANK, START, END = 0, 1, 2


def make_conformer(frames: int) -> torch.nn.ModuleList:
    """The front end, the encoder with its decoder, the decoder's output layer and the CTC head."""
    torch.manual_seed(0)
    front_end = ConvolutionFrontEnd(
        (1, frames, BANDS),
        num_blocks=2,
        num_layers_per_block=1,
        out_channels=(64, 32),
        kernel_sizes=(3, 3),
        strides=(2, 2),
        residuals=(False, False),
    )
    body = TransformerASR(
        CLASSES,
        input_size=640,
        d_model=WIDTH,
        nhead=4,
        num_encoder_layers=12,
        num_decoder_layers=4,
        d_ffn=1024,
        activation=torch.nn.GELU,
        encoder_module="conformer",
        attention_type="RelPosMHAXL",
        normalize_before=True,
        causal=False,
    )
    return torch.nn.ModuleList([front_end, body, *(Linear(CLASSES, input_size=WIDTH) for _ in range(2))])
