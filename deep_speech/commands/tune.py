"""Find the weights of a model's search that give a dev set its lowest WER.

It tunes the LM's weight, the word bonus and, for a joint model, the CTC weight. A key given with --set keeps
its value. Never tune on a test set. The result is one line of JSON, and the model is left as it is: --out
saves a copy with the LM and the weights.

  deep-speech tune --model=runs/my-run --lm=lm.arpa --manifest=dev.tsv --out=tuned
"""

import json
import logging
import time
from dataclasses import replace

from absl import flags

from deep_speech.commands.model_flags import (
    define_decoding_flags,
    define_model_flag,
    define_normalizer_flag,
    read_model,
)
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.text.yaml_values import parse_changes

logger = logging.getLogger(__name__)

REQUIRED = ("model", "manifest")


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    flags.DEFINE_list(
        "manifest", None, "The dev manifest, or several joined with commas.", flag_values=values
    )
    text = "A new model folder, for the model with its LM and the tuned search."
    flags.DEFINE_string("out", None, text, flag_values=values)
    define_normalizer_flag(values)
    define_decoding_flags(values, nbest=False)


def run(values: flags.FlagValues, files: list[str]) -> int:
    started = time.monotonic()
    from deep_speech.inference.loading import start_recognizer
    from deep_speech.inference.tuning import NOTHING_TO_TUNE, read_dev_set, tune_on
    from deep_speech.text.words import judging_rate

    out = user_path(values.out) if values.out else None
    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is left as it is. Name a new folder as --out.")
    stored = read_model(values)
    if stored.recipe.model.ctc_only and not stored.lm:
        raise InputError(NOTHING_TO_TUNE)
    manifest = read_dev_set(values.manifest, values.normalizer or stored.recipe.tokens.normalizer)
    if out:
        out.mkdir(parents=True, exist_ok=True)

    fixed = [key.removeprefix("search.") for key in parse_changes(values.set)]
    recognizer = start_recognizer(stored, values.model, values.precision)
    search, weights, scores, before, trials = tune_on(
        recognizer, manifest, fixed, values.normalizer, values.batch_size
    )
    rate = judging_rate(manifest["transcript"])
    logger.info(
        f"{rate.upper()} went from {getattr(before, rate):.2%} to {getattr(scores, rate):.2%}. "
        "Other speech will gain less than this set."
    )
    if out:
        replace(stored, recipe=replace(stored.recipe, search=search)).write(out)
        logger.info(f"Use it with --model={out}")
    else:
        logger.info("Add: %s", " ".join(f"--set=search.{key}={value:g}" for key, value in weights.items()))
    summary = {
        "wer": scores.wer,
        "cer": scores.cer,
        "wer_before": before.wer,
        "cer_before": before.cer,
        "utterances": scores.utterances,
    }
    found = weights | {"beam_size": search.beam_size, "trials": trials}
    print(json.dumps(summary | found | {"seconds": round(time.monotonic() - started, 3)}))
    return 0
