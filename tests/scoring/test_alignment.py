import itertools
import random

import pytest

from deep_speech.scoring import alignment
from deep_speech.scoring.alignment import align_words


def full_table_alignment(reference, hypothesis):
    """Every cell holds its whole path. `min` keeps the first of equals, which is the rule for ties."""
    row = [(column, "I" * column) for column in range(len(hypothesis) + 1)]
    for said in reference:
        above, row = row, [(row[0][0] + 1, row[0][1] + "D")]
        for column, heard in enumerate(hypothesis):
            options = [
                (row[-1], "I"),
                (above[column + 1], "D"),
                (above[column], "S" if said != heard else "="),
            ]
            paths = [(cost + (step != "="), path + step) for (cost, path), step in options]
            row.append(min(paths, key=lambda option: option[0]))
    return row[-1][1]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "steps"),
    [
        ("", "", ""),
        ("a b", "", "DD"),
        ("", "a b", "II"),
        ("a", "a a", "=I"),
        ("a b", "b a", "D=I"),
        ("a b", "c", "SD"),
    ],
)
def test_ties_go_to_insertion_then_deletion(reference, hypothesis, steps):
    assert align_words(reference.split(), hypothesis.split()) == steps


@pytest.mark.parametrize("block_rows", [1, 4, 512])
def test_equals_the_full_table(block_rows, monkeypatch):
    monkeypatch.setattr(alignment, "_BLOCK_ROWS", block_rows)
    rng = random.Random(block_rows)
    for _ in range(500):
        words, longest = "abcdefgh"[: rng.randint(1, 8)], rng.choice([4, 4, 12, 12, 70])
        reference, hypothesis = (rng.choices(words, k=rng.randint(0, longest)) for _ in range(2))
        ending = rng.choices(words, k=rng.choice([0, 2, 5]))
        reference, hypothesis = reference + ending, hypothesis + ending
        assert align_words(reference, hypothesis) == full_table_alignment(reference, hypothesis)


def test_texts_of_one_length_equal_the_full_table():
    for reference, hypothesis in itertools.product(itertools.product("abc", repeat=4), repeat=2):
        assert align_words(reference, hypothesis) == full_table_alignment(reference, hypothesis)


def test_finds_planted_errors_in_ten_thousand_words():
    steps = "=====S=====D=====I==" * 527
    reference = [f"w{place}" for place, step in enumerate(steps) if step != "I"]
    hypothesis = [f"w{place}" if step == "=" else "x" for place, step in enumerate(steps) if step != "D"]
    assert align_words(reference, hypothesis) == steps
