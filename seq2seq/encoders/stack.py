"""The one encoder stack: a front end, layers of one kind of block, and a last normalisation."""

from functools import partial

import tensorflow as tf

from seq2seq.config import Seq2SeqConfig
from seq2seq.encoders.blocks import (
    Block,
    BranchformerBlock,
    ConformerBlock,
    EBranchformerBlock,
    TransformerBlock,
)
from seq2seq.encoders.front_end import FrontEnd
from seq2seq.encoders.mixers import Frames
from seq2seq.layers.basic import LayerNorm
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise


class EncoderStack(Module):
    def __init__(self, scope: Scope, config: Seq2SeqConfig, feature_size: int, block: type[Block]) -> None:
        super().__init__(scope)
        self.config = config
        self.front_end = FrontEnd(scope / "front_end", config, feature_size)
        self.layers = [block(scope / "layers" / index, config) for index in range(config.encoder_layers)]
        self.norm = LayerNorm(scope / "norm", config.width, config.norm_epsilon(1e-6))

    def call(self, features: tf.Tensor, lengths: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """Features [B, T, F] to float32 [B, T', width], zero where padded, and its lengths."""
        stream, lengths = self.front_end(features, lengths, noise)
        frames = Frames(self.config, stream, lengths, noise)
        stream = noise.dropout(stream, self.config.dropout)
        if self.config.mixer == "absolute":
            stream += frames.positions
        for layer in self.layers:
            stream = noise.layer_drop(
                stream, layer(stream, frames), self.config.encoder_layer_drop, layer.name
            )
        return self.norm(stream) * frames.mask, lengths


transformer = partial(EncoderStack, block=TransformerBlock)
conformer = partial(EncoderStack, block=ConformerBlock)
branchformer = partial(EncoderStack, block=BranchformerBlock)
e_branchformer = partial(EncoderStack, block=EBranchformerBlock)
