import json
import random

import pytest
from nltk.metrics.distance import edit_distance

from deep_speech.core.errors import InputError
from deep_speech.scoring.rates import MAX_UTTERANCE_CHARACTERS, MAX_UTTERANCE_WORDS, score_texts, wer


@pytest.mark.parametrize("seed", range(10))
def test_rates_equal_nltks(seed):
    rng = random.Random(seed)
    words = ["a", "i", "an", "and", "sand", "über", "язык"]
    references = [" ".join(rng.choices(words, k=rng.randint(1, 12))) for _ in range(20)]
    hypotheses = [" ".join(rng.choices(words, k=rng.randint(0, 12))) for _ in range(20)]
    pairs = list(zip(references, hypotheses, strict=True))
    errors = [edit_distance(reference.split(), hypothesis.split()) for reference, hypothesis in pairs]
    counts = [len(reference.split()) for reference in references]

    scores = score_texts(references, hypotheses)

    assert scores.wer == sum(errors) / sum(counts)
    assert scores.cer == sum(edit_distance(*pair) for pair in pairs) / len("".join(references))
    own_rates = [error / count for error, count in zip(errors, counts, strict=True)]
    assert scores.mean_utterance_wer == pytest.approx(sum(own_rates) / 20)


def test_the_corpus_rate_weighs_words_not_utterances():
    scores = score_texts(["yes", "a b c d e f g h i"], ["no", "a b c d e f g h i"])
    assert (scores.wer, scores.mean_utterance_wer) == (0.1, 0.5)


def test_an_empty_reference_gives_insertions_and_a_missing_hypothesis_deletions():
    scores = score_texts(["...", "a b c", "d", "e f g h"], ["x y", None, "", "e f g h"])
    assert (scores.word_errors, scores.words, scores.missing, scores.utterances) == (6, 8, 1, 4)


@pytest.mark.parametrize(
    ("references", "hypotheses", "rate"), [([], [], 0), (["?"], [""], 0), (["?"], ["x y"], 2)]
)
def test_the_summary_is_json_without_reference_words(references, hypotheses, rate):
    summary = json.loads(json.dumps(score_texts(references, hypotheses).summary(), allow_nan=False))
    assert (summary["wer"], summary["mean_utterance_wer"], summary["words"]) == (rate, rate, 0)


def test_both_sides_are_normalised():
    scores = score_texts(["It’s  OVER,\u00a0Jürgen."], ["It's over ju\u0308rgen!"])
    assert scores.references == scores.hypotheses == ("it's over jürgen",)


def test_spacing_is_never_an_error():
    assert score_texts([" A\tb\n"], ["A  b"], "none").cer == 0


def test_wer_takes_strings_or_lists():
    assert wer("The cat", "the bat") == wer(["The", "cat"], ["the", "bat"]) == 0.5
    assert wer("The cat", "the bat", normalizer="none") == 1


def test_unequal_lists_are_refused():
    with pytest.raises(InputError, match="2 references but 1 hypotheses"):
        wer(["a", "b"], ["a"])


@pytest.mark.parametrize(
    "text",
    ["a " * (MAX_UTTERANCE_WORDS + 1), "a" * (MAX_UTTERANCE_CHARACTERS + 1)],
    ids=["words", "characters"],
)
def test_an_utterance_past_the_limit_is_refused_by_id(text):
    for pair in ([text], ["a"]), (["a"], [text]):
        with pytest.raises(InputError, match=r"'lecture'.*limit"):
            score_texts(*pair, ids=["lecture"])
