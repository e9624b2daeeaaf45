"""keras-hub's Llama backbone, with the weights of a checkpoint."""

import math
from typing import NamedTuple, Self

import keras

from deep_speech.core.backend import native_logs_hidden
from deep_speech.core.bases import Checkpoint
from seq2seq.pretrained.speechllm.sizes import LlamaSizes
from seq2seq.pretrained.weights import BaseWeights, assign

DENSE_LAYERS_IN_A_BLOCK = 7


class Block(NamedTuple):
    """The parts of one of the backbone's decoder layers."""

    attention_norm: keras.layers.Layer
    query: keras.layers.EinsumDense
    key: keras.layers.EinsumDense
    value: keras.layers.EinsumDense
    out: keras.layers.EinsumDense
    feed_forward_norm: keras.layers.Layer
    gate: keras.layers.Dense
    up: keras.layers.Dense
    down: keras.layers.Dense
    rotary: keras.layers.Layer

    @classmethod
    def of(cls, layer: keras.layers.Layer) -> Self:
        # keras-hub has no public names for these. Its own converters use the same ones.
        attention = layer._self_attention_layer
        return cls(
            layer._self_attention_layernorm,
            attention._query_dense,
            attention._key_dense,
            attention._value_dense,
            attention._output_dense,
            layer._feedforward_layernorm,
            layer._feedforward_gate_dense,
            layer._feedforward_intermediate_dense,
            layer._feedforward_output_dense,
            attention.rotary_embedding_layer,
        )


def load_backbone(checkpoint: Checkpoint, precision: str) -> keras.Model:
    """Frozen, with its weights in the type in which they multiply."""
    with native_logs_hidden():
        import keras_hub  # takes seconds, which no other model should wait for

    sizes = LlamaSizes.of(checkpoint)
    factor, low, high, length = sizes.rope_scaling or (None,) * 4
    # `from_preset` would drop the normalisation's epsilon, and the scaling as transformers 5 writes it.
    backbone = keras_hub.models.LlamaBackbone(
        vocabulary_size=sizes.classes,
        num_layers=sizes.layers,
        num_query_heads=sizes.heads,
        hidden_dim=sizes.width,
        intermediate_dim=sizes.feed_forward,
        num_key_value_heads=sizes.key_heads,
        rope_max_wavelength=sizes.wavelength,
        rope_frequency_adjustment_factor=factor,
        rope_low_freq_factor=low,
        rope_high_freq_factor=high,
        rope_pretraining_sequence_length=length,
        layer_norm_epsilon=sizes.epsilon,
        tie_word_embeddings=sizes.tied,
        dtype=precision,
        name="backbone",
    )
    backbone.trainable = False
    _load(backbone, BaseWeights(checkpoint, prefix="model."), sizes)
    return backbone


def _load(backbone: keras.Model, weights: BaseWeights, sizes: LlamaSizes) -> None:
    def matrix(kernel: keras.Variable, name: str, inputs: int = sizes.width) -> None:
        values = weights.take(f"{name}.weight", math.prod(kernel.shape) // inputs, inputs)
        assign(kernel, values.T.reshape(kernel.shape))

    def norm(layer: keras.layers.Layer, name: str) -> None:
        assign(layer.scale, weights.take(f"{name}.weight", sizes.width))

    embedding = backbone.token_embedding
    assign(embedding.embeddings, weights.take("embed_tokens.weight", sizes.classes, sizes.width))
    for index, block in enumerate(map(Block.of, backbone.transformer_layers)):
        name = f"layers.{index}"
        norm(block.attention_norm, f"{name}.input_layernorm")
        for letter, layer in zip("qkvo", (block.query, block.key, block.value, block.out), strict=True):
            matrix(layer.kernel, f"{name}.self_attn.{letter}_proj")
        norm(block.feed_forward_norm, f"{name}.post_attention_layernorm")
        matrix(block.gate.kernel, f"{name}.mlp.gate_proj")
        matrix(block.up.kernel, f"{name}.mlp.up_proj")
        matrix(block.down.kernel, f"{name}.mlp.down_proj", sizes.feed_forward)
    norm(backbone.layer_norm, "norm")
    if not sizes.tied:
        matrix(embedding.reverse_embeddings, "lm_head")
    weights.finish(ignored=r"lm_head\.weight|.*rotary_emb\.inv_freq")
