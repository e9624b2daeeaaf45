"""Train a language model on text: an n-gram model in the ARPA format, or a neural one.

An --out that ends in .arpa or .arpa.gz gets an n-gram model, which suits any recogniser. Any other is the
folder of a neural LM, whose run the same command resumes. A flag that you leave out takes the recipe's value
(docs/language-models.md). The result is one line of JSON, and --out is what --lm takes.

  deep-speech train_lm --text=train.tsv,books.txt --out=lm.arpa
  deep-speech train_lm --text=train.tsv,books.txt --tokenizer=runs/recogniser --out=lm
"""

import json
import logging
import time

from absl import flags

from deep_speech.commands.train import DEFINERS
from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Recipe
from deep_speech.core.settings import changed
from deep_speech.text.yaml_values import parse_changes
from deep_speech.training.cluster import refuse_cluster
from deep_speech.training.options import OPTIONS, Option
from deep_speech.training.recipe_files import named_recipe
from deep_speech.words import arpa

logger = logging.getLogger(f"deep_speech.{__name__}")

DEFAULT_RECIPE, DEFAULT_ORDER = "lm_fast", 4
NGRAM_FLAGS = ("text", "eval_text", "out", "order")
_SHARED = ("init_from", "train_epochs", "max_minutes", "num_gpus", "precision", "learning_rate")
LM_OPTIONS = {
    "text": Option(
        "data.train", list, "Text files with a sentence on each line, or manifests, joined with commas."
    ),
    "eval_text": Option(
        "data.eval", list, "The dev text. Without any, some sentences of --text are held out."
    ),
    "tokenizer": Option(
        "data.tokenizer",
        str,
        "The recogniser that will use the LM, or its tokenizer. By default one is trained.",
    ),
    "out": Option(
        "run.model_dir",
        str,
        "An ARPA file, or the run folder of a neural LM. By default runs/<recipe>-<hash>.",
    ),
    **{name: OPTIONS[name] for name in _SHARED},
    "batch_size": Option("batching.size", int, "Sentences in one batch, over all devices."),
    "seed": Option("seed", int, "Decides the first weights, the batch order and dropout."),
}


def define_flags(values: flags.FlagValues) -> None:
    recipes = ", ".join(registry.names("lm_recipe"))
    text = f"One of {recipes}, or a YAML file of changes to one. By default {DEFAULT_RECIPE}."
    flags.DEFINE_string("recipe", None, text, flag_values=values)
    text = "Change any key of the recipe, as in --set=model.dropout=0.1. May be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    for name, option in LM_OPTIONS.items():
        DEFINERS[option.kind](name, None, option.help, flag_values=values)
    text = "The words in the longest n-grams of an ARPA file."
    flags.DEFINE_integer("order", DEFAULT_ORDER, text, arpa.MIN_ORDER, arpa.MAX_ORDER, flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    started = time.monotonic()
    if (values.out or "").lower().endswith(arpa.SUFFIXES):
        return _run_ngram(values, started)
    if values["order"].present:
        raise InputError("--order is for an n-gram model. Name its file, as in --out=lm.arpa")
    typed = {option.key: values[name].value for name, option in LM_OPTIONS.items() if values[name].present}
    recipe = changed(_base_recipe(values), typed | parse_changes(values.set))
    from seq2seq.lm.running import train_lm

    try:
        result = train_lm(recipe, started)
    except InputError as error:  # the run folder knows itself by the flag of `train`
        raise InputError(str(error).replace("--model_dir", "--out")) from None
    if not result.is_chief:  # of several workers, one speaks
        return result.exit_status
    if result.signal_number:
        logger.info("Stopped at step %d. Run the same command to resume.", result.global_step)
    elif result.best:
        more = (
            "It had stopped improving"
            if result.stalled
            else "To train on, raise --train_epochs or --max_minutes"
        )
        logger.info(f"The best perplexity is {result.best['perplexity']:.4g}. {more}.")
        logger.info(f"Use it with --lm={result.model_dir}")
    summary = {key: value for key, value in result.summary().items() if key not in ("reached", "utterances")}
    print(json.dumps(summary))
    return result.exit_status


def _run_ngram(values: flags.FlagValues, started: float) -> int:
    from seq2seq.commands.train_ngram import train_ngram

    refuse_cluster("Counting n-grams")
    for name in values:
        if values[name].present and name not in NGRAM_FLAGS:
            raise InputError(f"--{name} is for a neural LM. An n-gram model needs none, so leave it out.")
    if not values.text:
        raise InputError("train_lm needs --text: text files with a sentence on each line, or manifests.")
    train_ngram(values.text, values.eval_text or (), user_path(values.out), values.order, started)
    return 0


def _base_recipe(values: flags.FlagValues) -> Recipe:
    if values.recipe is None and values.init_from:
        from deep_speech.inference.parts import read_lm

        return read_lm(values.init_from).recipe
    return named_recipe(values.recipe or DEFAULT_RECIPE, "lm_recipe")
