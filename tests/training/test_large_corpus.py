"""A run's identity and batches must stay what earlier releases made of the same data."""

import hashlib
import random

import numpy as np
import pytest
import soundfile

from deep_speech.pipeline.plan import BatchPlan
from deep_speech.text import columns
from deep_speech.training import tokens
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.options import resolve_recipe

BY_ELEMENTS = {"tokens.kind": "characters", "tokens.alphabet": "data", "batching.elements": 200_000}


def mixed_corpus(folder):
    """Spans of six recordings, many of them near the limit of what fits their transcript, a few faulty."""
    rng = random.Random(0)
    for number in range(6):
        soundfile.write(folder / f"{number}.wav", np.arange(300_007 + number, dtype=np.int16), 22_050)
    lines = ["path\tstart\tend\tspeaker\ttext"]
    for row in range(1500):
        text = " ".join(rng.choices(["Hello,", "aa", "it's", "Über", "book", "ahh"], k=rng.randint(1, 4)))
        start = round(rng.uniform(0, 12), 4)
        end = round(start + len(text) * rng.uniform(0.045, 0.11), 3)
        path, end, text = {7: ("no", end, text), 8: (0, 99, text), 9: (1, "", "?")}.get(
            row, (row % 6, end, text)
        )
        lines.append(f"{path}.wav\t{start}\t{end}\t{rng.randrange(40)}\t{text}")
    (folder / "train.tsv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "train.tsv"


# The values are those of release 0.2.0, which judged every row by itself.
@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("ds2_fast", {}, ("b88274990df5", 28, 187, "b6ccf875fafc")),
        ("gigaspeech_conformer", BY_ELEMENTS, ("97e5fa43f8a1", 16, 187, "7a57e705b53d")),
    ],
)
def test_the_fingerprint_the_split_and_the_plan_are_unchanged(tmp_path, monkeypatch, name, changes, expected):
    monkeypatch.setattr(columns, "ROWS_IN_BLOCK", 400)
    recipe = resolve_recipe(name, {"train_data_dir": mixed_corpus(tmp_path)}, changes)
    corpus = prepare_corpus(recipe)
    durations, counts = corpus.train["duration"].to_numpy(), corpus.train["tokens"].to_numpy()
    elements = (durations * 16000).round().astype(int) + counts * corpus.tokenizer.size
    plan = BatchPlan(durations, recipe.batching, recipe.seed, elements)
    batches = [rows.tolist() for epoch in (0, 1) for rows in plan.batches(epoch)]
    digest = hashlib.sha256(repr(batches).encode()).hexdigest()
    assert (corpus.fingerprint()[:12], len(corpus.skipped), len(corpus.dev), digest[:12]) == expected


def test_subwords_are_learned_once_and_counted_anew_for_another_tokenizer(tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "LEAST_TEXTS_TO_REMEMBER", 1000)
    manifest = mixed_corpus(tmp_path)

    def prepare(size):
        return prepare_corpus(
            resolve_recipe("gigaspeech_conformer", {"train_data_dir": manifest}, {"tokens.size": size})
        )

    first, other = prepare(24), prepare(21)
    monkeypatch.delattr(tokens, "train_tokenizer")
    assert prepare(24).tokenizer == first.tokenizer != other.tokenizer
    changed = first.with_tokenizer(other.tokenizer).train
    counts = [len(other.tokenizer.encode(first.labeller(text))) for text in changed["transcript"]]
    assert changed["tokens"].tolist() == counts != first.train["tokens"].tolist()
