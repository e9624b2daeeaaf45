"""One layer of each encoder. Every branch starts with its own LN and ends with dropout.

Transformer:     x += Mix(x);  x += FFN(x)
Conformer:       x += FFN(x) / 2;  x += Mix(x);  x += Conv(x);  x = LN(x + FFN(x) / 2)
Branchformer:    x += W [Mix(x); cgMLP(x)]
E-Branchformer:  x += FFN(x) / 2;  z = [Mix(x); cgMLP(x)];  x += W (z + DW(z));  x = LN(x + FFN(x) / 2)
"""

import tensorflow as tf

from seq2seq.config import Seq2SeqConfig
from seq2seq.encoders.local import ConvolutionModule, Depthwise, GatingMlp
from seq2seq.encoders.mixers import Frames, make_mixer
from seq2seq.layers.basic import Dense, LayerNorm, add, gelu, swish
from seq2seq.layers.feed_forward import Activation, FeedForward
from seq2seq.layers.module import Module, Scope


class Block(Module):
    """Maps the float32 stream [B, T, width] to the same."""

    epsilon = 1e-5

    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope)
        self.scope, self.config = scope, config
        self.norms: dict[str, LayerNorm] = {}
        self.branches: dict[str, Module] = {}

    def make_norm(self, name: str) -> LayerNorm:
        return LayerNorm(self.scope / name, self.config.width, self.config.norm_epsilon(self.epsilon))

    def add_branch(self, name: str, layer: Module) -> None:
        self.norms[name], self.branches[name] = self.make_norm(f"{name}_norm"), layer

    def add_feed_forward(self, name: str, activation: Activation) -> None:
        config = self.config
        sizes = config.width, config.feed_forward
        self.add_branch(
            name, FeedForward(self.scope / name, *sizes, activation, config.dropout, config.bayesian)
        )

    def branch(self, name: str, stream: tf.Tensor, frames: Frames, dropout: bool = True) -> tf.Tensor:
        layer = self.branches[name]
        outputs = layer(self.norms[name](stream), frames.noise if isinstance(layer, FeedForward) else frames)
        return frames.noise.dropout(outputs, self.config.dropout * dropout)


class TransformerBlock(Block):
    epsilon = 1e-6

    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope, config)
        self.add_branch("mixer", make_mixer(scope / "mixer", config, config.feed_forward))
        self.add_feed_forward("feed_forward", gelu)

    def call(self, stream: tf.Tensor, frames: Frames) -> tf.Tensor:
        stream = add(stream, self.branch("mixer", stream, frames))
        return add(stream, self.branch("feed_forward", stream, frames))


class MacaronBlock(Block):
    """Half a feed-forward step on each side of its `middle`."""

    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope, config)
        self.add_feed_forward("first_feed_forward", swish)
        self.add_feed_forward("last_feed_forward", swish)
        self.norm = self.make_norm("norm")

    def middle(self, stream: tf.Tensor, frames: Frames) -> tf.Tensor:
        raise NotImplementedError

    def call(self, stream: tf.Tensor, frames: Frames) -> tf.Tensor:
        stream = self.middle(add(stream, 0.5 * self.branch("first_feed_forward", stream, frames)), frames)
        return self.norm(add(stream, 0.5 * self.branch("last_feed_forward", stream, frames)))


class ConformerBlock(MacaronBlock):
    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope, config)
        self.add_branch("mixer", make_mixer(scope / "mixer", config, config.feed_forward))
        self.add_branch("convolution", ConvolutionModule(scope / "convolution", config))

    def middle(self, stream: tf.Tensor, frames: Frames) -> tf.Tensor:
        stream = add(stream, self.branch("mixer", stream, frames, dropout=self.config.follows_espnet))
        return add(stream, self.branch("convolution", stream, frames))


class BranchformerBlock(Block):
    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope, config)
        self.add_branch("mixer", make_mixer(scope / "mixer", config, 4 * config.width))
        self.add_branch("gating", GatingMlp(scope / "gating", config))
        self.merge = Dense(scope / "merge", 2 * config.width, config.width)

    def fuse(self, joined: tf.Tensor, frames: Frames) -> tf.Tensor:
        return joined

    def middle(self, stream: tf.Tensor, frames: Frames) -> tf.Tensor:
        joined = tf.concat([self.branch(name, stream, frames) for name in ("mixer", "gating")], axis=-1)
        return add(stream, frames.noise.dropout(self.merge(self.fuse(joined, frames)), self.config.dropout))

    call = middle


class EBranchformerBlock(BranchformerBlock, MacaronBlock):
    def __init__(self, scope: Scope, config: Seq2SeqConfig) -> None:
        super().__init__(scope, config)
        self.fusion = Depthwise(scope / "fusion", 2 * config.width, config.kernel_size)

    def fuse(self, joined: tf.Tensor, frames: Frames) -> tf.Tensor:
        return joined + self.fusion(joined, frames)

    call = MacaronBlock.call
