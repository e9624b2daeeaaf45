"""Run a speech encoder over manifests once, for `train --recipe=speechllm_ssl_feats`.

What the folder holds already is skipped, so the same command resumes.

  deep-speech extract_features --manifest=train.tsv,dev.tsv --feats_cache_dir=features
"""

import json
import logging
import time
from dataclasses import replace

from absl import flags

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.text.yaml_values import parse_changes

logger = logging.getLogger(f"deep_speech.{__name__}")

REQUIRED = ("manifest", "feats_cache_dir")


def define_flags(values: flags.FlagValues) -> None:
    text = "The encoder: a Hugging Face name or folder. By default the cache's own, or else the recipe's."
    flags.DEFINE_string("ssl_model", None, text, flag_values=values)
    flags.DEFINE_list("manifest", None, "The manifest, or several joined with commas.", flag_values=values)
    flags.DEFINE_string("feats_cache_dir", None, "The folder of the cache.", flag_values=values)
    text = "The recipe that the features are for, which decides the encoder's layer."
    flags.DEFINE_string("recipe", "speechllm_ssl_feats", text, flag_values=values)
    text = "Change a key of the recipe, as in --set=model.ssl_depth=1. May be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    started = time.monotonic()
    from deep_speech.corpora.audit import audit, describe_problems
    from deep_speech.corpora.manifest import read_manifests
    from deep_speech.pipeline.utterances import AudioSpans
    from deep_speech.training.options import resolve_recipe
    from seq2seq.pretrained.features import waveform_features
    from seq2seq.pretrained.speechllm.cache import INDEX, StoredFeatures, stored_source
    from seq2seq.pretrained.speechllm.config import DEFAULT_ENCODER, SpeechLlmConfig
    from seq2seq.pretrained.speechllm.extraction import extract

    options = {"ssl_model": values.ssl_model} if values.ssl_model else {}
    recipe = resolve_recipe(values.recipe, options, parse_changes(values.set))
    model, folder = recipe.model, user_path(values.feats_cache_dir)
    if not isinstance(model, SpeechLlmConfig):
        raise InputError(f"{recipe.name} does not train on cached features. speechllm_ssl_feats does.")
    if not model.ssl.name:
        is_begun = (folder / INDEX).exists()
        model = replace(model, ssl=stored_source(folder).encoder if is_begun else DEFAULT_ENCODER)
    manifest, problems = audit(read_manifests([user_path(path) for path in values.manifest]), decode=True)
    problems = [problem for problem in problems if problem.kind != "repeated_id"]  # ids are not used
    if len(problems) == len(manifest):
        raise InputError(f"No row has audio that can be read:\n{describe_problems(problems)}")
    if problems:
        logger.warning("These rows are left out:\n%s", describe_problems(problems))

    recipe = replace(recipe, model=model, features=waveform_features(model.open_encoder()))
    audio = AudioSpans(manifest, recipe.features.sample_rate)
    rows = sorted(set(range(len(manifest))) - {problem.index for problem in problems})
    added = extract(recipe, StoredFeatures(folder, model.source()), [audio.span(row) for row in rows])
    summary = {
        "feats_cache_dir": str(folder),
        "utterances": len(rows),
        "added": added,
        "skipped": len(problems),
    }
    print(json.dumps(summary | {"seconds": round(time.monotonic() - started, 3)}))
    return 0
