"""Other languages and scripts, from the manifest to the subtitles. The audio is the demo's, relabelled."""

import random
import unicodedata
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from nltk.metrics.distance import edit_distance

import deep_speech
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Search, Tokens
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.ds2.recipes import DS2_FAST
from deep_speech.inference import tuning
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.subtitles import cues
from deep_speech.inference.timed import Word
from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.transcripts import read_transcripts
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.tokenizers import spellings, train_tokenizer
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.text.words import columns, judging_rate, split_words
from deep_speech.words.hotwords import check_hotwords
from deep_speech.words.ngram import NgramModel
from deep_speech.words.scorer import NOTHING_SPELT, WordScorer
from tests.support import TINY, data_flags, demo_rows, last_json, log_records

# As written, and in the normal form.
SPACED = {
    "german": ("„Größe“, Maße & Masse!", "größe maße & masse"),
    "turkish": ("İzmir’de kırk.", "izmir'de kırk"),
    "greek": ("Ο ΔΡΌΜΟΣ σας;", "ο δρόμος σας"),
    "russian": ("«Ёж» — мой.", "ёж мой"),
    "arabic": ("\u200fكِتَاب، جديد؟", "كِتَاب جديد"),
    "persian": ("\u202bمی\u200cروم\u202c.", "می\u200cروم"),
    "hebrew": ("שָׁלוֹם, בית־ספר\u200f", "שָׁלוֹם בית ספר"),
    "hindi": ("हिन्दी \u0958लम।", "हिन्दी \u0915\u093cलम"),
    "tamil": ("தமிழ் மொழி.", "தமிழ் மொழி"),
    "korean": ("안녕 한국!", "안녕 한국"),
    "vietnamese": ("Tiếng Việt ĐẸP", "tiếng việt đẹp"),
    "hawaiian": ("ʻŌlelo Hawaiʻi", "ʻōlelo hawaiʻi"),
}
UNSPACED = {
    "chinese": ("你好，世界。", "你好 世界"),
    "japanese": ("「コーヒーが好き」", "コーヒーが好き"),
    "thai": ("ที่นี่มีน้ำ", "ที่นี่มีน้ำ"),
}
WRITTEN, NORMAL = zip(*(SPACED | UNSPACED).values(), strict=True)
IDEOGRAPHS = [chr(code) for code in range(0x4E00, 0x4E00 + 4000)]


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def test_the_normal_form_keeps_what_spells_a_word():
    for form in (str, decomposed):
        assert tuple(get_normalizer("basic")(form(text)) for text in WRITTEN) == NORMAL


@pytest.mark.parametrize(
    ("normalizer", "text", "expected"),
    [
        ("turkish", "IŞIK İyi, Irmak i\u0307ki Îma", "ışık iyi ırmak iki îma"),
        ("multilingual", "كِتَـــاب آمَن \ufefb", "كتاب آمن لا"),
        ("multilingual", "שָׁלוֹם צ׳יפס צ'יפס צה״ל", "שלום צ'יפס צ'יפס צהל"),
        ("multilingual", "ＡＢＣ１ ｺｰﾋｰ ｶﾞ", "abc1 コーヒー ガ"),
        ("multilingual", "Col·legi ինչո՞ւ हिन्दी ที่นี่", "collegi ինչու हिन्दी ที่นี่"),
    ],
)
def test_the_normalisers_for_particular_languages(normalizer, text, expected):
    normalize = get_normalizer(normalizer)
    assert normalize(text) == normalize(decomposed(text)) == normalize(expected) == expected


@pytest.mark.parametrize("kind", ["characters", "unigram", "bpe"])
def test_a_tokenizer_from_the_data_spells_it_back_with_thousands_of_classes(kind, caplog):
    texts = [*NORMAL, *("".join(IDEOGRAPHS[first : first + 20]) for first in range(0, 4000, 20))]
    tokenizer = train_tokenizer(texts, Tokens(alphabet="data", kind=kind, size=4300))
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts
    assert "tokens.normalizer=turkish" in caplog.text


