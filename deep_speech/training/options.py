"""From a recipe's name or file, the flags and `--set`, in that rising precedence, to one recipe."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from deep_speech.core import registry
from deep_speech.core.bases import MODEL_FLAGS, with_choices
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Recipe
from deep_speech.core.settings import changed
from deep_speech.training.recipe_files import named_recipe

DEFAULT_RECIPE, DEMO_RECIPE = "ds2", "ds2_fast"
TARGET_WER = 0.23


class Option(NamedTuple):
    key: str
    kind: type
    help: str


# Each is a flag of `train` and a keyword of `fit`. Their defaults are the recipe's.
OPTIONS = {
    "train_data_dir": Option(
        "data.train", list, "Training manifests (files, despite the name), joined with commas."
    ),
    "eval_data_dir": Option(
        "data.eval", list, "Dev manifests. Without any, part of the training set is held out."
    ),
    "test_data_dir": Option(
        "data.test", list, "Test manifests. Each is scored after training, with the full search and the LM."
    ),
    "data_dir": Option("data.folder", str, "Where `download` or `prepare` put the manifests to train on."),
    "demo": Option(
        "data.demo", bool, f"Train a small recipe to WER {TARGET_WER} on the built-in synthetic speech."
    ),
    "init_from": Option(
        "data.init_from", str, "Start from this model's weights and, without --recipe, its recipe."
    ),
    "tokenizer": Option(
        "data.tokenizer", str, "A folder or hub name with the tokenizer to use. By default one is trained."
    ),
    "lm": Option("data.lm", str, "An ARPA file, or a neural LM's folder or hub name, with its tokenizer."),
    "noise_dir": Option("data.noise", str, "A folder of noise recordings, for recipes that add noise."),
    "base_model": Option("model.base", str, "The pretrained model to tune: a Hugging Face name or folder."),
    "ssl_model": Option("model.ssl", str, "A SpeechLLM's speech encoder: a Hugging Face name or folder."),
    "feats_cache_dir": Option("data.feature_cache", str, "Train on what `extract_features` wrote here."),
    "language": Option("model.language", str, "The spoken language, for Whisper. By default it is detected."),
    "model_dir": Option("run.model_dir", str, "The run folder. By default runs/<recipe>-<hash>."),
    "export_dir": Option("run.export_dir", str, "Write a SavedModel of the best model here at the end."),
    "wer_threshold": Option("run.wer_threshold", float, "Stop once the dev WER is at most this fraction."),
    "max_minutes": Option("run.max_minutes", float, "Stop within this time, counted over all attempts."),
    "train_epochs": Option("run.epochs", int, "Stop after this many epochs."),
    "epochs_between_evals": Option(
        "run.epochs_between_evals", int, "Evaluate this often. With --wer_threshold, by default every epoch."
    ),
    "num_gpus": Option("run.num_gpus", int, "-1 means every GPU, or the CPU where there is none; 0 the CPU."),
    "precision": Option("precision", str, "auto, float32, bfloat16 or float16."),
    "seed": Option("seed", int, "Decides the first weights, the batch order, augmentation and dropout."),
    "batch_size": Option("batching.size", int, "Utterances in one update, over all devices."),
    "sortagrad": Option("batching.sortagrad", bool, "Go from short to long utterances in the first epoch."),
    "learning_rate": Option("optimizer.learning_rate", float, "The peak learning rate."),
    "sample_rate": Option("features.sample_rate", int, "Audio is resampled to this rate, in Hz."),
    "window_ms": Option("features.window_ms", float, "The length of a frame."),
    "stride_ms": Option("features.stride_ms", float, "The time from one frame to the next."),
    "vocabulary_file": Option("tokens.vocabulary_file", str, "The characters to emit, one a line."),
    "rnn_hidden_size": Option("model.rnn_hidden_size", int, "Units in each direction of a recurrent layer."),
    "rnn_hidden_layers": Option("model.rnn_hidden_layers", int, "The number of recurrent layers."),
    "rnn_type": Option("model.rnn_type", str, "gru, lstm or rnn."),
    "is_bidirectional": Option(
        "model.is_bidirectional", bool, "Run the recurrent layers in both directions."
    ),
    "use_bias": Option("model.use_bias", bool, "Give the output layer a bias."),
    "beam_size": Option("search.beam_size", int, "The beam width in validation and tests; 1 is greedy."),
}
DS2_OPTIONS = [
    name for name, option in OPTIONS.items() if option.key.startswith("model.") and name not in MODEL_FLAGS
]


def resolve_recipe(
    recipe: Recipe | str | os.PathLike | None,
    options: Mapping[str, Any],
    changes: Mapping[str, Any],
    default: str | None = None,
    test_only: bool = False,
) -> Recipe:
    """`options` are named as in OPTIONS, and `changes` by their keys in the recipe."""
    for name in options.keys() - OPTIONS.keys():
        raise InputError(f"There is no option {name!r}. {registry.suggestion(name, OPTIONS)}")
    base = recipe if isinstance(recipe, Recipe) else _base_recipe(recipe, options, default, test_only)
    if not all(hasattr(base.model, name) for name in DS2_OPTIONS):
        for name in options.keys() & DS2_OPTIONS:
            raise InputError(
                f"--{name} is a flag of the DeepSpeech2 network (ds2, ds2_fast), which {base.name} does not "
                "have. Change its sizes with --set=model.KEY=VALUE; docs/recipes.md lists the keys."
            )
    if options.get("demo") and base.run.wer_threshold is None:
        options = {"wer_threshold": TARGET_WER, **options}
    if options.get("wer_threshold") is not None:
        options = {"epochs_between_evals": 1, **options}
    typed = {
        OPTIONS[name].key: value.split(",")
        if OPTIONS[name].kind is list and isinstance(value, str)
        else value
        for name, value in options.items()
        if name not in MODEL_FLAGS
    }
    if "beam_size" in options:
        typed["validation.beam_size"] = options["beam_size"]
    return changed(with_choices(base, options), typed | dict(changes))


def _base_recipe(
    name: str | os.PathLike | None, options: Mapping[str, Any], default: str | None, test_only: bool
) -> Recipe:
    if name is not None:
        return named_recipe(os.fspath(name))
    if test_only and options.get("model_dir"):
        from deep_speech.core.folder import RUN_FILE
        from deep_speech.training.identity import Identity

        folder = user_path(options["model_dir"])
        if not (folder / RUN_FILE).exists():
            raise InputError(
                f"--test_only finds no run in {folder}. Train first by leaving --test_only out, or score a "
                "model folder with `deep-speech evaluate`."
            )
        return changed(Identity.read(folder).recipe, {"run.export_dir": None})
    if options.get("init_from"):
        from deep_speech.core.folder import stored_recipe

        return stored_recipe(options["init_from"])
    return registry.lookup("recipe", default or (DEMO_RECIPE if options.get("demo") else DEFAULT_RECIPE))
