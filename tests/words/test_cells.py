"""Cells and their keys, against `bytes.split`, `float` and a dictionary."""

import random
from itertools import product

import numpy as np
import pytest

from deep_speech.words.cells import Cells, Vocabulary


def joined(cells, draws):
    return b"\n" + b"".join(cell + draws.choice([b" ", b"\t", b"\n", b" \t "]) for cell in cells) + b"\n"


@pytest.mark.parametrize("seed", range(3))
def test_words_that_differ_by_one_byte_or_only_in_length_get_their_own_numbers(seed):
    draws = random.Random(seed)
    words = [bytes(word) for size in range(1, 9) for word in product(b"\0a\xff", repeat=size)]
    words += [draws.randbytes(20).hex().encode() for _ in range(9000)]
    numbers = {word: number for number, word in enumerate(draws.sample(words, 12_000))}
    heard = draws.choices(words, k=5000)
    found = Vocabulary(numbers).numbers(Cells(joined(heard, draws)), np.arange(len(heard)))
    assert found.tolist() == [numbers.get(word, -1) for word in heard]


def test_numbers_are_read_as_python_reads_them():
    draws = random.Random(0)
    values = [draws.uniform(-9, 9) * 10 ** draws.randint(-9, 2) for _ in range(500)]
    written = [draws.choice([b"%f", b"%g", b"%.7E", b"%+.40f", b"%d"]) % value for value in values]
    written += [b"-inf", b"-Infinity", b"-.5", b"-5."]
    floats = Cells(joined(written, draws)).floats(np.arange(len(written)))
    np.testing.assert_array_equal(floats, np.float32([float(cell) for cell in written]))


@pytest.mark.parametrize(
    "cell", [b"-", b"1-2", b"1,5", b"1.2.3", b"1e", b"0x1", b"1\0", b"\f", b"1\f2", b"one"]
)
@pytest.mark.parametrize("places", [[1], [0, 1], [1, 2], [0, 1, 2]])
def test_a_cell_that_is_no_number_is_not_read_as_one(cell, places):
    assert Cells(b"\n7 %b 8\n" % cell).floats(np.array(places)) is None
