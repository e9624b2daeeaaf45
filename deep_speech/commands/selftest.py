"""Check the GPUs, cuDNN, the replicas and the loader before a long run.

Give it the flags that you will give `train`. It trains a few steps on a sample of the data, or on the
built-in synthetic speech if you name none, and stores nothing. The last line is JSON. The status is 1 if a
check fails.

  deep-speech selftest
  deep-speech selftest --recipe=conformer_small --train_data_dir=train.tsv --num_gpus=4
"""

from absl import flags

from deep_speech.commands.train import define_recipe_flags, recipe_from_flags

CLOSING_SECONDS = 3  # for starting Python, and for the last line


def define_flags(values: flags.FlagValues) -> None:
    define_recipe_flags(values)
    text = "The limit on the self-test's own time. A download of a base model does not count."
    flags.DEFINE_float("minutes", 5, text, lower_bound=0.1, upper_bound=600, flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    recipe = recipe_from_flags(values)
    from deep_speech.selftest.running import run_selftest

    return run_selftest(recipe, 60 * values.minutes - CLOSING_SECONDS)
