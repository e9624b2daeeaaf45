"""Look over manifests: their audio, their text, their faults and what they share.

Gives each one's hours, durations, sample rates, alphabet, and its unusable and doubtful rows; then the audio,
speakers and text that each pair has in common. With --model it ranks the transcripts most likely to be
wrong. The last line is JSON. The status is 2 if any row is unusable.

  deep-speech check train.tsv dev.tsv test.tsv
  deep-speech check train.tsv --model=runs/my-run
"""

import json

from absl import flags

from deep_speech.commands.model_flags import define_model_flag
from deep_speech.core.errors import InputError
from deep_speech.text.yaml_values import parse_changes

TAKES_FILES = True


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    text = "search.key=value changes the model's search, such as search.beam_size=1. It may be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    text = "The spoken language, such as de, for Whisper."
    flags.DEFINE_string("language", None, text, flag_values=values)
    text = "With --model, how many transcripts to list."
    flags.DEFINE_integer("top", 20, text, lower_bound=1, upper_bound=10_000, flag_values=values)
    text = "For the alphabet and for comparing texts. By default the model's own, or else basic."
    flags.DEFINE_string("normalizer", None, text, flag_values=values)
    text = (
        "Decode all the audio, which finds damage, silence, clipping and copies. Without, it is far quicker."
    )
    flags.DEFINE_bool("decode", True, text, flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.core.bases import MODEL_FLAGS
    from deep_speech.reports.check_text import format_check
    from deep_speech.reports.checking import check

    for flag in ("top", "set", *MODEL_FLAGS):
        if values[flag].present and not values.model:
            raise InputError(f"--{flag} only matters to a model. Add --model, or leave it out.")
    changes = parse_changes(values.set)
    options = {flag: values[flag].value for flag in MODEL_FLAGS}
    found = check(files, values.model, changes, values.normalizer, values.top, values.decode, **options)
    print(format_check(found))
    print(json.dumps(found.summary()))
    if found.unusable:
        raise InputError(f"Unusable rows: {found.unusable:,}. Mend or remove them; they are listed above.")
    return 0
