"""Write a model as a SavedModel, for LiteRT or transformers, or as a folder of its own, and check it.

deep-speech export --model=runs/my-run --out=exported
deep-speech export --model=runs/my-run --format=litert --int8 --out=for-phones
"""

from typing import Any

from absl import flags

from deep_speech.commands.model_flags import define_model_flag
from deep_speech.core.files import user_path
from deep_speech.text.yaml_values import parse_changes

REQUIRED = ("model", "out")
FORMATS = ["saved_model", "litert", "folder", "huggingface"]


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    text = "What to write. litert takes CTC models, and huggingface Whisper and wav2vec2."
    flags.DEFINE_enum("format", "saved_model", FORMATS, text, flag_values=values)
    flags.DEFINE_string("out", None, "A new folder, or an earlier export to replace.", flag_values=values)
    flags.DEFINE_bool("int8", False, "Keep a LiteRT model's matrices in 8 bits.", flag_values=values)
    text = "Audio files to check the export on, joined with commas. By default, three of the demo's clips."
    flags.DEFINE_list("check_audio", [], text, flag_values=values)
    flags.DEFINE_string("lm", None, "A language model in place of the model's own.", flag_values=values)
    text = "search.key=value changes the exported search, such as search.beam_size=1. It may be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    flags.DEFINE_string("language", None, "The language that a Whisper export expects.", flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.inference.exporting import export_model

    names = ("int8", "check_audio", "lm", "language", "base_model", "ssl_model")
    options: dict[str, Any] = {name: values[name].value for name in names}
    export_model(values.model, values.out, values.format, changes=parse_changes(values.set), **options)
    print(user_path(values.out))
    return 0
