"""Our weights under the names that transformers gives them, for reading and for writing back."""

import re

ENCODER_SCOPE, HEAD = "encoder", "lm_head"
MASK_VECTOR = "masked_spec_embed"
# What serves only the tasks that come after the encoder: pre-training and CTC.
HEADS = rf"(quantizer|project_q|project_hid|{HEAD})\..*"

_LAYERS = {
    r"extractor\.(\d+)\.norm": r"feature_extractor.conv_layers.\1.layer_norm",
    r"extractor\.(\d+)": r"feature_extractor.conv_layers.\1.conv",
    r"projection_norm": "feature_projection.layer_norm",
    r"projection": "feature_projection.projection",
    r"norm": "encoder.layer_norm",
    r"distances": "encoder.layers.0.attention.rel_attn_embed",
    r"(\d+)\.attention\.(q|k|v|out)\w*": r"encoder.layers.\1.attention.\2_proj",
    r"(\d+)\.gate\.projection": r"encoder.layers.\1.attention.gru_rel_pos_linear",
    r"(\d+)\.gate": r"encoder.layers.\1.attention",
    r"(\d+)\.attention_norm": r"encoder.layers.\1.layer_norm",
    r"(\d+)\.feed_forward\.expand": r"encoder.layers.\1.feed_forward.intermediate_dense",
    r"(\d+)\.feed_forward\.contract": r"encoder.layers.\1.feed_forward.output_dense",
    r"(\d+)\.feed_forward_norm": r"encoder.layers.\1.final_layer_norm",
}
_WEIGHTS = {"bias": "bias", "offset": "bias", "gain": "gru_rel_pos_const"}


def their_name(path: str) -> str:
    """For the path of a weight, counted from the encoder: "0.attention.query/kernel"."""
    layer, weight = path.split("/")
    for ours, theirs in _LAYERS.items():
        if found := re.fullmatch(ours, layer):
            return f"{found.expand(theirs)}.{_WEIGHTS.get(weight, 'weight')}"
    raise KeyError(path)
