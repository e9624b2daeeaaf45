"""Whisper's two Transformers, both normalised before each branch.

encoder: two convolutions with GELU, the second of stride 2; fixed positions; layers; a normalisation
decoder: token and learned position embeddings; layers that also attend to the encoder; a normalisation
logits:  the decoder's states times the token embeddings
"""

from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from deep_speech.audio.features import fill_with_silence
from seq2seq.layers.attention import Attention, KeysAndValues
from seq2seq.layers.basic import LayerNorm, add, affine, gelu
from seq2seq.layers.causal import CausalLayer, CausalSizes
from seq2seq.layers.feed_forward import FeedForward
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.noise import Noise
from seq2seq.pretrained.whisper.blocked import attend
from seq2seq.pretrained.whisper.checkpoint import STRIDE, Sizes
from seq2seq.pretrained.whisper.context import Context

EPSILON = 1e-5
# After this much silence the convolutions' last frame but one has heard neither the clip nor the edge.
SETTLING_FRAMES = 3


class Convolution(Module):
    """Of width 3, with GELU. It is a product, as oneDNN takes seconds to compile so long a convolution."""

    def __init__(self, scope: Scope, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(scope)
        self.stride = stride
        self.kernel = self.weight("kernel", (3, inputs, outputs), 0, multiplied=True)
        self.bias = self.weight("bias", (outputs,), 0, multiplied=True)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        padded, frames = tf.pad(self.cast(inputs), [[0, 0], [1, 1], [0, 0]]), tf.shape(inputs)[1]
        windows = tf.concat([padded[:, shift : shift + frames : self.stride] for shift in range(3)], axis=2)
        kernel = tf.reshape(self.cast(self.kernel), [-1, self.kernel.shape[2]])
        return gelu(affine(windows, kernel, self.cast(self.bias)))


class EncoderLayer(Module):
    def __init__(self, scope: Scope, sizes: Sizes) -> None:
        super().__init__(scope)
        self.self_norm = LayerNorm(scope / "self_norm", sizes.width, EPSILON)
        self.self_attention = Attention(scope / "self_attention", sizes.width, sizes.encoder_heads, 0)
        _drop_key_bias(self.self_attention)
        self.feed_forward_norm = LayerNorm(scope / "feed_forward_norm", sizes.width, EPSILON)
        self.feed_forward = FeedForward(
            scope / "feed_forward", sizes.width, sizes.encoder_feed_forward, gelu, 0
        )

    def call(self, stream: tf.Tensor, bias: tf.Tensor | None) -> tf.Tensor:
        inputs, attention = self.cast(self.self_norm(stream)), self.self_attention
        queries = attention.split(attention.query(inputs) * attention.scale)
        blended = tf.transpose(attend(queries, *attention.remember(inputs), bias), [0, 2, 1, 3])
        stream = add(
            stream, attention.out(tf.ensure_shape(tf.reshape(blended, tf.shape(inputs)), inputs.shape))
        )
        return add(stream, self.feed_forward(self.feed_forward_norm(stream), Noise()))


class Encoder(Module):
    def __init__(self, scope: Scope, sizes: Sizes) -> None:
        super().__init__(scope)
        self.frames = sizes.frames
        self.conv1 = Convolution(scope / "conv1", sizes.bands, sizes.width, 1)
        self.conv2 = Convolution(scope / "conv2", sizes.width, sizes.width, STRIDE)
        self.positions = _Table(replace(scope, frozen=True) / "embed_positions", sizes.frames, sizes.width)
        self.layers = [EncoderLayer(scope / "layers" / index, sizes) for index in range(sizes.encoder_layers)]
        self.norm = LayerNorm(scope / "layer_norm", sizes.width, EPSILON)

    def call(self, features: tf.Tensor, lengths: tf.Tensor, context: Context) -> tf.Tensor:
        """Features [B, T, F] to the context's frames [B, T', width], the whole batch at once."""
        convolved, positions = self._convolve(features, lengths), context.positions
        last = tf.shape(convolved)[1] - 1
        sources = tf.where(positions < self.frames - 1, tf.minimum(positions, last - 1), last)
        stream = add(self.positions(positions), tf.gather(convolved, sources, batch_dims=1))
        for layer in self.layers:
            stream = layer(stream, context.bias)
        return self.cast(self.norm(stream))

    def one_by_one(self, features: tf.Tensor, lengths: tf.Tensor, context: Context) -> tf.Tensor:
        """The same where no gradient is wanted, in the working memory of one or two utterances."""

        def encode(row: tf.Tensor) -> tf.Tensor:
            own = Context(*(None if part is None else part[row][None] for part in context))
            length = lengths[row]
            return self(features[row, : tf.maximum(length, 1)][None], length[None], own)[0]

        rows = tf.range(tf.size(lengths))
        return tf.map_fn(encode, rows, fn_output_signature=self.compute_dtype, parallel_iterations=2)

    def _convolve(self, features: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Silence gives the same frame again and again, so only its beginning is convolved."""
        frames = tf.minimum(-(-tf.shape(features)[1] // STRIDE) + SETTLING_FRAMES, self.frames)
        return self.conv2(self.conv1(fill_with_silence(features, lengths, STRIDE * frames)))


class Decoder(Module):
    def __init__(self, scope: Scope, sizes: Sizes) -> None:
        super().__init__(scope)
        self.sizes = sizes
        self.tokens = _Table(scope / "embed_tokens", sizes.classes, sizes.width, multiplied=True)
        self.positions = _Table(scope / "embed_positions", sizes.positions, sizes.width)
        causal = CausalSizes(
            sizes.width,
            sizes.decoder_heads,
            sizes.decoder_layers,
            sizes.decoder_feed_forward,
            epsilon=EPSILON,
            cross_attention=True,
        )
        self.layers = [CausalLayer(scope / "layers" / index, causal) for index in range(causal.layers)]
        for layer in self.layers:
            _drop_key_bias(layer.self_attention)
            _drop_key_bias(layer.cross_attention)
        self.norm = LayerNorm(scope / "layer_norm", sizes.width, EPSILON)

    def fix(self, memory: tf.Tensor, bias: tf.Tensor | None) -> list:
        """Each layer's keys and values of the encoder's frames."""
        return [layer.fix(memory, bias, Noise()) for layer in self.layers]

    def call(
        self,
        tokens: tf.Tensor,
        positions: tf.Tensor,
        fixed: list,
        pasts: Sequence[KeysAndValues] | None = None,
    ) -> tuple[tf.Tensor, list[KeysAndValues], list[tf.Tensor]]:
        """Whole sequences [B, U] or, with `pasts`, one step [B, K], to states [B, U or K, width].

        Also each layer's new past, and its attention [B, H, U or K, T] over the encoder's frames.
        """
        stream, new_pasts, looks = self.tokens(tokens) + self.positions(positions), [], []
        for index, layer in enumerate(self.layers):
            stream, past, looked = layer(stream, fixed[index], pasts and pasts[index], Noise())
            new_pasts.append(past)
            looks.append(looked)
        return self.cast(self.norm(stream)), new_pasts, looks

    def output_table(self) -> tf.Tensor:
        return self.cast(self.tokens.read())


class _Table(Module):
    """Indices [...] to float32 [..., width]."""

    def __init__(self, scope: Scope, rows: int, width: int, multiplied: bool = False) -> None:
        super().__init__(scope)
        self.table = self.weight("table", (rows, width), 0, multiplied)

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self.read(), indices), tf.float32)

    def read(self) -> tf.Tensor:
        # Once a variable has been gathered from directly, TensorFlow copies it at every read.
        return tf.convert_to_tensor(self.table.value)


def logits_of(states: tf.Tensor, table: tf.Tensor) -> tf.Tensor:
    """States [rows, width] to float32 [rows, V]. For a few rows, it is twice as fast with the table first."""
    return tf.cast(tf.transpose(tf.matmul(table, states, transpose_b=True)), tf.float32)


def _drop_key_bias(attention: Attention) -> None:
    attention.key._untrack_variable(attention.key.bias)  # `del` would also run the garbage collector
    attention.key.bias = None
