"""Matching a text to heard words whose true times are known."""

import random
import string

import pytest

from deep_speech.inference.aligning import Aligner
from deep_speech.inference.cutting import utterances
from deep_speech.inference.matching import match
from deep_speech.inference.timed import Word, spread
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.text.words import split_words


def sentences(count, seed):
    """Made-up sentences that share their words, some of which are common."""
    generator = random.Random(0)
    lexicon = ["".join(generator.choices("aeioutnsrhl", k=2 + rank // 8 % 7)) for rank in range(400)]
    generator.seed(seed)
    weights = [1 / rank for rank in range(3, 403)]
    return [generator.choices(lexicon, weights, k=generator.randint(6, 12)) for _ in range(count)]


def said(lines):
    """Each word takes 0.3 s, and each sentence ends in a pause."""
    words, time = [], 1.0
    for line in lines:
        words += [
            Word(word, round(time + 0.3 * n, 3), round(time + 0.3 * (n + 1), 3), 1)
            for n, word in enumerate(line)
        ]
        time = words[-1].end + 0.6
    return words


def misheard(words, share, seed):
    generator = random.Random(seed)

    def slip(word):
        place = generator.randrange(len(word))
        return word[:place] + generator.choice(string.ascii_lowercase) + word[place + 1 :]

    return [word._replace(word=slip(word.word)) if generator.random() < share else word for word in words]


def aligned(text, heard):
    return Aligner(text, heard, heard[-1].end + 1, Vocabulary.english(), 30).finish({})


def written(lines):
    return "\n".join(" ".join(line).capitalize() + "." for line in lines)


@pytest.mark.parametrize("share", [0, 0.1, 0.4])
def test_every_word_keeps_its_spelling_and_gets_its_time(share):
    lines = sentences(60, seed=1)
    alignment = aligned(written(lines), misheard(said(lines), share, seed=0))
    assert ([word.word for word in alignment.words], alignment.mismatches) == (written(lines).split(), [])
    right = [ours[1:3] == true[1:3] for ours, true in zip(alignment.words, said(lines), strict=True)]
    assert sum(right) >= 0.95 * len(right)


@pytest.mark.parametrize("seed", range(8))
def test_what_does_not_match_is_flagged_and_no_utterance_is_mislabelled(seed):
    lines = sentences(200, seed)
    # An intro and a paragraph are missing, one was never read, one was replaced, and a long end is unread.
    text = (
        lines[30:45]
        + lines[50:60]
        + lines[100:104]
        + lines[60:70]
        + lines[104:107]
        + lines[73:85]
        + lines[110:]
    )
    truth = said(lines[:85])
    alignment = aligned(written(text), misheard(truth, 0.1, seed))
    assert [each.line for each in alignment.mismatches] == pytest.approx([1, 16, 26, 40, 55], abs=1)
    rows = utterances(alignment, max_seconds=10)
    for transcript, start, end in rows:
        inside = [word.word for word in truth if start < word.end and word.start < end]
        assert transcript.lower().replace(".", "").split() == inside
        assert end - start <= 10
    assert sum(row.text.count(".") for row in rows) >= 47 - 8


def test_digits_get_the_time_of_their_speech_but_stay_out_of_the_manifest():
    lines = [
        line.split()
        for line in ["the old house was built in nineteen eighty four by his father", "it still stands there"]
    ]
    alignment = aligned("The old house was built in 1984 by his father. It still stands there!", said(lines))
    assert alignment.words[6] == Word("1984", 2.8, 3.7, 0)
    assert [(each.text, each.heard, each.timed) for each in alignment.mismatches] == [
        ("1984", "nineteen eighty four", True)
    ]
    assert [row.text for row in utterances(alignment)] == ["It still stands there!"]


def test_the_model_is_forced_to_the_text_as_it_would_spell_it():
    heard = said([["we", "met", "at", "the", "caffe", "rouge", "at", "to", "today"]])
    aligner = Aligner("We met at THE Café-Rouge — at 2 today.", heard, 5, Vocabulary.english(), 30)
    (request,) = aligner.requests.values()
    assert Vocabulary.english().decode(request.tokens) == "we met at the caferouge at to today"
    forced = said([["we", "met", "at", "the"], ["caferouge", "at", "to", "today"]])
    words = aligner.finish({0: forced}).words
    assert (words[4].word, words[4].start, words[-1].end) == ("Café-Rouge", forced[4].start, forced[-1].end)


def test_max_cer_zero_keeps_only_what_was_heard_exactly():
    lines = sentences(30, seed=2)
    heard = misheard(said(lines), 0.1, seed=2)
    exact = [line for line in lines if " ".join(line) in " ".join(word.word for word in heard)]
    rows = utterances(aligned(written(lines), heard), max_cer=0)
    assert " ".join(row.text for row in rows).split() == written(exact).split()


def test_a_script_without_spaces_is_matched_by_character():
    text = "今天天气很好，我们一起去公园散步吧。"
    heard = spread(split_words("各位听众朋友大家晚上好欢迎收听今天天汽很好我们一起去公园散步吧"), 0, 31, 1)
    alignment = aligned(text, heard)
    assert (alignment.text, [word.start for word in alignment.words]) == (text, list(range(15, 31)))


def test_an_unrelated_text_agrees_nowhere():
    alignment = aligned("Quickly pack my box with five dozen jugs. " * 20, said(sentences(20, seed=0)))
    assert (alignment.agrees_anywhere, alignment.words, utterances(alignment)) == (False, [], [])


def test_a_text_that_repeats_itself_is_matched_in_order():
    words = [word for line in sentences(8, seed=3) for word in line] * 50
    assert [(block.written, block.heard) for block in match(words, words)] == [
        (range(n, n + 1),) * 2 for n in range(len(words))
    ]
