"""The backbone with LoRA, run on the real positions of a batch alone, or one cached step at a time.

x += attention(rms(x)), with rotary positions and grouped heads
x += down(silu(gate(rms(x))) * up(rms(x)))

The backbone's own `call` takes tokens, and spends as much on padding as on real positions. Here its layers
take rows [R, E], one for each real position, and only attention sees them padded. H is the number of query
heads, G of key heads, and S of positions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from deep_speech.core.bases import Checkpoint
from deep_speech.core.scorer import Scored
from seq2seq.layers.attention import HIDDEN, KeysAndValues, head_products, hide_future
from seq2seq.layers.basic import add, swish
from seq2seq.layers.module import Module, Scope
from seq2seq.layers.sequences import follow_parents
from seq2seq.pretrained.lora import Adapter, Lora
from seq2seq.pretrained.speechllm.backbone import DENSE_LAYERS_IN_A_BLOCK, Block, load_backbone
from seq2seq.pretrained.speechllm.sizes import LlamaSizes

# Queries [R, H, D] and keys and values [R, G, D], to blended values [R, H, D] and all that they looked at.
Attend = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, KeysAndValues]]


class Llama(Module):
    def __init__(self, scope: Scope, checkpoint: Checkpoint, rank: int, alpha: float) -> None:
        super().__init__(scope)
        self.sizes = sizes = LlamaSizes.of(checkpoint)
        self.backbone = load_backbone(checkpoint, scope.precision)
        self.lora = Lora(scope, self.backbone, rank, alpha, DENSE_LAYERS_IN_A_BLOCK * sizes.layers)
        self.output_adapter = Adapter(scope / "output", sizes.width, sizes.classes, rank, alpha)

    @property
    def table(self) -> tf.Tensor:
        """The embeddings [V, E], in the compute type."""
        return self.backbone.token_embedding.embeddings.value

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(self.table, tokens), tf.float32)

    def call(self, inputs: tf.Tensor, is_real: tf.Tensor) -> tuple[tf.Tensor, list[KeysAndValues]]:
        """Embeddings [B, L, E] to the rows [R, E] where `is_real` [B, L], and each layer's [B, G, S, D].

        A sequence closes up over the places that are not real, wherever they are.
        """
        places = tf.cast(tf.where(is_real), tf.int32)  # [R, 2]
        positions = tf.gather_nd(tf.cumsum(tf.cast(is_real, tf.int32), axis=1, exclusive=True), places)
        attend = _PaddedAttention(self, places[:, 0], positions, tf.shape(inputs)[0])
        return self.run(tf.gather_nd(inputs, places), positions, [attend] * self.sizes.layers)

    def logits(self, rows: tf.Tensor) -> tf.Tensor:
        """[R, E] to float32 [R, V]."""
        rows, embedding = self._normalize(self.backbone.layer_norm, rows), self.backbone.token_embedding
        if self.sizes.tied:
            logits = tf.matmul(rows, self.table, transpose_b=True)
        else:
            logits = tf.matmul(rows, embedding.reverse_embeddings.value)
        return tf.cast(logits + self.output_adapter(rows), tf.float32)

    def scorer(self, inputs: tf.Tensor, is_real: tf.Tensor) -> LlamaScorer:
        """Scores what follows the sequences that `call` would read."""
        return LlamaScorer(self, self(inputs, is_real)[1], tf.reduce_sum(tf.cast(is_real, tf.int32), axis=1))

    def run(
        self, stream: tf.Tensor, positions: tf.Tensor, attends: list[Attend]
    ) -> tuple[tf.Tensor, list[KeysAndValues]]:
        blocks, pasts = [Block.of(layer) for layer in self.backbone.transformer_layers], []
        rotate = self._rotation(blocks[0].rotary, positions)
        for block, attend in zip(blocks, attends, strict=True):
            rows = self._normalize(block.attention_norm, stream)
            queries, keys = rotate(block.query.call(rows)), rotate(block.key.call(rows))
            blended, past = attend(queries * self.sizes.head_size**-0.5, keys, block.value.call(rows))
            stream = add(stream, block.out.call(blended))
            rows = self._normalize(block.feed_forward_norm, stream)
            stream = add(stream, block.down.call(swish(block.gate.call(rows)) * block.up.call(rows)))
            pasts.append(past)
        return stream, pasts

    def _normalize(self, layer: keras.layers.Layer, stream: tf.Tensor) -> tf.Tensor:
        size = tf.math.rsqrt(tf.reduce_mean(tf.square(stream), -1, keepdims=True) + layer.epsilon)
        return self.cast(stream * size) * layer.scale.value

    def _rotation(self, rotary: keras.layers.Layer, positions: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """Turns heads [R, any, D] as `rotary` would, from sines and cosines that all the layers share."""
        half = self.sizes.head_size // 2
        unit = tf.tile(self.cast(tf.repeat([[[1.0, 0.0]]], half, axis=2)), [1, tf.size(positions), 1])
        turned = rotary.call(tf.ensure_shape(unit, [1, None, 2 * half]), positions=positions)[0]
        cosines, sines = (tf.tile(part, [1, 2])[:, None] for part in tf.split(turned, 2, axis=1))
        # (x, y) -> (-y, x) as a product, which is quicker than slices.
        quarter_turn = tf.constant(np.kron([[0, 1], [-1, 0]], np.eye(half)), self.compute_dtype)

        def rotate(heads: tf.Tensor) -> tf.Tensor:
            swapped = tf.matmul(tf.reshape(heads, [-1, 2 * half]), quarter_turn)
            return heads * cosines + tf.reshape(swapped, [-1, *heads.shape[1:]]) * sines

        return rotate


class _PaddedAttention:
    """Causal attention within each sequence, for rows that lie at `positions` of `sequences` [R]."""

    def __init__(self, llama: Llama, sequences: tf.Tensor, positions: tf.Tensor, count: tf.Tensor) -> None:
        sizes = llama.sizes
        longest, group = tf.maximum(tf.reduce_max(positions), 0) + 1, sizes.heads // sizes.key_heads

        def places(heads: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
            shape = [tf.size(positions), heads.shape[0]]
            return tf.stack([tf.broadcast_to(part, shape) for part in (sequences[:, None], heads, steps)], 2)

        # The queries that share a key head lie one after another, so that keys are never repeated.
        heads = tf.range(sizes.heads)
        self._query_places = places(heads // group, heads % group * longest + positions[:, None])
        self._key_places = places(tf.range(sizes.key_heads), positions[:, None])
        self._query_shape = tf.stack([count, sizes.key_heads, group * longest, sizes.head_size])
        self._key_shape = tf.stack([count, sizes.key_heads, longest, sizes.head_size])
        self._hidden = llama.cast(tf.tile(hide_future(longest), [group, 1]))

    def __call__(
        self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor
    ) -> tuple[tf.Tensor, KeysAndValues]:
        past = KeysAndValues(
            *(tf.scatter_nd(self._key_places, part, self._key_shape) for part in (keys, values))
        )
        padded = tf.scatter_nd(self._query_places, queries, self._query_shape)
        blended = tf.gather_nd(_blend(padded, past, self._hidden), self._query_places)
        return tf.ensure_shape(blended, queries.shape), past


@dataclass(frozen=True)
class LlamaScorer:
    """Implements `core.scorer.Scorer`. Its state is each layer's keys and values [B * K, G, S, D]."""

    llama: Llama
    prefix: list[KeysAndValues]
    lengths: tf.Tensor  # [B], of the prefixes

    def start(self, utterances: tf.Tensor, beam_size: int) -> list[KeysAndValues]:
        rows = tf.range(utterances * beam_size) // beam_size
        return tf.nest.map_structure(lambda part: tf.gather(part, rows), self.prefix)

    def score(self, tokens: tf.Tensor, step: tf.Tensor, state: list[KeysAndValues]) -> Scored:
        llama, beam_size = self.llama, tokens.shape[1]
        lengths, longest = tf.repeat(self.lengths, beam_size), tf.shape(self.prefix[0].keys)[2]
        # New keys follow the padded prefix, at the positions that follow the real one.
        places = tf.range(longest + step + 1)
        hidden = llama.cast(tf.where((places < lengths[:, None]) | (places >= longest), 0.0, HIDDEN))
        attends: list[Attend] = [partial(_attend_once, past, hidden[:, None, None, None]) for past in state]
        rows, pasts = llama.run(llama.embed(tf.reshape(tokens, [-1])), lengths + step, attends)
        return Scored(tf.reshape(llama.logits(rows), [-1, beam_size, llama.sizes.classes]), pasts)

    def select(self, state: list[KeysAndValues], parents: tf.Tensor) -> list[KeysAndValues]:
        return state if parents.shape[1] == 1 else follow_parents(state, parents)


def _attend_once(
    past: KeysAndValues, hidden: tf.Tensor, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor
) -> tuple[tf.Tensor, KeysAndValues]:
    (_, heads, size), key_heads = queries.shape, keys.shape[1]
    pairs = zip(past, (keys, values), strict=True)
    past = KeysAndValues(*(tf.concat([old, new[:, :, None]], axis=2) for old, new in pairs))
    grouped = tf.reshape(queries, [-1, key_heads, heads // key_heads, 1, size])
    blended = _blend(grouped, KeysAndValues(*(tf.expand_dims(part, 2) for part in past)), hidden)
    return tf.reshape(blended, [-1, heads, size]), past


def _blend(queries: tf.Tensor, past: KeysAndValues, hidden: tf.Tensor) -> tf.Tensor:
    return head_products(tf.nn.softmax(head_products(queries, past.keys, True) + hidden), past.values)
