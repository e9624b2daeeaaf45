import gzip
import math
import random
import subprocess
import sys
from itertools import product

import pytest

from deep_speech.core.errors import InputError
from deep_speech.words import arpa_sections
from deep_speech.words.ngram import NgramModel
from tests.words.models import ARPA, Backoff, pruned_arpa

WITH_UNKNOWN = ARPA.replace("1=6", "1=7").replace("-1.7\t", "-0.4\t<UNK>\n-1.7\t")


@pytest.fixture(params=[1, 50, arpa_sections.BLOCK_CHARACTERS])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(arpa_sections, "BLOCK_CHARACTERS", request.param)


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
        ARPA.replace("\n", "\n \n\t"),
        ARPA.replace("2=5", "2=6").replace("B BAA\n", "B BAA\n-3\tA B\t-2\n", 1),
        ARPA.replace("A B BAA\n", "A B BAA\t0\n"),
        WITH_UNKNOWN.replace("-0.4\t<UNK>", "-inf\t<unk>"),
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
        "indented",
        "listed twice",
        "back-off at the highest order",
        "impossible unk",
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


@pytest.mark.parametrize("order", range(2, 7))
@pytest.mark.parametrize("unknown", [None, "<unk>", "<UNK>"])
@pytest.mark.usefixtures("any_block_size")
def test_a_model_pruned_at_random_scores_as_its_dictionaries_do(order, unknown, tmp_path):
    rng, known = random.Random(f"{order}{unknown}"), ["a", "b", "7", "ü"]
    text = pruned_arpa(rng, order, [*known, *filter(None, [unknown])])
    model, reference = loaded(tmp_path, text), Backoff(text)
    rarest = min(reference.score((), word) for word in known)
    unlisted = -100 * math.log(10)
    for _ in range(200):
        context, history = model.start, ("<s>",)
        for word in rng.choices([*known, "zebra"], k=rng.randrange(9)):
            score, context = model.score(context, word)
            listed = word if word in known else "<unk>"
            expected = reference.score(history, listed, unlisted)
            if word not in known:
                expected += rarest - reference.score((), listed, unlisted)
            assert score == pytest.approx(expected, abs=1e-4)
            history += (listed,)
        assert model.end_score(context) == pytest.approx(reference.score(history, "</s>"), abs=1e-4)


@pytest.mark.parametrize("word", ['"', '"X', "X\xa0Y", "X\fY", "\\X", "#", "NULL", "b"])
def test_an_odd_word_is_one_word_and_leaves_the_others_alone(word, tmp_path):
    content = ARPA.replace("1=6", "1=7").replace("-1.7\t", f"-1.2\t{word}\n-1.7\t")
    model = loaded(tmp_path, content.replace("2=5", "2=6").replace("-0.6\t", f"-2\tA {word}\n-0.6\t"))
    assert model.score(model.score(model.start, "a")[1], "b")[0] == pytest.approx(-0.6 * math.log(10))


def test_a_model_is_loaded_without_pyarrow_or_pandas(tmp_path):
    code = (
        "import pathlib, sys; from deep_speech.words.ngram import NgramModel; "
        "NgramModel(pathlib.Path(sys.argv[1])).load(); print({'pyarrow', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, loaded(tmp_path, ARPA).path]
    assert subprocess.check_output(command, text=True).strip() == "set()"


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
        (ARPA.replace("-0.3\tAB A", "0.3\tAB A"), "row 17.*not 0 or less"),
        (ARPA.replace("-0.3\tAB A", "nan\tAB A"), "row 17.*not 0 or less"),
        (ARPA.replace("-0.3\tAB A", "-0,3\tAB A"), "row 17.*where a number should be"),
        (ARPA.replace("B\t-0.25", "B\tinf"), "row 16.*not finite"),
        (ARPA.replace("A\t-0.2", "A\tB"), "row 9.*where a number should be"),
        (ARPA.replace("\tA B BAA", "\tA B"), "row 23.*3 words"),
        (ARPA.replace("\tA B BAA", "\tA B C"), "row 23.*a word that is not under"),
        (ARPA.replace("2=5", "2=4"), "promises 4 n-grams .* lists 5"),
        (ARPA.replace("3=2", "3=3"), "promises 3 n-grams .* lists 2"),
        (ARPA.replace("3-grams", "4-grams"), "row 21.*stands where .3-grams"),
        (ARPA.replace("ngram 3=2\n", ""), "row 20.*stands where .end"),
        (ARPA.removesuffix("\\end\\\n"), "ends before"),
        (ARPA + ARPA, "goes on after"),
        (ARPA.replace("</s>", "END"), "lacks </s>"),
        (gzip.compress(ARPA.encode())[:-8] + bytes(8), "cannot be read: CRC"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
@pytest.mark.usefixtures("any_block_size")
def test_a_faulty_file_is_named(content, message, tmp_path):
    with pytest.raises(InputError, match=rf"lm\.arpa.*{message}"):
        loaded(tmp_path, content)


def test_a_file_cut_at_any_byte_is_refused(tmp_path):
    for stop in range(len(ARPA.rstrip())):
        with pytest.raises(InputError):
            loaded(tmp_path, ARPA[:stop])


def test_a_model_of_another_script_is_refused(tmp_path):
    model = loaded(tmp_path, ARPA)
    model.check_spelling([b"A", b"B"])
    with pytest.raises(InputError, match="cannot spell"):
        model.check_spelling(letter.encode() for letter in "аб ")