def test_a_corpus_of_mixed_scripts_is_checked_trained_on_and_scored(command, tmp_path):
    audio = [path for path, _ in demo_rows("train", 45)]
    train = list(zip(audio[:30], [*WRITTEN, *map(decomposed, WRITTEN)], strict=True))
    flags = data_flags(tmp_path, train, list(zip(audio[30:], map(decomposed, WRITTEN), strict=True)))
    alphabet = sorted(set("".join(NORMAL)))
    status, out, _ = command("check", "train.tsv", "--nodecode")
    assert (status, list(last_json(out)["sets"][0]["alphabet"])) == (0, alphabet)

    status, out, errors = command("train", *TINY, *flags, "--train_epochs=1", "--model_dir=run")
    trained = last_json(out)
    assert (status, trained["skipped"], "cannot spell" in errors) == (0, 0, False)
    assert "judged_by" not in trained
    assert list(StoredModel.read(tmp_path / "run").tokenizer.symbols) == alphabet
    assert tuple(read_transcripts(tmp_path / "run/evaluation/ref.trn").values()) == NORMAL
    for hyp, expected in (("hyp", trained), ("ref", {"wer": 0, "cer": 0})):
        scored = last_json(command("score", "--ref=dev.tsv", f"--hyp=run/evaluation/{hyp}.trn")[1])
        assert (scored["wer"], scored["cer"]) == (expected["wer"], expected["cer"])


def test_a_run_in_chinese_is_judged_by_its_cer(command, tmp_path, monkeypatch):
    from deep_speech.training.validation import Validator

    said = ["今天天气很好", "我们去北京"]
    # By the WER the first would be the best, and patience would end the run before the fourth.
    heard = iter([[said[0], ""], ["今天天", "我们去北"], ["今天天气很", "我们去北"], ["今天天气很", said[1]]])
    monkeypatch.setattr(Validator, "score", lambda *_: score_texts(said, next(heard)))
    train, dev = (
        [(path, said[row % 2]) for row, (path, _) in enumerate(demo_rows(split, count))]
        for split, count in (("train", 4), ("dev", 2))
    )
    flags = [*TINY, *data_flags(tmp_path, train, dev), "--model_dir=run", "--set=run.patience=1"]
    status, out, errors = command("train", *flags, "--wer_threshold=0.1", "--train_epochs=6")
    result = last_json(out)
    assert (status, result["reached"], result["judged_by"], result["best_step"]) == (0, True, "cer", 4)
    assert [each["cer"] * 11 for each in log_records(tmp_path / "run", "evaluation")] == pytest.approx(
        [5, 4, 2, 1]
    )
    assert "Reached CER 9.09%" in errors
    page = deep_speech.report(tmp_path / "run", audio=False).read_text("utf-8")
    assert "best 9.1%" in page
    assert "not reached" not in page


def test_spaces_and_commas_cost_nothing_in_a_script_that_has_no_spaces():
    rng = random.Random(0)
    said, heard = (
        ["".join(rng.choices("你好世界がーที่", k=rng.randint(1, 9))) for _ in range(50)] for _ in "ab"
    )

    def punctuated(texts):
        return ["".join(letter + rng.choice(["", "", " ", "，"]) for letter in text) for text in texts]

    scores = score_texts(punctuated(said), punctuated(heard))
    assert scores.cer == sum(map(edit_distance, said, heard, strict=True)) / len("".join(said))
    assert score_texts(scores.references, scores.hypotheses, "none").cer == scores.cer
    assert score_texts(["用 new york 的"], ["用newyork的"]).cer == 1 / 10


def test_which_rate_judges_a_set():
    assert {judging_rate([text]) for text, _ in SPACED.values()} == {"wer"}
    assert {judging_rate([text]) for text, _ in UNSPACED.values()} == {"cer"}
    assert (judging_rate(["我用 iPhone 打"]), judging_rate(["it is in 北京"])) == ("cer", "wer")


