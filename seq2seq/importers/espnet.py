"""ESPnet folders: a packed model, with its exp/ and data/, or the same files side by side."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe
from deep_speech.inference.stored import StoredModel
from deep_speech.text.subwords import Subwords
from seq2seq.config import Seq2SeqConfig
from seq2seq.importers.descriptions import Description, settled
from seq2seq.importers.espnet_names import LSTM_LM, recognizer_names
from seq2seq.importers.language_models import recurrent_lm
from seq2seq.importers.sources import below, feature_statistics, only, read_subwords
from seq2seq.importers.transfer import Transfer
from seq2seq.importers.transformers import move_transformer
from seq2seq.torch_files import read_torch

logger = logging.getLogger(f"deep_speech.{__name__}")

CONFIG, PIECES = "config.yaml", "bpe.model"
FILES = (f"*{CONFIG}", f"*{PIECES}", "*.pth")

# Each is ESPnet's default.
_FIXED = {
    "token_type": "bpe",
    "frontend": "default",
    "frontend_conf.window": "hann",
    "frontend_conf.center": True,
    "frontend_conf.normalized": False,
    "frontend_conf.htk": False,
    "frontend_conf.fmin": 0,
    "normalize": "global_mvn",
    "normalize_conf.norm_means": True,
    "normalize_conf.norm_vars": True,
    "encoder_conf.input_layer": "conv2d",
    "encoder_conf.normalize_before": True,
    "encoder_conf.activation_type": "swish",
    "encoder_conf.ffn_activation_type": "swish",
    "encoder_conf.gate_activation": "identity",
    "encoder_conf.zero_triu": False,
    "encoder_conf.max_pos_emb_len": 5000,
    "decoder": "transformer",
    "decoder_conf.normalize_before": True,
}
# Our keys, to ESPnet's and its defaults.
_SIZES = {
    "model.width": ("encoder_conf.output_size", 256),
    "model.heads": ("encoder_conf.attention_heads", 4),
    "model.feed_forward": ("encoder_conf.linear_units", 2048),
    "model.decoder_layers": ("decoder_conf.num_blocks", 6),
    "model.decoder_feed_forward": ("decoder_conf.linear_units", 2048),
    "features.sample_rate": ("frontend_conf.fs", 16000),
    "features.mel_bands": ("frontend_conf.n_mels", 80),
}
_ENCODER_SIZES = {
    "conformer": {
        "model.encoder_layers": ("encoder_conf.num_blocks", 6),
        "model.kernel_size": ("encoder_conf.cnn_module_kernel", 31),
    },
    "e_branchformer": {
        "model.encoder_layers": ("encoder_conf.num_blocks", 12),
        "model.kernel_size": ("encoder_conf.cgmlp_conv_kernel", 31),
        "model.gating_size": ("encoder_conf.cgmlp_linear_units", 2048),
    },
}


def import_recognizer(source: Path, recipe: Recipe, changes: Mapping[str, Any]) -> StoredModel:
    # The folders of a run's statistics have a config.yaml too, but no weights.
    configs = {path: Description(path) for path in below(source, CONFIG) if any(path.parent.glob("*.pth"))}
    mend = "Name the folder of one ESPnet model, or give a --recipe of another toolkit."
    recognizers = (path for path in configs if configs[path].text("encoder"))
    place = only(recognizers, source, f"recogniser's {CONFIG} with a .pth file beside it", mend)
    described = configs[place]
    described.require(_FIXED)
    recipe = settled(recipe, _stated(described), changes)
    config, bands = cast(Seq2SeqConfig, recipe.model), recipe.features.size

    pieces = only(below(source, PIECES), source, PIECES, "Keep the one that the model was trained with.")
    tokenizer = read_subwords(pieces, "espnet", described.texts("token_list"))
    path = _weights_in(place.parent)
    move = Transfer(path, read_torch(path), recognizer_names(config))
    move_transformer(move, config, bands, tokenizer.size)
    # ESPnet reads feats_stats.npz only to start training. What it decodes with is in the checkpoint.
    statistics = feature_statistics(move.take("features", "mean", bands), move.take("features", "std", bands))
    return StoredModel(
        replace(recipe, tokens=replace(recipe.tokens, size=tokenizer.size)),
        tokenizer,
        move.finish(),
        statistics=statistics,
        lm=_language_model(source, configs, tokenizer),
    )


def _stated(described: Description) -> dict[str, Any]:
    encoder = described.text("encoder")
    if encoder not in _ENCODER_SIZES:
        described.require({"encoder": " or ".join(_ENCODER_SIZES)})
    sizes = {ours: described.number(*theirs) for ours, theirs in (_SIZES | _ENCODER_SIZES[encoder]).items()}
    window, rate = described.number("frontend_conf.n_fft", 512), max(sizes["features.sample_rate"], 1)
    described.require({"frontend_conf.win_length": window, "frontend_conf.fmax": rate // 2})
    if described.number("decoder_conf.attention_heads", 4) != sizes["model.heads"]:
        raise InputError(
            f"{described.path} gives the decoder other heads than the encoder, which ours cannot."
        )
    # A Conformer that does not say is from before there was a choice.
    positions = described.text("encoder_conf.rel_pos_type", "legacy" if encoder == "conformer" else "latest")
    return sizes | {
        "model.encoder": encoder,
        "model.conventions": "espnet_legacy" if positions == "legacy" else "espnet",
        "model.convolutions": [{"channels": sizes["model.width"]}] * 2,
        "features.window_ms": 1000 * window / rate,
        "features.stride_ms": 1000 * described.number("frontend_conf.hop_length", 128) / rate,
    }


def _weights_in(folder: Path) -> Path:
    """The average of the best epochs, where there is one. checkpoint.pth is the optimiser's."""
    saved = [
        path for path in sorted(folder.glob("*.pth")) if path.is_file() and path.name != "checkpoint.pth"
    ]
    averaged = [path for path in saved if ".ave" in path.name]
    return only(averaged or saved, folder, ".pth file of weights", "Leave just the one to import there.")


def _language_model(
    source: Path, configs: dict[Path, Description], tokenizer: Subwords
) -> StoredModel | None:
    if not (found := [path for path in configs if configs[path].text("lm")]):
        return None
    place = only(found, source, "language model", "Leave just the one to import there.")
    described = configs[place]
    if (described.text("lm"), described.text("lm_conf.rnn_type", "lstm").lower()) != ("seq_rnn", "lstm"):
        logger.warning("The language model in %s is left out, as only an LSTM can be imported.", place.parent)
        return None
    if tuple(described.texts("token_list")) != tokenizer.symbols:
        raise InputError(f"{place} lists other tokens than the recogniser has. Take that LM out of {source}.")
    path, recipe = _weights_in(place.parent), registry.lookup("lm_recipe", "gigaspeech_lstm_lm")
    return recurrent_lm(path, read_torch(path), LSTM_LM, tokenizer, recipe)
