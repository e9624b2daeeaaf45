import gzip
import math
from itertools import product

import pytest

from deep_speech.core.errors import InputError
from deep_speech.words.ngram import NgramModel
from tests.words.models import ARPA, Backoff

WITH_UNKNOWN = ARPA.replace("1=6", "1=7").replace("-1.7\t", "-0.4\t<UNK>\n-1.7\t")


def loaded(folder, content):
    (path := folder / "lm.arpa").write_bytes(content.encode() if isinstance(content, str) else content)
    model = NgramModel(path)
    model.load()
    return model


@pytest.mark.parametrize(
    "content",
    [
        ARPA,
        ARPA.lower(),
        WITH_UNKNOWN,
        gzip.compress(ARPA.encode()),
        ARPA.replace("\n", "\r\n"),
        "\ufeff" + ARPA.rstrip(),
        "A remark\n\n" + ARPA.replace("\t", "  "),
        ARPA.replace("\n", "\r"),
        ARPA.replace("\n", " \n"),
        ARPA.replace("A B BAA\n", "A B BAA \t\n"),
        ARPA.encode("utf-16"),
    ],
    ids=[
        "plain",
        "lower",
        "unk",
        "gzip",
        "crlf",
        "bom",
        "sphinx",
        "cr",
        "trailing spaces",
        "one trailing space",
        "utf-16",
    ],
)
def test_scores_follow_the_backoff_rule_and_an_unknown_word_counts_as_the_rarest(content, tmp_path, capfd):
    model, reference = loaded(tmp_path, content), Backoff(ARPA)
    for words in product(["a", "ab", "b", "baa", "zebra"], repeat=3):
        context = model.start
        for place, word in enumerate(words):
            score, context = model.score(context, word)
            expected = reference.score(("<s>", *words[:place]), word, unknown=-1.7 * math.log(10))
            assert score == pytest.approx(expected, abs=1e-4)
        assert model.end_score(context) == pytest.approx(reference.score(words, "</s>"), abs=1e-4)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("written", "encoding"), [("BÄÄ", "cp1252"), ("BA\u0308A\u0308", "utf-8")])
def test_accented_words_are_found_in_latin_1_and_decomposed(written, encoding, tmp_path):
    model = loaded(tmp_path, ARPA.replace("BAA", written).encode(encoding))
    assert model.score(model.score(model.start, "b")[1], "bää")[0] == pytest.approx(-0.7 * math.log(10))


def test_half_a_word_scores_as_its_commonest_completion(tmp_path):
    model = loaded(tmp_path, ARPA)
    scores = [model.best_completion(prefix) for prefix in ("a", "ab", "ba")]
    assert scores == pytest.approx([value * math.log(10) for value in (-0.5, -1.1, -1.7)])
    assert model.best_completion("abb") is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not an n-gram model"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\xff", "binary"),
        (ARPA[:80], "cut short"),
        (ARPA[:-20], "cut short"),
        (ARPA.replace("2=5", "2=5000000000"), "too small to hold"),
        (gzip.compress(ARPA.encode())[:60], "cannot be read"),
        (ARPA.replace("-0.8\tB", "B\t-0.8"), "row 11"),
        (ARPA.replace("ngram 2=5\nngram 3=2\n", ""), "order 2 to 6"),
        (ARPA.replace("-0.3\tAB A", "0.3\tAB A"), "Positive log probability"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_is_named(content, message, tmp_path):
    with pytest.raises(InputError, match=rf"lm\.arpa.*{message}"):
        loaded(tmp_path, content)


def test_a_model_of_another_script_is_refused(tmp_path):
    model = loaded(tmp_path, ARPA)
    model.check_spelling([b"A", b"B"])
    with pytest.raises(InputError, match="cannot spell"):
        model.check_spelling(letter.encode() for letter in "аб ")