def test_tuning_goes_by_the_cer_where_every_sentence_is_wrong(monkeypatch):
    def decode(search):
        return ["今天天气很" if search.lm_weight == 0.5 else "今天"]

    monkeypatch.setattr(tuning, "_decoder", lambda *_: nullcontext(decode))
    monkeypatch.setattr(tuning, "_tunable", lambda _: ["lm_weight"])
    recognizer = SimpleNamespace(recipe=replace(DS2_FAST, search=Search(lm_weight=0.3)))
    found = tuning.tune_on(recognizer, pd.DataFrame({"transcript": ["今天天气很好"]}))
    assert (found.weights, found.scores.cer) == ({"lm_weight": 0.5}, 1 / 6)


def best_text(frames, search, lm=None):
    """Each frame is one sure character, or two of which the first is a little likelier."""
    tokenizer = Vocabulary.from_texts(frames)
    probabilities = np.full((2 * len(frames), tokenizer.size), 1e-6, np.float32)
    probabilities[1::2, tokenizer.blank] = 1
    for place, frame in enumerate(frames):
        probabilities[2 * place, tokenizer.encode(frame)] = [0.55, 0.45] if frame[1:] else [1]
    lengths = np.array([len(probabilities)])
    ((best, *_),) = ctc_hypotheses(np.log(probabilities)[None], lengths, tokenizer, search, lm)
    return tokenizer.decode(best.tokens)


@pytest.mark.parametrize(
    ("text", "frames", "hotword", "mended"),
    [
        ("我们去北京。\n他在北京工作\n", ["他", "去", "背北", "京", "工", "作"], "北京", "他去北京工作"),
        ("Мой ЁЖ.\nтвой ёж\n", ["м", "о", "й", " ", "её", "ж"], "Ёж", "мой ёж"),
        ("हिन्दी में\nमें हिन्दी\n", ["ह", "ीि", "न", "्", "द", "ी"], "हिन्दी", "हिन्दी"),
    ],
    ids=["chinese", "russian", "hindi"],
)
def test_an_ngram_model_or_a_hotword_mends_a_doubtful_letter(
    command, tmp_path, text, frames, hotword, mended
):
    (tmp_path / "text.txt").write_text(decomposed(text), "utf-8")
    assert command("train_lm", "--text=text.txt", "--out=lm.arpa")[0] == 0
    assert best_text(frames, Search(beam_size=8)) != mended
    assert best_text(frames, Search(beam_size=8, lm_weight=0.5), NgramModel(tmp_path / "lm.arpa")) == mended
    assert best_text(frames, Search(beam_size=8, hotwords=(hotword,))) == mended


def test_a_hotword_counts_the_same_when_its_characters_come_byte_by_byte():
    scorer, text = WordScorer(Search(hotwords=("北京",)), [], None, False), "去北京了 ok".encode()
    for pieces in ([text], [bytes([byte]) for byte in text]):
        spelt, total = NOTHING_SPELT, 0
        for piece in pieces:
            spelt, gain = scorer.spell(spelt, piece)
            total += gain
        assert total + scorer.finish(spelt) == len("北 京")


def test_a_hotword_needs_whole_characters_of_the_model():
    with pytest.raises(InputError, match="lacks the letters"):
        check_hotwords(("\u4e01",), spellings(Vocabulary(("\u4e00", "\u4e41", "\u4f01"))))


@pytest.mark.parametrize("text", [text for text, _ in UNSPACED.values()] + [SPACED["hindi"][0] + " "])
def test_subtitles_fit_the_screen_and_part_no_mark_from_its_letter(text):
    written = split_words(text * 20)
    words = [
        Word(each.text, place / 8, (place + 1) / 8, 1, each.spaced) for place, each in enumerate(written)
    ]
    lines = [line for cue in cues(words) for line in cue.text.split("\n")]
    assert "".join(lines).replace(" ", "") == text.strip().replace(" ", "") * 20
    assert max(map(columns, lines)) <= 42
    assert not [line for line in lines if unicodedata.category(line[0]) in ("Mn", "Mc", "Po", "Pe")]
