"""N-grams, hotwords and neural LMs in both searches, against brute force."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Search
from deep_speech.ctc.decoding import ctc_hypotheses
from deep_speech.words.hotwords import read_hotwords
from deep_speech.words.ngram import NgramModel
from deep_speech.words.scorer import NOTHING_SPELT, WordScorer
from seq2seq.layers.noise import Noise
from seq2seq.lm.config import RecurrentLmConfig
from seq2seq.search.beam import beam_search, hypotheses
from tests.seq2seq.search.toys import Script, log_softmax, spellings
from tests.words.models import ARPA, words_score

WIDE = Search(
    beam_size=600,
    beam_margin=200,
    recombine=False,
    lm_weight=0.7,
    word_bonus=0.9,
    unknown_penalty=0.8,
    hotwords=("ba", "ab"),
    hotword_weight=0.6,
)
CHARACTERS, PIECES = ("", "a", "b", " "), ("", " A", "b", " b", "a,")


def classes_of(symbols):
    return SimpleNamespace(
        size=len(symbols), blank=0, start=0, end=0, decode=lambda ids: text_of(ids, symbols)
    )


def text_of(tokens, symbols):
    return "".join(symbols[token] for token in tokens)


def scores_of(found):
    return {tuple(each.tokens): each.score for each in found}


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    (path := tmp_path_factory.mktemp("lm") / "lm.arpa").write_text(ARPA)
    return NgramModel(path)


@pytest.mark.parametrize("symbols", [CHARACTERS, PIECES])
@pytest.mark.parametrize("search", [WIDE, replace(WIDE, hotwords=()), replace(WIDE, lm_weight=0)])
def test_a_wide_ctc_beam_scores_every_text_as_brute_force_does(lm, symbols, search):
    log_probs = log_softmax(np.random.default_rng(0).normal(size=(9 - len(symbols), len(symbols))))
    expected = {
        tokens: score + words_score(text_of(tokens, symbols), search)
        for tokens, score in spellings(log_probs, 0).items()
    }
    (found,) = ctc_hypotheses(log_probs[None], [len(log_probs)], classes_of(symbols), search, lm)
    assert scores_of(found) == pytest.approx(expected, abs=1e-4)
    assert tuple(found[0].tokens) == max(expected, key=expected.get)


@pytest.mark.parametrize("seed", range(5))
def test_recombining_keeps_the_best_text_with_fewer_prefixes(lm, seed):
    log_probs = log_softmax(3 * np.random.default_rng(seed).normal(size=(1, 14, 4)))
    whole, recombined = (
        ctc_hypotheses(
            log_probs, [14], classes_of(CHARACTERS), replace(WIDE, beam_margin=7, recombine=way), lm
        )[0]
        for way in (False, True)
    )
    assert recombined[0].tokens == whole[0].tokens
    assert len(recombined) < len(whole)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("hotwords", [(), ("abb",)])
@pytest.mark.parametrize("symbols", [CHARACTERS, PIECES, ("", "'", "a", "B", "a-", " ")])
def test_a_narrow_beam_loses_nothing_by_scoring_letters_late(lm, symbols, hotwords, seed, monkeypatch):
    log_probs = log_softmax(np.random.default_rng(seed).normal(size=(1, 20, len(symbols))))
    search = replace(WIDE, beam_size=4, recombine=bool(seed % 2), hotwords=hotwords, word_bonus=3)
    late = ctc_hypotheses(log_probs, [20], classes_of(symbols), search, lm)
    monkeypatch.setattr(WordScorer, "never_rewarded", lambda *_: ())
    assert late == ctc_hypotheses(log_probs, [20], classes_of(symbols), search, lm)


def test_the_decoders_search_scores_every_text_as_brute_force_does(lm):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), size=4)
    search = replace(WIDE, rules="margin", hotwords=("b", "ba"))
    expected = {
        tokens: np.log(probabilities[range(size + 1), [*tokens, 0]]).sum()
        + words_score(text_of(tokens, PIECES), search, once=True)
        for size in range(4)
        for tokens in product(range(1, 5), repeat=size)
    }
    run = tf.function(
        lambda lengths: beam_search(
            search, classes_of(PIECES), lengths, Script(probabilities), None, lm.scorer()
        ),
        [tf.TensorSpec([None], tf.int32)],
        autograph=False,
    )
    (found,) = hypotheses(run([4]))
    assert scores_of(each for each in found if not each.truncated) == pytest.approx(expected, abs=1e-4)


def test_a_neural_lm_adds_its_log_probability_to_a_ctc_models():
    classes, log_probs = classes_of(CHARACTERS), log_softmax(np.random.default_rng(1).normal(size=(2, 5, 4)))
    neural = RecurrentLmConfig(0, 4, 1, 4, None).build(0, classes, "float32", seed=1)
    search = Search(beam_size=200, lm_weight=2, word_bonus=0.5, length_normalization=True)
    found = ctc_hypotheses(log_probs.astype(np.float32), [5, 3], classes, search, neural)
    for frames, (best, *_) in zip((log_probs[0], log_probs[1, :3]), found, strict=True):
        expected = spellings(frames, 0)
        texts = tf.ragged.constant([[0, *tokens] for tokens in expected], tf.int32).to_tensor()
        predicted = log_softmax(neural(texts, Noise()))
        for row, tokens in enumerate(expected):
            expected[tokens] += 2 * predicted[row, range(len(tokens) + 1), [*tokens, 0]].sum()
            expected[tokens] += 0.5 * len(text_of(tokens, CHARACTERS).split())
        assert tuple(best.tokens) == max(expected, key=expected.get)
        assert best.score == pytest.approx(max(expected.values()), abs=1e-3)


def test_the_lm_mends_a_doubtful_letter_and_keeps_a_clear_word_that_it_lacks(lm):
    def text(frames):
        log_probs = log_softmax(np.float32(frames))[None]
        search = Search(beam_size=8, lm_weight=0.5, word_bonus=1)
        ((best, *_),) = ctc_hypotheses(log_probs, [len(frames)], classes_of(CHARACTERS), search, lm)
        return text_of(best.tokens, CHARACTERS)

    blank, a, b, _ = 12 * np.eye(4)
    assert text([b, a, blank, [0, 11.5, 12, 0]]) == "baa"
    assert text([b, a, blank, b]) == "bab"


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("so, ZOË! zoë's", 6),
        ("zo zoëtrope mizoë", 0),
        ("new new York", 8),
        ("new jersey york new", 0),
        ("in New York City", 13),
        ("new york cit", 8),
        ("Jean-Luc  came", 8),
    ],
)
def test_hotwords_count_their_letters_once_and_only_when_whole(text, letters):
    search = Search(hotwords=("Zoë", "new york", "New York City", "Jean-Luc"), hotword_weight=1)
    scorer, state, total = WordScorer(search, (), None, False), NOTHING_SPELT, 0
    for byte in text.encode():
        state, gain = scorer.spell(state, bytes([byte]))
        total += gain
    assert total + scorer.finish(state) == letters


def test_for_a_decoder_a_second_mention_earns_nothing_even_in_advance():
    scorer = WordScorer(Search(hotwords=("zora", "zoe"), hotword_weight=1), (), None, hotwords_once=True)
    gains = [
        scorer.spell(NOTHING_SPELT, text)[1] for text in (b"zora ", b"zora zo", b"zora zor", b"zora zora ")
    ]
    assert gains == [4, 6, 4, 4]


def test_a_list_of_hotwords_may_have_comments_but_not_weights(tmp_path):
    (path := tmp_path / "names").write_text("# my names\nC#\nعلي، سارة\nApollo 11\n", "utf-8")
    assert read_hotwords(path) == ("c#", "علي", "سارة", "apollo 11")
    path.write_text("Zora :3.5\nNew York\t2\n")
    with pytest.raises(InputError, match="gives each hotword a number"):
        read_hotwords(path)


def test_hotwords_come_as_a_list_a_text_or_a_file(tmp_path):
    (path := tmp_path / "names").write_bytes("Zoë\r\n\r\n New York \r\nzoë".encode("utf-16"))
    for given in (["Zoë", "New York"], "Zoë, New York,", path, str(path)):
        assert read_hotwords(given) == ("zoë", "new york")
    for given, message in (("nmaes.txt", "cannot be read"), (" , ", "no words")):
        with pytest.raises(InputError, match=message):
            read_hotwords(given)
