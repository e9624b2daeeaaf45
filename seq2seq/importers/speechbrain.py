"""SpeechBrain folders: a published model, or the output folder of a training run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from deep_speech.audio.statistics import Statistics
from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Recipe, Tokens
from deep_speech.core.recipe.tokens import Layout
from deep_speech.core.tensors import Arrays
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.inference.stored import StoredModel
from deep_speech.text.subwords import Subwords
from seq2seq.config import Seq2SeqConfig
from seq2seq.importers import bayesspeech
from seq2seq.importers.crdnn import move_crdnn
from seq2seq.importers.descriptions import Description, settled
from seq2seq.importers.language_models import recurrent_lm, transformer_lm
from seq2seq.importers.sources import below, feature_statistics, only, read_subwords
from seq2seq.importers.speechbrain_names import RNN_LM, TRANSFORMER_LM, recognizer_names
from seq2seq.importers.transfer import Transfer
from seq2seq.importers.transformers import move_transformer
from seq2seq.torch_files import read_torch

TOKENIZER, LM, NORMALIZER, HYPERPARAMS = "tokenizer.ckpt", "lm.ckpt", "normalizer.ckpt", "hyperparams.yaml"
WEIGHTS = ("asr.ckpt", "model.ckpt")
FILES = (*WEIGHTS, bayesspeech.BODY, TOKENIZER, LM, NORMALIZER, HYPERPARAMS)

_GELU = "!name:torch.nn.GELU"
_RECOGNIZER = {
    "blank_index": 0,
    "normalize.norm_type": "global",
    "normalizer.norm_type": "global",
    "enc.activation": "!name:torch.nn.LeakyReLU",
    "Transformer.activation": _GELU,
    "Transformer.normalize_before": True,
    "Transformer.causal": False,
}
_TRANSFORMER_LM = {"lm_model.activation": _GELU, "lm_model.normalize_before": False}
_LAYOUTS: dict[tuple[str, str], Layout] = {("0", "0"): "shared", ("1", "2"): "separate"}  # by start and end


def recognizes(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (TOKENIZER, LM))


def import_tokenizer(folder: Path, tokens: Tokens) -> Tokenizer:
    """In the layout of the folder's own models, so that it fits them. Alone, it takes that of `tokens`."""
    pieces, lm = _needed(folder, TOKENIZER), _near(folder, LM)
    described = Description(_near(folder, HYPERPARAMS))
    layout = _LAYOUTS.get((described.text("bos_index"), described.text("eos_index")))
    return read_subwords(pieces, layout or (_usual_layout(read_torch(lm)) if lm else tokens.layout))


def import_lm(folder: Path) -> StoredModel:
    """With the LM's own pieces and special classes, which the caller compares with the recogniser's."""
    path, pieces = _needed(folder, LM), _needed(folder, TOKENIZER)
    tensors, described = read_torch(path), Description(_near(folder, HYPERPARAMS))
    layout = _layout(described) or _usual_layout(tensors)
    return _language_model(path, tensors, described, read_subwords(pieces, layout))


def import_recognizer(source: Path, recipe: Recipe, changes: Mapping[str, Any]) -> StoredModel:
    candidates = (path for name in WEIGHTS for path in below(source, name))
    mend = "Name the folder of one SpeechBrain model or checkpoint, or give a --recipe of another toolkit."
    path = only(candidates, source, " or ".join(WEIGHTS), mend)
    folder = path.parent
    pieces, normalizer = _needed(folder, TOKENIZER), _needed(folder, NORMALIZER)
    described = Description(_near(folder, HYPERPARAMS))
    described.require(_RECOGNIZER)
    # Releases before 1.0 misspelt this name.
    tensors: Arrays = {
        key.replace(".mutihead_", ".multihead_"): values for key, values in read_torch(path).items()
    }

    recipe = settled(recipe, _stated(described, tensors), changes)
    config, tokenizer = cast(Seq2SeqConfig, recipe.model), read_subwords(pieces, recipe.tokens.layout)
    if config.bayesian:
        tensors = bayesspeech.joined(tensors, folder / bayesspeech.BODY, config)
    move = Transfer(path, tensors, recognizer_names(config))
    move_layers = move_crdnn if config.encoder == "crdnn" else move_transformer
    move_layers(move, config, recipe.features.size, tokenizer.size)
    weights, lm = move.finish(), _near(folder, LM)
    return StoredModel(
        replace(recipe, tokens=replace(recipe.tokens, size=tokenizer.size)),
        tokenizer,
        weights,
        statistics=_statistics(normalizer, recipe.features.size),
        lm=_language_model(lm, read_torch(lm), described, tokenizer) if lm else None,
    )


def _stated(described: Description, tensors: Arrays) -> dict[str, Any]:
    """What the source tells of the settings that change results without changing a shape."""
    stated: dict[str, Any] = {}
    if any(key.endswith(".pos_bias_u") for key in tensors):
        stated["model.mixer"] = "relative"  # as the large Conformer's was, before it became rotary
    if heads := described.number("Transformer.nhead", 0):
        stated["model.heads"] = heads
    if layout := _layout(described):
        stated["tokens.layout"] = layout
    if described.text("compute_features.n_fft"):
        rate = described.number("compute_features.sample_rate", 16000)
        window = described.number("compute_features.win_length", 25)
        described.require({"compute_features.n_fft": round(rate * window / 1000)})
        stride = described.number("compute_features.hop_length", 10)
        stated |= {"features.sample_rate": rate, "features.window_ms": window, "features.stride_ms": stride}
    return stated


def _layout(described: Description) -> Layout | None:
    if not described.text("bos_index"):
        return None
    is_shared = described.number("bos_index", 0) == 0
    described.require({"eos_index": 0} if is_shared else {"bos_index": 1, "eos_index": 2})
    return "shared" if is_shared else "separate"


def _usual_layout(lm_tensors: Arrays) -> Layout:
    return "shared" if _is_recurrent(lm_tensors) else "separate"


def _statistics(path: Path, bands: int) -> Statistics:
    tensors = {f"normalizer.{key}": values for key, values in read_torch(path).items()}
    move = Transfer(path, tensors, {"": "normalizer"})
    return feature_statistics(move.take("", "glob_mean", bands), move.take("", "glob_std", bands))


def _language_model(path: Path, tensors: Arrays, described: Description, tokenizer: Subwords) -> StoredModel:
    if _is_recurrent(tensors):
        described.require({"lm_model.activation": "!name:torch.nn.LeakyReLU"})
        return recurrent_lm(path, tensors, RNN_LM, tokenizer, registry.lookup("lm_recipe", "rnn_lm"))
    described.require(_TRANSFORMER_LM)
    recipe, heads = registry.lookup("lm_recipe", "transformer_lm"), described.number("lm_model.nhead", 0)
    return transformer_lm(path, tensors, TRANSFORMER_LM, tokenizer, recipe, heads)


def _is_recurrent(tensors: Arrays) -> bool:
    return any(key.startswith("rnn.") for key in tensors)


def _near(folder: Path, name: str) -> Path | None:
    """A run keeps each checkpoint in save/CKPT+<date>, and what they share in the two folders above."""
    folder = folder.absolute()
    places = [folder, *folder.parents[:2]] if folder.name.startswith("CKPT") else [folder]
    return next((place / name for place in places if (place / name).is_file()), None)


def _needed(folder: Path, name: str) -> Path:
    if path := _near(folder, name):
        return path
    raise InputError(f"{folder} holds no {name}. Copy in the one that the model was trained with.")
