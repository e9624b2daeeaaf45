"""Import a SpeechBrain or ESPnet checkpoint, with its tokenizer, statistics and LM, as a model folder.

deep-speech convert --recipe=conformer_small --source=pretrained/conformer --out=models/conformer
"""

import json

from absl import flags

from deep_speech.core.files import user_path
from deep_speech.text.yaml_values import parse_changes

REQUIRED = ("recipe", "source", "out")


def define_flags(values: flags.FlagValues) -> None:
    text = "The recipe that the checkpoint was trained with, or a YAML file of changes to one."
    flags.DEFINE_string("recipe", None, text, flag_values=values)
    text = "Change any key of the recipe, as in --set=model.encoder_layers=6. May be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    flags.DEFINE_string("source", None, "A folder, or a name on the Hugging Face hub.", flag_values=values)
    flags.DEFINE_string("out", None, "A new or empty folder.", flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.inference.stored import StoredModel
    from deep_speech.training.options import resolve_recipe
    from seq2seq.importers.converting import convert

    recipe, out = resolve_recipe(values.recipe, {}, {}), user_path(values.out)
    stored = convert(recipe, parse_changes(values.set), values.source, out)
    summary = {
        "model_dir": str(out),
        "recipe": recipe.name,
        "classes": stored.tokenizer.size,
        "lm": stored.lm.recipe.name if isinstance(stored.lm, StoredModel) else None,
    }
    print(json.dumps(summary))
    return 0
