"""Small recipes, manifests and batches that many tests share."""

import json
import subprocess
import sys

import numpy as np

from deep_speech.core.model import Batch, StepContext
from deep_speech.core.settings import changed
from deep_speech.core.tensors import read_tensors
from deep_speech.corpora.demo import demo_manifests
from deep_speech.corpora.manifest import read_manifests
from deep_speech.ds2.recipes import DS2, DS2_FAST
from deep_speech.pipeline.padding import pad
from deep_speech.text.vocabulary import Vocabulary

PROGRAM = [sys.executable, "-m", "deep_speech"]
TINY = ["--recipe=ds2_fast", "--rnn_hidden_size=16", "--rnn_hidden_layers=1", "--batch_size=4"]
VOCABULARY = Vocabulary(tuple("abcde"))
CLASSES = VOCABULARY.size


def run_process(*arguments, **options):
    return subprocess.run(
        [*PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )


def last_json(output):
    return json.loads(output.splitlines()[-1])


def log_records(folder, event):
    records = [
        json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines() if "\0" not in line
    ]
    return [record for record in records if record["event"] == event]


def checkpoint(folder):
    return read_tensors(folder / "checkpoint.safetensors")


def demo_rows(split, count):
    """(path, transcript) pairs of synthetic speech."""
    manifest = read_manifests([demo_manifests()[["train", "dev"].index(split)]])
    return list(zip(manifest["path"], manifest["transcript"], strict=True))[:count]


def write_rows(path, rows):
    path.write_text(
        "wav_filename\ttranscript\n" + "".join(f"{audio}\t{text}\n" for audio, text in rows), "utf-8"
    )
    return path


def data_flags(folder, train, dev):
    """Counts of demo rows, or the rows themselves, as flags of `train`."""
    train, dev = (
        demo_rows(split, rows) if isinstance(rows, int) else rows
        for split, rows in (("train", train), ("dev", dev))
    )
    return [
        f"--train_data_dir={write_rows(folder / 'train.tsv', train)}",
        f"--eval_data_dir={write_rows(folder / 'dev.tsv', dev)}",
    ]


def small_recipe(name, changes=()):
    """`ds2` or `ds2_fast` with 12 features and narrow layers."""
    convolutions = [
        {"channels": 3, "kernel": [5, 3], "stride": [2, 2]},
        {"channels": 4, "kernel": [4, 3], "stride": [2, 1]},
    ]
    small = {"rnn_hidden_size": 8, "rnn_hidden_layers": 2, "convolutions": convolutions}
    recipe = changed(
        {"ds2": DS2, "ds2_fast": DS2_FAST}[name],
        {"model": small, "features": {"kind": "log_mel", "mel_bands": 12}},
    )
    return changed(recipe, dict(changes))


def random_utterances(lengths, seed=0):
    """(features [T, 12], tokens) pairs that can be aligned."""
    random = np.random.default_rng(seed)
    return [
        (
            random.standard_normal((length, 12), np.float32),
            random.integers(CLASSES - 1, size=length // 10, dtype=np.int32),
        )
        for length in lengths
    ]


def context(seed=0, epoch=0, mean_tokens=1.0):
    seeds = np.array([seed, 0], np.int64)
    return StepContext(seeds, seeds, np.int32(epoch), np.float32(mean_tokens))


def batch_of(utterances):
    features, tokens = zip(*utterances, strict=True)
    return Batch(*pad(features), *pad(tokens))
