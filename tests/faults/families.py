"""A tiny recipe of every model family, as a user's recipe file would give it."""

import json
import shutil
from pathlib import Path

_ATTENTION = {"width": 8, "heads": 2, "encoder_layers": 1, "feed_forward": 8, "decoder_feed_forward": 8}
_ATTENTION |= {"kernel_size": 3, "rnn_size": 4, "embedding_size": 4, "decoder_size": 6, "location_reach": 3}
_SPEEDS = {"speeds": [0.9, 1, 1.1]}

RECOGNISERS = {
    "ds2": {
        "parent": "ds2_fast",
        "model": {"rnn_hidden_size": 8, "rnn_hidden_layers": 1},
        "augmentation": _SPEEDS | {"ramp_steps": 0},
    },
    "transformer": {
        "parent": "seq2seq_fast",
        "model": _ATTENTION | {"convolutions": [{"channels": 2}, {"channels": 2}]},
        "augmentation": {"ramp_steps": 0},
        "search": {"beam_size": 2, "lm_weight": 0},
    },
    "gru": {
        "parent": "crdnn_1000",
        "model": _ATTENTION | {"convolutions": [{"channels": 2, "stride": 1}], "dense_blocks": 1},
        "tokens": {"size": 30},
        "augmentation": {"noise_snr": None, "keep_clean": False},
        "search": {"beam_size": 2, "lm_weight": 0},
    },
    "whisper": {
        "parent": "whisper",
        "model": {"base": {"name": "BASES/whisper/multilingual"}, "language": "en", "context": "short"},
        "augmentation": _SPEEDS,
    },
    "wav2vec2": {"parent": "wav2vec2_ctc", "model": {"base": {"name": "BASES/wav2vec2/wavlm_bare"}}},
    "speechllm": {
        "parent": "speechllm_e2e",
        "model": {
            "base": {"name": "BASES/speechllm/tied"},
            "ssl": {"name": "BASES/speechllm/encoder"},
            "stacked_frames": 2,
        },
        "augmentation": _SPEEDS,
    },
}
LMS = {
    "recurrent_lm": {"parent": "lm_fast", "model": {"embedding_size": 4, "rnn_size": 8}},
    "transformer_lm": {
        "parent": "transformer_lm",
        "model": {"width": 8, "heads": 2, "layers": 1, "feed_forward": 8, "dropout": 0.1},
        "tokens": {"size": 30},
        "batching": {"joined": 1},
        "optimizer": {"warmup_steps": 5},
    },
}
FAMILIES = RECOGNISERS | LMS

# What a model draws for each replica. Augmentation goes by utterance, so it can stay on.
NO_DRAWS = {name: ["model.dropout=0"] for name in FAMILIES}
NO_DRAWS["gru"] += ["model.front_end_dropout=0"]
NO_DRAWS["wav2vec2"] += ["model.masked_share=0"]
NO_DRAWS["speechllm"] += ["model.stacked_frames=1"]  # where a stack begins is drawn
NO_DRAWS["whisper"] = ["model.training_context=full"]


def write_recipes(folder):
    """Writes <family>.yaml for each, beside the tiny checkpoints that transformers wrote."""
    for archive in (Path(__file__).parents[1] / "seq2seq/pretrained").glob("*/fixtures.tar.xz"):
        shutil.unpack_archive(archive, folder / archive.parent.name, filter="data")
    for name, recipe in FAMILIES.items():
        text = json.dumps(recipe | {"precision": "float32"})
        (folder / f"{name}.yaml").write_text(text.replace("BASES", folder.as_posix()))


def training(name, recipes, train, dev, folder, *changes):
    """The command line. `train_lm` takes its text from the same manifests."""
    verb, *flags = (
        ("train_lm", "text", "eval_text", "out")
        if name in LMS
        else ("train", "train_data_dir", "eval_data_dir", "model_dir")
    )
    paths = (f"--{flag}={path}" for flag, path in zip(flags, (train, dev, folder), strict=True))
    return [verb, f"--recipe={recipes / name}.yaml", *paths, *(f"--set={change}" for change in changes)]
