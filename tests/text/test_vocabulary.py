import random
import string

import pytest

from deep_speech.core.errors import InputError
from deep_speech.text.vocabulary import Vocabulary


def test_english_has_the_reference_classes():
    english = Vocabulary.english()
    assert (english.size, english.blank) == (29, 28)
    assert english.encode("az' ") == [0, 25, 26, 27]
    assert english.decode([7, 28, 8]) == "hi"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("ending", ["", "\n", "\n-", "\n  \n \n", "\n-\n\n# end\n"])
def test_saved_forms_keep_the_space(tmp_path, encoding, newline, ending):
    text = "# alphabet\n" + "\n".join(string.ascii_lowercase + "' ") + ending
    (tmp_path / "v").write_bytes(text.replace("\n", newline).encode(encoding))
    assert Vocabulary.from_file(tmp_path / "v") == Vocabulary.english()


def test_padding_composition_and_an_inner_hyphen(tmp_path):
    (tmp_path / "v").write_text("a \n-\nu\u0308\n\u00a0\n", encoding="utf-8")
    assert Vocabulary.from_file(tmp_path / "v").symbols == ("a", "-", "ü", " ")


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\nb\na\n", "row 3: 'a' repeats row 1"), ("a\n<unk>\n", "row 2: '<unk>'"), ("# a\n", "no symbols")],
)
def test_bad_files_name_the_row(tmp_path, text, message):
    (tmp_path / "v").write_text(text)
    with pytest.raises(InputError, match=message):
        Vocabulary.from_file(tmp_path / "v")


@pytest.mark.parametrize("space", [" ", '" "', "<space>"])
def test_a_spreadsheets_quotes_are_not_symbols(tmp_path, space):
    (tmp_path / "v").write_text(f'"# a, b"\n"a"\n","\n""""\n{space}\nb\n')
    assert Vocabulary.from_file(tmp_path / "v").symbols == ("a", ",", '"', " ", "b")


def test_a_letter_that_the_normal_form_takes_apart_gives_its_parts(tmp_path):
    (tmp_path / "v").write_text("\u0958\n\u0915\n\u095b\n-\n", encoding="utf-8")
    assert Vocabulary.from_file(tmp_path / "v").symbols == ("\u0915", "\u093c", "\u091c")


def test_unknown_characters_are_named_in_order():
    assert Vocabulary.english().unknown("é 7 é") == ["é", "7"]
    with pytest.raises(InputError, match=r"'é' \(U\+00E9\)"):
        Vocabulary.english().encode("café")


def test_a_vocabulary_from_texts_round_trips_them():
    rng = random.Random(0)
    texts = ["".join(chr(rng.randrange(32, 2000)) for _ in range(20)) for _ in range(50)]
    vocabulary = Vocabulary.from_texts(texts)
    assert vocabulary == Vocabulary.from_texts(reversed(texts))
    assert [vocabulary.decode(vocabulary.encode(text)) for text in texts] == texts
