"""The encoder of wav2vec2, HuBERT and WavLM, loaded from a checkpoint.

    x = projection(norm(extractor(samples)))
    x = x + positional_convolution(x)
    post-norm:  x = norm(x),  then for each layer  x = norm(x + attention(x)),  x = norm(x + feed_forward(x))
    pre-norm:   for each layer  x = x + attention(norm(x)),  x = x + feed_forward(norm(x)),  then  x = norm(x)

The first two lines are never trained.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from deep_speech.core.bases import Checkpoint
from seq2seq.layers.attention import Attention, hide_padding
from seq2seq.layers.basic import Dense, LayerNorm, add, gelu
from seq2seq.layers.feed_forward import FeedForward
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise
from seq2seq.layers.sequences import frame_mask
from seq2seq.pretrained.wav2vec2 import names
from seq2seq.pretrained.wav2vec2.architecture import Architecture
from seq2seq.pretrained.wav2vec2.extractor import Extractor
from seq2seq.pretrained.wav2vec2.positions import DistanceBias, Gate, PositionalConvolution
from seq2seq.pretrained.weights import BaseWeights, assign

MASK_FRAMES = 10


class Layer(Module):
    def __init__(self, scope: Scope, sizes: Architecture, dropout: float) -> None:
        super().__init__(scope)
        width = sizes.hidden_size
        self.pre_norm, self.dropout = sizes.do_stable_layer_norm, dropout
        self.attention = Attention(scope / "attention", width, sizes.num_attention_heads, 0)
        self.gate = Gate(scope / "gate", sizes) if sizes.model_type == "wavlm" else None
        self.feed_forward = FeedForward(scope / "feed_forward", width, sizes.intermediate_size, gelu, 0)
        self.attention_norm = LayerNorm(scope / "attention_norm", width, sizes.layer_norm_eps)
        self.feed_forward_norm = LayerNorm(scope / "feed_forward_norm", width, sizes.layer_norm_eps)

    def call(self, stream: tf.Tensor, padding: tf.Tensor, bias: tf.Tensor | None, noise: Noise) -> tf.Tensor:
        def attend(inputs: tf.Tensor) -> tf.Tensor:
            hidden = self.cast(padding)
            if self.gate is not None:
                hidden += self.gate(self.attention.split(inputs)) * bias
            return self.attention(inputs, self.attention.remember(inputs), hidden, noise)[0]

        def residual(stream: tf.Tensor, branch: Callable, norm: LayerNorm) -> tf.Tensor:
            stream = add(
                stream, noise.dropout(branch(norm(stream) if self.pre_norm else stream), self.dropout)
            )
            return stream if self.pre_norm else norm(stream)

        stream = residual(stream, attend, self.attention_norm)
        return residual(stream, self.feed_forward.sample(noise), self.feed_forward_norm)


class Encoder(Module):
    """With `layers`, it ends after that many, and gives what transformers has in `hidden_states`.

    Unless the scope is frozen, all layers but the first `frozen_layers` are trained. They alone have dropout.
    In training, about `masked_share` of the frames are hidden, in spans.
    """

    def __init__(
        self,
        scope: Scope,
        checkpoint: Checkpoint,
        layers: int | None = None,
        frozen_layers: int = 0,
        dropout: float = 0,
        masked_share: float = 0,
    ) -> None:
        super().__init__(scope)
        self.sizes = sizes = Architecture.of(checkpoint)
        self.masked_share = masked_share
        scope = replace(scope, random=None)
        frozen = replace(scope, frozen=True)
        channels, width, epsilon = sizes.conv_dim[-1], sizes.hidden_size, sizes.layer_norm_eps
        self.extractor = Extractor(frozen / "extractor", sizes)
        self.projection_norm = (
            LayerNorm(frozen / "projection_norm", channels, epsilon) if sizes.feat_proj_layer_norm else None
        )
        self.projection = Dense(frozen / "projection", channels, width)
        self.positions = PositionalConvolution(frozen / "positions", sizes)
        self.distances = DistanceBias(frozen / "distances", sizes) if sizes.model_type == "wavlm" else None
        self.layers = []
        for index in range(sizes.num_hidden_layers if layers is None else layers):
            place = frozen if index < frozen_layers else scope
            self.layers.append(Layer(place / index, sizes, 0 if place.frozen else dropout))
        self.norm = None
        if not sizes.do_stable_layer_norm:
            self.norm = LayerNorm(frozen / "norm", width, epsilon)
        elif len(self.layers) == sizes.num_hidden_layers:
            self.norm = LayerNorm(scope / "norm", width, epsilon)
        self._load(checkpoint)

    def call(
        self, waveforms: tf.Tensor, lengths: tf.Tensor, noise: Noise, portable: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Samples [B, N, 1] and lengths [B] to float32 frames [B, T, D] and lengths [B].

        Frames beyond a length mean nothing. A `portable` graph has no loop, and takes more memory.
        """
        frames = self.extractor(waveforms, lengths, in_chunks=not portable)
        lengths = self.sizes.frames(lengths)
        stream = self.projection(frames if self.projection_norm is None else self.projection_norm(frames))
        stream = self._masked(tf.cast(stream, tf.float32), noise) * frame_mask(lengths, stream)
        stream = tf.stop_gradient(stream + self.positions(stream))
        if not self.sizes.do_stable_layer_norm and self.norm is not None:
            stream = self.norm(stream)
        padding = hide_padding(lengths, stream)
        bias = None if self.distances is None else self.distances(tf.shape(stream)[1])
        for layer in self.layers:
            stream = layer(stream, padding, bias, noise)
        if self.sizes.do_stable_layer_norm and self.norm is not None:
            stream = self.norm(stream)
        return stream, lengths

    def _masked(self, stream: tf.Tensor, noise: Noise) -> tf.Tensor:
        if not (noise.training and self.masked_share):
            return stream
        rows, frames, _ = tf.unstack(tf.shape(stream))
        draws = tf.random.stateless_uniform([rows, frames + MASK_FRAMES], noise.next_seed(), alg="philox")
        chance = 1 - (1 - self.masked_share) ** (1 / MASK_FRAMES)  # that a span starts at a frame
        started = tf.cumsum(tf.cast(draws < chance, tf.int32), axis=1)
        is_masked = started[:, MASK_FRAMES:] > started[:, :-MASK_FRAMES]
        return tf.where(is_masked[:, :, None], self._mask_vector, stream)

    def _load(self, checkpoint: Checkpoint) -> None:
        weights, width = BaseWeights(checkpoint, f"{checkpoint.model_type}."), self.sizes.hidden_size
        self.positions.load(weights)
        for weight in self.weights:
            path = weight.path.removeprefix(f"{self.name}.")
            if not path.startswith("positions/"):
                weights.load(weight, names.their_name(path))
        # A key's bias adds the same to all of a query's scores, which the softmax ignores. In real
        # checkpoints that can be thousands, beside which bfloat16 cannot tell the scores apart.
        for layer in self.layers:
            assign(layer.attention.key.bias, np.zeros(width))
        # Fine-tuned checkpoints often lack the vector that pre-training put in the place of a masked frame.
        self._mask_vector = weights.take(names.MASK_VECTOR, width) if names.MASK_VECTOR in weights else 0.0
        left_out = range(len(self.layers), self.sizes.num_hidden_layers)
        unused = [rf"encoder\.layers\.{index}\..*" for index in left_out] + [r"encoder\.layer_norm\..*"]
        weights.finish("|".join([names.HEADS, *unused]))
