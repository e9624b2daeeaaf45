import itertools
import tracemalloc

import numpy as np
import pytest

from deep_speech.core.recipe import Batching
from deep_speech.core.settings import changed
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.lm import plan
from seq2seq.lm.plan import TextPlan
from seq2seq.lm.text import ENCODED, prepare_text
from seq2seq.lm.token_file import TokenFile
from seq2seq.recipes.lm import LM_FAST


def token_file(folder, sentences, classes):
    assert TokenFile.write(folder / "text", iter(sentences), classes) == len(sentences)
    return TokenFile.read(folder / "text", classes)


def listed(text):
    return [sentence.tolist() for sentence in text.sentences(np.arange(len(text)))]


def prepared(folder, lines, tokenizer=None, key="key"):
    if lines is not None:
        (folder / "text.txt").write_text("\n".join(lines), "utf-8")
    return prepare_text(changed(LM_FAST, {"data.train": [folder / "text.txt"]}), tokenizer, folder, key)


@pytest.mark.parametrize("classes", [256, 257, 65_537])
def test_a_split_token_file_keeps_every_sentence_once(tmp_path, classes):
    random = np.random.default_rng(classes)
    sentences = [[row, *random.integers(classes, size=row % 5).tolist(), classes - 1] for row in range(40)]
    whole = token_file(tmp_path, sentences, classes)
    assert listed(whole) == sentences
    for count in (1, 13, 39):
        parts = whole.split(count)
        assert (len(parts[0]), len(parts[1])) == (40 - count, count)
        assert sorted(listed(parts[0]) + listed(parts[1])) == sentences
        assert [part.token_count for part in parts] == [sum(map(len, listed(part))) for part in parts]


@pytest.mark.parametrize(
    "config", [Batching(size=4, joined=3, sortagrad=False), Batching(size=9, elements=200, sortagrad=False)]
)
def test_each_epoch_sees_every_sentence_once_and_any_step_can_be_first(tmp_path, monkeypatch, config):
    monkeypatch.setattr(plan, "SHARD_SENTENCES", 30)
    lengths = np.random.default_rng(0).integers(1, 20, size=101)
    planned = TextPlan(token_file(tmp_path, [[1] * length for length in lengths], 5), config, 5, seed=7)

    def steps(first, count):
        return [np.concatenate(step).tolist() for step in itertools.islice(planned.steps(first), count)]

    epoch = planned.steps_per_epoch
    run = steps(0, 3 * epoch)
    for first in (0, epoch):
        assert sorted(itertools.chain(*run[first : first + epoch])) == list(range(101))
    assert run[:epoch] != run[epoch : 2 * epoch]
    for first in range(2 * epoch):
        assert steps(first, 3) == run[first : first + 3]


def test_unusable_lines_are_counted_and_listed(tmp_path, caplog):
    lines = ["One, two.", "", "?!", "a" * 1000, "b" * 999, "room 101", "three", "four"]
    text = prepared(tmp_path, lines, Vocabulary.english())
    assert text.train_left_out == {"empty": 2, "long": 1, "unknown": 1}
    kept = {text.tokenizer.decode(tokens) for tokens in listed(text.train) + listed(text.dev)}
    assert kept == {"one two", "b" * 999, "three", "four"}
    assert "2 empty, 1 of 1,000 characters or more, 1 with characters" in caplog.text
    assert "sentence 6: 'room 101' has '1' (U+0031)" in (tmp_path / "skipped.txt").read_text("utf-8")


def test_the_encoded_text_is_reused_unless_it_is_another_or_damaged(tmp_path):
    def stamp():
        return (tmp_path / ENCODED / "train.tokens").stat().st_ino

    first, written = listed(prepared(tmp_path, ["ab", "ba", "aa"]).train), stamp()
    assert (listed(prepared(tmp_path, None).train), stamp()) == (first, written)
    (tmp_path / ENCODED / "train.tokens").write_bytes(b"\0")
    assert listed(prepared(tmp_path, None).train) == first
    assert prepared(tmp_path, ["xy", "yx"], key="another").tokenizer.symbols == ("x", "y")


def test_memory_does_not_grow_with_the_text(tmp_path):
    (tmp_path / "dev.txt").write_text("a")
    recipe = changed(LM_FAST, {"data.train": [tmp_path / "text.txt"], "data.eval": [tmp_path / "dev.txt"]})
    peaks = []
    for lines in (2500, 10_000):
        (tmp_path / "text.txt").write_text(("abcdefghi" * 100 + "\n") * lines)
        tracemalloc.start()
        assert len(prepare_text(recipe, None, tmp_path, key=str(lines)).train) == lines
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 200_000  # for 6.75 MB more text
