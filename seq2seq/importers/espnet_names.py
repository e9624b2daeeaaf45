"""Where ESPnet keeps each of our layers."""

from seq2seq.config import Seq2SeqConfig
from seq2seq.importers.transfer import Names, under

_FEED_FORWARD = {".expand": ".w_1", ".contract": ".w_2"}
_ATTENTION = {
    "": "",
    ".query": ".linear_q",
    ".key": ".linear_k",
    ".value": ".linear_v",
    ".out": ".linear_out",
    ".position": ".linear_pos",
}
_MACARON = {
    "first_feed_forward_norm": "norm_ff_macaron",
    **under("first_feed_forward", "feed_forward_macaron", _FEED_FORWARD),
    "mixer_norm": "norm_mha",
    "last_feed_forward_norm": "norm_ff",
    **under("last_feed_forward", "feed_forward", _FEED_FORWARD),
    "norm": "norm_final",
}
_BLOCKS = {
    "conformer": {
        **_MACARON,
        **under("mixer", "self_attn", _ATTENTION),
        "convolution_norm": "norm_conv",
        "convolution.expand": "conv_module.pointwise_conv1",
        "convolution.depthwise": "conv_module.depthwise_conv",
        "convolution.norm": "conv_module.norm",
        "convolution.out": "conv_module.pointwise_conv2",
    },
    "e_branchformer": {
        **_MACARON,
        **under("mixer", "attn", _ATTENTION),
        "gating_norm": "norm_mlp",
        "gating.expand": "cgmlp.channel_proj1.0",
        "gating.norm": "cgmlp.csgu.norm",
        "gating.depthwise": "cgmlp.csgu.conv",
        "gating.out": "cgmlp.channel_proj2",
        "fusion": "depthwise_conv_fusion",
        "merge": "merge_proj",
    },
}
_DECODER_LAYER = {
    "self_norm": "norm1",
    **under("self_attention", "self_attn", _ATTENTION),
    "cross_norm": "norm2",
    **under("cross_attention", "src_attn", _ATTENTION),
    "feed_forward_norm": "norm3",
    **under("feed_forward", "feed_forward", _FEED_FORWARD),
}
_RECOGNIZER: Names = {
    "features": "normalize",
    "encoder.front_end.blocks.{}.convolution": lambda block: f"encoder.embed.conv.{2 * block}",
    "encoder.front_end.projection": "encoder.embed.out.0",
    "encoder.norm": "encoder.after_norm",
    "decoder.stack.embedding": "decoder.embed.0",
    **under("decoder.stack.layers.{}.", "decoder.decoders.{}.", _DECODER_LAYER),
    "decoder.stack.norm": "decoder.after_norm",
    "decoder.out": "decoder.output_layer",
    "ctc": "ctc.ctc_lo",
}

LSTM_LM = {"embedding": "lm.encoder", "lstm.{}": "lm.rnn", "classifier": "lm.decoder"}


def recognizer_names(config: Seq2SeqConfig) -> Names:
    blocks = under("encoder.layers.{}.", "encoder.encoders.{}.", _BLOCKS.get(config.encoder, {}))
    return {**_RECOGNIZER, **blocks}
