from deep_speech.core.settings import changed
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.lm.text import prepare_text
from seq2seq.recipes.lm import LM_FAST


def test_text_takes_the_case_of_a_recogniser_that_spells_in_capitals(tmp_path):
    (path := tmp_path / "text.txt").write_text("Go on!\nno\n")
    recipe = changed(LM_FAST, {"data.train": [path], "data.eval": [path]})
    text = prepare_text(recipe, Vocabulary(("<unk>", *" GNO")), tmp_path, key="")
    assert sorted(text.dev_sentences()) == ["GO ON", "NO"]
