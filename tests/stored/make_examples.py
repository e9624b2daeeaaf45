"""How the examples other than run-v* were made, from the synthetic demo corpus. It never replaces one.

`bases/` holds a Llama and a wav2vec2 with random weights, which transformers saved.
For a new format version, change the names here and run: python -m tests.stored.make_examples
"""

import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from deep_speech.commands import cli
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer
from deep_speech.words.ngram import NgramModel
from seq2seq.pretrained.speechllm.cache import StoredFeatures, stored_source
from tests.stored.examples import BASES, HERE, MOVED, SENTENCE, best_transcript, write_data

NAMES = ("tokenizer-v2", "lm-v2", "with-ngram-v2", "features-v1", "adapter-v2")
LEFT_OUT = (".lock", "tensorboard", "report_data.json", "wer_*.txt")
COMMANDS = (
    "train_tokenizer --text=train.txt --set=tokens.kind=unigram --set=tokens.size=32 --out=tokenizer-v2",
    f"train_lm --text=train.txt --eval_text=dev.txt --tokenizer={HERE / 'run-v1'} --out=lm-v2 "
    "--train_epochs=3 --set=model.embedding_size=8 --set=model.rnn_size=16 --precision=float32",
    "train_lm --text=train.txt --order=2 --out=ngram.arpa",
    f"extract_features --manifest=train.tsv,dev.tsv --ssl_model={BASES['ssl_model']} "
    "--feats_cache_dir=features-v1 --set=precision=float32",
    f"train --recipe=speechllm_ssl_feats --base_model={BASES['base_model']} --feats_cache_dir=features-v1 "
    "--train_data_dir=train.tsv --eval_data_dir=dev.tsv --model_dir=adapter-v2 --train_epochs=3 "
    "--precision=float32 --learning_rate=0.02 --set=model.lora_rank=2 --set=model.stacked_frames=2",
)


def forget_this_machine():
    for path in ("lm-v2/run.json", "adapter-v2/run.json", "adapter-v2/best/recipe.json"):
        Path(path).write_text(Path(path).read_text().replace(str(HERE), MOVED))
    source = stored_source(Path("features-v1"))
    encoder = replace(source.encoder, name=source.encoder.name.replace(str(HERE), MOVED))
    with StoredFeatures(Path("features-v1"), replace(source, encoder=encoder)).writing():
        pass


def main():
    write_data(Path())
    for line in COMMANDS:
        assert cli.run(line.split()) == 0
    model = StoredModel.read(HERE / "run-v1")
    recipe = replace(model.recipe, search=replace(model.recipe.search, beam_size=8, lm_weight=0.5))
    replace(model, recipe=recipe, lm=NgramModel(Path("ngram.arpa"))).write(Path("with-ngram-v2"))
    expected = {
        "tokenizer-v2": load_tokenizer(Path("tokenizer-v2")).encode(SENTENCE),
        "lm-v2": StoredModel.read("lm-v2").digest,
        "with-ngram-v2": best_transcript("with-ngram-v2"),
        "adapter-v2": best_transcript("adapter-v2"),
    }
    forget_this_machine()
    for name in NAMES:
        shutil.copytree(name, HERE / name, ignore=shutil.ignore_patterns(*LEFT_OUT))
    with (HERE / "expected-v2.json").open("x") as file:
        print(json.dumps(expected), file=file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
