"""Train a recogniser, until a WER threshold, an epoch limit or a time limit.

The same command resumes its run, and any other starts a new one. A flag that you leave out takes the
recipe's value (docs/recipes.md). The result is one line of JSON.

  deep-speech train --demo
  deep-speech train --recipe=ds2_fast --train_data_dir=train.tsv --eval_data_dir=dev.tsv --max_minutes=30
"""

import json
import logging
import shlex
import shutil
import sys
import time
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from deep_speech.core import registry
from deep_speech.core.recipe import Recipe
from deep_speech.text.yaml_values import parse_changes
from deep_speech.training.options import DEFAULT_RECIPE, OPTIONS, resolve_recipe

if TYPE_CHECKING:
    from deep_speech.training.result import Result

logger = logging.getLogger(__name__)

DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_bool,
    list: flags.DEFINE_list,
}


def define_flags(
    values: flags.FlagValues, default: str = DEFAULT_RECIPE, left_out: Container[str] = ()
) -> None:
    define_recipe_flags(values, default, left_out)
    text = "Train nothing: score the run's best model on the test sets, or without any on the dev set."
    flags.DEFINE_bool("test_only", None, text, flag_values=values)


def define_recipe_flags(
    values: flags.FlagValues, default: str = DEFAULT_RECIPE, left_out: Container[str] = ()
) -> None:
    recipes = ", ".join(registry.names("recipe"))
    text = f"One of {recipes}, or a YAML file of changes to one. By default {default}."
    flags.DEFINE_string("recipe", None, text, flag_values=values)
    text = "Change any key of the recipe, as in --set=optimizer.clip_norm=5. May be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    for name, option in OPTIONS.items():
        if name not in left_out:
            DEFINERS[option.kind](name, None, option.help, flag_values=values)


def recipe_from_flags(
    values: flags.FlagValues, default: str | None = None, test_only: bool = False
) -> Recipe:
    typed = {name: values[name].value for name in OPTIONS if name in values and values[name].present}
    return resolve_recipe(values.recipe, typed, parse_changes(values.set), default, test_only)


def run(values: flags.FlagValues, files: list[str], default: str | None = None) -> int:
    started = time.monotonic()
    recipe = recipe_from_flags(values, default, values.test_only)
    from deep_speech.training.fitting import train
    from deep_speech.training.retesting import retest

    if values.test_only:
        print(json.dumps(retest(recipe, started).summary()))
        return 0
    return report(recipe, train(recipe, started))


def report(recipe: Recipe, result: Result) -> int:
    """Says how the run ended and what to do next. Returns the exit status."""
    if not result.is_chief:  # of several workers, one speaks
        return result.exit_status
    threshold, best = recipe.run.wer_threshold, result.best or {}
    rate = best.get("judged_by", "wer")
    if result.signal_number:
        logger.info("Stopped at step %d. Run the same command to resume.", result.global_step)
    elif result.reached:
        logger.info(f"Reached {rate.upper()} {best[rate]:.2%}, within the threshold of {threshold:.2%}.")
    else:
        missed = "" if threshold is None else f", short of the threshold of {threshold:.2%}"
        limits = "run.patience" if result.stalled else "--train_epochs or --max_minutes"
        logger.info(f"The best {rate.upper()} is {best[rate]:.2%}{missed}. To train on, raise {limits}.")
    if result.best:
        page = [*_program(), "report", str(result.model_dir)]
        logger.info("See the curves and the errors with:\n  %s", shlex.join(page))
        command = [*_program(), "transcribe", f"--model={result.model_dir}", _example_audio(recipe)]
        logger.info("Transcribe with:\n  %s", shlex.join(command))
    print(json.dumps(result.summary()))
    return result.exit_status


def _program() -> list[str]:
    """How to start this installation from the user's shell, whose PATH may not lead to it."""
    script = Path(sys.executable).with_name("deep-speech")
    if shutil.which("deep-speech") == str(script):
        return ["deep-speech"]
    return [str(script)] if script.exists() else [sys.executable, "-m", "deep_speech"]


def _example_audio(recipe: Recipe) -> str:
    if not recipe.data.demo:
        return "AUDIO"
    from deep_speech.corpora.demo import demo_manifests
    from deep_speech.corpora.manifest import read_manifests

    return read_manifests([demo_manifests()[1]])["path"].iat[0]
