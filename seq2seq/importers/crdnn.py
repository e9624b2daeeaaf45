"""The layers of SpeechBrain's CRDNN encoder and GRU decoder."""

import numpy as np

from seq2seq.config import Seq2SeqConfig
from seq2seq.importers.transfer import Transfer


def move_crdnn(move: Transfer, config: Seq2SeqConfig, bands: int, classes: int) -> None:
    move.dense("ctc", config.width, classes)
    channels = 1
    for index, block in enumerate(config.convolutions):
        for half in (f"encoder.blocks.{index}.0", f"encoder.blocks.{index}.1"):
            move.convolution(f"{half}.convolution", channels, block.channels, block.kernel)
            move.norm(f"{half}.norm", bands, block.channels)
            channels = block.channels
        bands //= 2
    size = bands * channels
    for index in range(config.encoder_layers):
        _recurrent(move, config, index, size)
        size = 2 * config.rnn_size
        if config.rnn_projection:
            move.dense(f"encoder.projections.{index}", size, config.width)
            size = config.width
    for index in range(config.dense_blocks):
        move.dense(f"encoder.dense.{index}", size, config.width)
        move.batch_norm(f"encoder.dense.{index}.norm", config.width)
        size = config.width
    _decoder(move, config, classes)


def _recurrent(move: Transfer, config: Seq2SeqConfig, index: int, inputs: int) -> None:
    scope, units = f"encoder.recurrent.{index}", config.rnn_size
    if config.rnn_type == "sligru":
        move.dense(f"{scope}.gates", inputs, 2 * units, bias=False)
        move.batch_norm(f"{scope}.norm", 2 * units)
        move.put(scope, recurrent_kernel=move.take(scope, "u.weight", 2 * units, units).T)
        return
    for direction in ("forward", "backward"):
        # Between projections, each layer is a module of its own.
        first, second = move.lstm(scope, 0 if config.rnn_projection else index, inputs, units, direction)
        move.put(scope, **{f"{direction}/lstm_cell/bias": first, f"{direction}_second_bias": second})


def _decoder(move: Transfer, config: Seq2SeqConfig, classes: int) -> None:
    size, channels = config.decoder_size, config.location_channels
    move.embedding("decoder.embedding", classes, config.embedding_size)
    gates = np.arange(3 * size).reshape(3, size)[[1, 0, 2]].ravel()  # PyTorch's reset gate comes first
    for name, part, inputs in (("gates", "ih", config.embedding_size + size), ("recurrent", "hh", size)):
        kernel = move.take("decoder", f"weight_{part}", 3 * size, inputs)
        move.put(
            f"decoder.{name}",
            kernel=kernel[gates].T,
            bias=move.take("decoder", f"bias_{part}", 3 * size)[gates],
        )
    scope = "decoder.attention"
    for name, inputs in (
        ("key", config.width),
        ("value", config.width),
        ("query", size),
        ("location", channels),
    ):
        move.dense(f"{scope}.{name}", inputs, size)
    move.put(
        scope,
        filters=move.take(scope, "conv_loc.weight", channels, 1, 2 * config.location_reach + 1)[:, 0].T,
        score=move.take(scope, "mlp_attn.weight", 1, size)[0],
    )
    move.dense("decoder.projection", 2 * size, size)
    move.dense("decoder.output", size, classes)
