"""Make a recipe's tokenizer from text, for a recogniser and an LM to share.

Give it training text only. The result is one line of JSON.

  deep-speech train_tokenizer --recipe=conformer_small --text=train.tsv,books.txt --out=tokenizer
"""

import json
from contextlib import suppress
from pathlib import Path

from absl import flags

from deep_speech.core.errors import InputError
from deep_speech.core.files import nearest_existing, user_path
from deep_speech.text.yaml_values import parse_changes

REQUIRED = ("text", "out")


def define_flags(values: flags.FlagValues) -> None:
    text = "The name or YAML file of the recipe whose `tokens` section is followed."
    flags.DEFINE_string("recipe", "seq2seq_fast", text, flag_values=values)
    text = "tokens.key=value changes the recipe, such as tokens.size=500. It may be repeated."
    flags.DEFINE_multi_string("set", [], text, flag_values=values)
    text = "Manifests, or text files with a sentence on each line, joined with commas."
    flags.DEFINE_list("text", None, text, flag_values=values)
    flags.DEFINE_string("out", None, "A new folder, or an earlier tokenizer to replace.", flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.core.folder import PIECES
    from deep_speech.inference.tokenizer_files import save_tokenizer
    from deep_speech.text.sentences import sentences
    from deep_speech.text.subwords import Subwords
    from deep_speech.text.tokenizers import train_tokenizer
    from deep_speech.training.options import resolve_recipe

    tokens = resolve_recipe(values.recipe, {}, parse_changes(values.set)).tokens
    out = user_path(values.out)
    _check_destination(out)
    tokenizer = train_tokenizer(sentences(values.text, tokens.normalizer), tokens)
    _check_destination(out)
    save_tokenizer(tokenizer, out)
    if not (is_subwords := isinstance(tokenizer, Subwords)):
        (out / PIECES).unlink(missing_ok=True)
    kind = tokens.kind if is_subwords else "characters"
    print(json.dumps({"tokenizer": str(out), "kind": kind, "size": tokenizer.size, "layout": tokens.layout}))
    return 0


def _check_destination(out: Path) -> None:
    from deep_speech.core.folder import PIECES, VOCABULARY
    from deep_speech.inference.tokenizer_files import load_tokenizer
    from deep_speech.text.subwords import Subwords

    if not nearest_existing(out).is_dir():
        raise InputError(f"{out} is a file, or lies under one. Name a new folder for the tokenizer.")
    foreign = {path.name for path in out.glob("*")}
    with suppress(InputError):
        foreign -= {VOCABULARY, PIECES} if isinstance(load_tokenizer(out), Subwords) else {VOCABULARY}
    if foreign:
        raise InputError(
            f"{out} holds {min(foreign)}, which `train_tokenizer` did not write. Name a new or empty folder."
        )
