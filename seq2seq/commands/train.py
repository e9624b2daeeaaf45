"""Train an attention model, until a WER threshold, an epoch limit or a time limit.

The same command resumes its run, and any other starts a new one. A flag that you leave out takes the
recipe's value (docs/recipes.md). The result is one line of JSON.

  python seq2seq/train.py --demo
  python seq2seq/train.py --train_data_dir=train.tsv --eval_data_dir=dev.tsv --wer_threshold=0.23
  python seq2seq/train.py --model_dir=runs/mine --test_only --test_data_dir=test.tsv --lm=my-lm
"""

from absl import flags

from deep_speech.commands import train
from deep_speech.training.options import DS2_OPTIONS

DEFAULT_RECIPE = "seq2seq_fast"


def define_flags(values: flags.FlagValues) -> None:
    train.define_flags(values, DEFAULT_RECIPE, left_out=DS2_OPTIONS)


def run(values: flags.FlagValues, files: list[str]) -> int:
    return train.run(values, files, DEFAULT_RECIPE)
