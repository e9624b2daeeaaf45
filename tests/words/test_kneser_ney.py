import gzip
import math
import random
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from deep_speech.words.kneser_ney import estimate
from deep_speech.words.ngram import NgramModel
from seq2seq.commands import train_ngram
from tests.support import last_json, write_rows
from tests.words.models import Backoff


def zipf_text(sentences, words):
    rng, names = random.Random(0), [f"w{rank}" for rank in range(words)]
    weights = [1 / (rank + 1) ** 1.2 for rank in range(words)]
    return [" ".join(rng.choices(names, weights, k=rng.randint(1, 7))) for _ in range(sentences)]


def written(sentences, order, folder):
    estimate(sentences, order).write(folder / "lm.arpa")
    return Backoff((folder / "lm.arpa").read_text("utf-8"))


class ChenGoodman:
    """Their formulas, on dictionaries of n-grams."""

    def __init__(self, sentences, order):
        marked = [("<s>", *sentence.split(), "</s>") for sentence in sentences]
        seen = Counter(
            words[first : first + size]
            for words in marked
            for size in range(1, order + 1)
            for first in range(len(words) - size + 1)
        )
        before = Counter(ngram[1:] for ngram in seen)
        self.counts = {
            ngram: count if len(ngram) == order or ngram[0] == "<s>" else before[ngram]
            for ngram, count in seen.items()
            if ngram != ("<s>",)
        }
        self.size = sum(len(ngram) == 1 for ngram in self.counts) + 1  # with <unk>
        self.discounts = {}
        for size in range(1, order + 1):
            n = Counter(count for ngram, count in self.counts.items() if len(ngram) == size)
            y = n[1] / (n[1] + 2 * n[2])
            self.discounts[size] = [
                0,
                1 - 2 * y * n[2] / n[1],
                2 - 3 * y * n[3] / n[2],
                3 - 4 * y * n[4] / n[3],
            ]

    def probability(self, history, word):
        lower = self.probability(history[1:], word) if history else 1 / self.size
        after = [count for ngram, count in self.counts.items() if ngram[:-1] == history]
        if not after:
            return lower
        discounts, count = self.discounts[len(history) + 1], self.counts.get((*history, word), 0)
        freed = sum(discounts[min(each, 3)] for each in after)
        return (count - discounts[min(count, 3)] + freed * lower) / sum(after)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_probabilities_are_those_of_the_formula(order, tmp_path):
    text = zipf_text(500, 300)
    ours, formula = written(text, order, tmp_path), ChenGoodman(text, order)
    for sentence in [*text[:8], "w0 w9 w0 w0 w1 <unk> w2"]:
        words = ("<s>", *sentence.split(), "</s>")
        for place in range(1, len(words)):
            history = words[max(0, place - order + 1) : place]
            expected = formula.probability(history, words[place])
            assert math.exp(ours.score(history, words[place])) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("order", [2, 3, 6])
@pytest.mark.parametrize(
    "text", [["a"], ["a a a"] * 9, ["a b", "b <s> </s> <UNK> c", "c"], zipf_text(200, 40)]
)
def test_any_text_gives_a_model_that_sums_to_one_and_loads(text, order, tmp_path):
    lm = written(text, order, tmp_path)
    for history in [(), *list(lm.backoffs)[::7], *product(["<s>", "<unk>", "a"], ["a", "w1"])]:
        assert sum(math.exp(lm.score(history, word)) for word in lm.words) == pytest.approx(1, abs=1e-5)
    loaded, word = NgramModel(tmp_path / "lm.arpa"), text[0].split()[0]
    assert loaded.score(loaded.start, word)[0] == pytest.approx(lm.score(("<s>",), word), abs=1e-5)


def test_train_lm_writes_arpa_and_reports_its_perplexity(command):
    Path("text.txt").write_text("Go LEFT!\n\ngo right\n")
    manifest = write_rows(Path("more.tsv"), [("a.wav", "go left")])
    Path("dev.txt").write_text("go left\ngo home\n")
    flags = [f"--text=text.txt,{manifest}", "--eval_text=dev.txt", "--order=2", "--out=new/lm.arpa.gz"]
    status, output, _ = command("train_lm", *flags)
    result, content = last_json(output), Path("new/lm.arpa.gz").read_bytes()
    assert (status, result["ngrams"], result["train_words"], result["unknown_words"]) == (0, [6, 5], 6, 1)
    lm = Backoff(gzip.decompress(content).decode())
    pairs = [("<s>", "go"), ("go", "left"), ("left", "</s>"), ("<s>", "go"), ("<unk>", "</s>")]
    nats = -sum(lm.score((before,), word) for before, word in pairs)
    assert result["perplexity"] == pytest.approx(math.exp(nats / 5), rel=1e-5)

    status, _, errors = command("train_lm", "--text=dev.txt", "--out=new/lm.arpa.gz")
    assert (status, "exists" in errors, Path("new/lm.arpa.gz").read_bytes()) == (2, True, content)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out=lm.arpa"], "needs --text"),
        (["--out=lm.arpa", "--text=empty.txt"], "no words"),
        (["--out=lm.arpa", "--text=absent.txt"], "absent.txt cannot be read"),
        (["--out=lm.arpa", "--text=text.txt", "--eval_text=empty.txt"], "--eval_text has no words"),
        (["--out=lm.arpa", "--text=text.txt,text.txt,text.txt"], "counted in memory"),
        (["--out=lm.arpa", "--text=text.txt", "--recipe=rnn_lm"], "--recipe is for a neural LM"),
        (["--out=lm", "--text=text.txt", "--order=3"], "--out=lm.arpa"),
    ],
)
def test_train_lm_refuses(command, monkeypatch, flags, message):
    monkeypatch.setattr(train_ngram, "MAX_TEXT_BYTES", 20)
    Path("text.txt").write_text("go left\n")
    Path("empty.txt").write_text("...\n")
    status, _, errors = command("train_lm", *flags)
    assert (status, message in errors, list(Path().glob("*lm*"))) == (2, True, [])
