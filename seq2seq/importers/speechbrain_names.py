"""Where SpeechBrain keeps each of our layers. Its recognisers are lists, so keys begin with a number."""

from seq2seq.config import Seq2SeqConfig
from seq2seq.importers.transfer import Names, under

_FEED_FORWARD = {".expand": ".ffn.0", ".contract": ".ffn.3"}
_ATTENTION = {"": "", ".out": ".out_proj"}
_MIXER = {
    **_ATTENTION,
    ".position": ".linear_pos",
    ".gather": ".hyper.w1_gen",
    ".spread": ".hyper.w2_gen",
    ".norm": ".layer_norm",
}
_BLOCKS = {
    "transformer": {
        "mixer_norm": "norm1.norm",
        **under("mixer", "self_att.att", _ATTENTION),
        "feed_forward_norm": "norm2.norm",
        **under("feed_forward", "pos_ffn", _FEED_FORWARD),
    },
    "conformer": {
        "first_feed_forward_norm": "ffn_module1.0",
        **under("first_feed_forward", "ffn_module1.1", _FEED_FORWARD),
        "mixer_norm": "norm1.norm",
        **under("mixer", "mha_layer", _MIXER),
        "convolution_norm": "convolution_module.layer_norm",
        "convolution.expand": "convolution_module.bottleneck.0",
        "convolution.depthwise": "convolution_module.conv",
        "convolution.norm": "convolution_module.after_conv.0",
        "convolution.out": "convolution_module.after_conv.2",
        "last_feed_forward_norm": "ffn_module2.0",
        **under("last_feed_forward", "ffn_module2.1", _FEED_FORWARD),
        "norm": "norm2.norm",
    },
    "branchformer": {
        "mixer_norm": "norm_mhsa.norm",
        **under("mixer", "mha_layer", _MIXER),
        "gating_norm": "norm_conv.norm",
        "gating.expand": "convolution_branch.pre_channel_proj",
        "gating.norm": "convolution_branch.csgu.norm.norm",
        "gating.depthwise": "convolution_branch.csgu.conv.conv",
        "gating.out": "convolution_branch.post_channel_proj",
        "merge": "merge_proj",
    },
}
_FRONT_END_BLOCK = {
    "convolution": "convs.conv_0.conv",
    "norm": "convs.norm_0.norm",
    "shortcut": "reduce_conv.conv.conv",
    "shortcut_norm": "reduce_conv.norm.norm",
}
_DECODER_LAYER = {
    "self_norm": "norm1.norm",
    **under("self_attention", "self_attn.att", _ATTENTION),
    "cross_norm": "norm2.norm",
    **under("cross_attention", "multihead_attn.att", _ATTENTION),
    "feed_forward_norm": "norm3.norm",
    **under("feed_forward", "pos_ffn", _FEED_FORWARD),
}
_TRANSFORMER = {
    **under("encoder.front_end.blocks.{}.", "0.convblock_{}.", _FRONT_END_BLOCK),
    "encoder.front_end.projection": "1.custom_src_module.layers.0.w",
    "encoder.norm": "1.encoder.norm.norm",
    "decoder.stack.embedding": "1.custom_tgt_module.layers.0.emb.Embedding",
    **under("decoder.stack.layers.{}.", "1.decoder.layers.{}.", _DECODER_LAYER),
    "decoder.stack.norm": "1.decoder.norm.norm",
    "decoder.out": "2.w",
    "ctc": "3.w",
}

_LOCATION = {"": "", ".key": ".mlp_enc", ".value": ".mlp_out", ".query": ".mlp_dec", ".location": ".mlp_loc"}
_CRDNN: Names = {
    "encoder.blocks.{}.{}.convolution": lambda block, half: f"0.CNN.block_{block}.conv_{half + 1}.conv",
    "encoder.blocks.{}.{}.norm": lambda block, half: f"0.CNN.block_{block}.norm_{half + 1}.norm",
    **under("encoder.dense.{}", "0.DNN.block_{}", {"": ".linear.w", ".norm": ".norm.norm"}),
    "decoder.embedding": "1.Embedding",
    "decoder": "2.rnn.rnn_cells.0",
    **under("decoder.attention", "2.attn", _LOCATION),
    "decoder.projection": "2.proj",
    "ctc": "3.w",
    "decoder.output": "4.w",
}
_RECURRENT: dict[tuple[str, bool], Names] = {  # by kind, and by whether projections follow
    ("lstm", False): {"encoder.recurrent.{}": "0.RNN.rnn"},
    ("sligru", False): under(
        "encoder.recurrent.{}", "0.RNN.rnn.{}", {"": "", ".gates": ".w", ".norm": ".norm"}
    ),
    # These have no names, only places: three modules come before, and a dropout after each pair.
    ("lstm", True): {
        "encoder.recurrent.{}": lambda layer: f"0.{3 * layer + 3}.rnn",
        "encoder.projections.{}": lambda layer: f"0.{3 * layer + 4}.w",
    },
}

RNN_LM = {
    "embedding": "embedding.Embedding",
    "lstm.{}": "rnn.rnn",
    "dense": "dnn.linear.w",
    "dense_norm": "dnn.norm.norm",
    "classifier": "out.w",
}
_LM_LAYER = {
    "self_norm": "norm1.norm",
    **under("self_attention", "self_att.att", _ATTENTION),
    "feed_forward_norm": "norm2.norm",
    **under("feed_forward", "pos_ffn", _FEED_FORWARD),
}
TRANSFORMER_LM = {
    "stack.embedding": "custom_src_module.emb.Embedding",
    **under("stack.layers.{}.", "encoder.layers.{}.", _LM_LAYER),
    "stack.norm": "encoder.norm.norm",
    "dense": "output_proj.layers.0.w",
    "dense_norm": "output_proj.layers.1.norm",
    "classifier": "output_proj.layers.2.w",
}


def recognizer_names(config: Seq2SeqConfig) -> Names:
    if config.encoder == "crdnn":
        return {**_CRDNN, **_RECURRENT.get((config.rnn_type, config.rnn_projection), {})}
    return _TRANSFORMER | under("encoder.layers.{}.", "1.encoder.layers.{}.", _BLOCKS.get(config.encoder, {}))
