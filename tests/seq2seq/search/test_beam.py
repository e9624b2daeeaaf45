import itertools
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import Search
from seq2seq.recipes import searches
from seq2seq.search.beam import beam_search, best_tokens, hypotheses
from tests.seq2seq.search.toys import Classes, Script, Table, log_softmax, search, spellings

LAYOUTS = [Classes(5), Classes(3, 0, 0, 0), Classes(4, 0, 3, 3), Classes(4, 0, 0, 1), Classes(4, 3, 0, 3)]


def along(table, classes, text, temperature=1):
    """The log probability that a table gives to a text and its end."""
    tokens = [classes.start, *text, classes.end]
    return sum(
        log_softmax(table.logits[0, table.row(tokens[:place])] / temperature)[tokens[place]]
        for place in range(1, len(tokens))
    )


@pytest.mark.parametrize("classes", LAYOUTS)
@pytest.mark.parametrize(
    "config",
    [
        Search(
            64, ctc_weight=0.4, lm_weight=0.6, length_normalization=True, temperature=1.3, lm_temperature=2
        ),
        Search(64, "gigaspeech", ctc_weight=0.2, ctc_candidates=1.5, lm_weight=0.3, length_bonus=0.7),
    ],
    ids=lambda config: config.rules,
)
def test_a_wide_beam_ranks_every_text_as_exhaustive_search_does(config, classes):
    random = np.random.default_rng(sum(classes))
    decoder, lm = (Table(logits) for logits in 2 * random.normal(size=(2, 1, 31, classes.size)))
    ctc = log_softmax(random.normal(size=(4, classes.size)))
    spelled, expected = spellings(ctc, classes.blank), {}
    for text in (text for size in range(5) for text in itertools.product(classes.ordinary, repeat=size)):
        if text in spelled:
            total = (1 - config.ctc_weight) * along(decoder, classes, text, config.temperature)
            total += config.lm_weight * along(lm, classes, text, config.lm_temperature)
            total += config.ctc_weight * spelled[text] + config.length_bonus * (len(text) + 1)
            expected[text] = total / (len(text) + 1 if config.length_normalization else 1)

    (found,) = search(replace(config, max_length_ratio=2), classes, [4], decoder, ctc[None], lm)
    assert [tuple(one.tokens) for one in found] == sorted(expected, key=expected.get, reverse=True)
    assert [one.score for one in found] == pytest.approx(sorted(expected.values(), reverse=True), abs=1e-4)
    assert not any(one.truncated for one in found)


class Unused:
    def start(self, utterances, beam_size):
        raise AssertionError("a scorer of weight zero was run")


@pytest.mark.parametrize(("decoder", "ctc_weight"), [(None, 0), (None, 0.3), (Unused(), 1)])
@pytest.mark.parametrize("lm_weight", [0, 0.8])
def test_ctc_alone_finds_the_likeliest_text(decoder, ctc_weight, lm_weight):
    random, classes = np.random.default_rng(3), Classes(3, 0, 0, 0)
    ctc, lm = log_softmax(2 * random.normal(size=(5, 3))), Table(random.normal(size=(1, 31, 3)))
    expected = {text: p + lm_weight * along(lm, classes, text) for text, p in spellings(ctc, 0).items()}
    # These rules need a decoder, and must do nothing without one.
    config = replace(searches.CRDNN_5000_SEARCH, ctc_candidates=0.01, ctc_window=1, attention_shift=1)
    config = replace(config, ctc_weight=ctc_weight, lm_weight=lm_weight, length_normalization=False)
    best = search(
        replace(config, max_length_ratio=2), classes, [5], decoder, ctc[None], lm if lm_weight else Unused()
    )[0][0]
    assert tuple(best.tokens) == max(expected, key=expected.get)
    assert best.score == pytest.approx(max(expected.values()), abs=1e-4)


def test_ctc_of_weight_zero_is_not_read():
    decoder = Script([[0, 0, 0.1, 0.9], [0, 0, 1, 0]])
    assert search(Search(), Classes(4), [3], decoder, np.full((1, 3, 4), np.nan))[0][0].tokens == [3]


@pytest.mark.parametrize("rules", ["librispeech", "gigaspeech"])
def test_a_decoder_that_ends_at_once(rules):
    assert search(Search(50, rules), Classes(4), [9], Script([[0, 0, 1, 0]])) == [[Hypothesis([], 0, False)]]


@pytest.mark.parametrize("rules", ["librispeech", "gigaspeech"])
@pytest.mark.parametrize(("ratio", "steps"), [(1, 5), (0.5, 2), (0.01, 1), (1.4, 7)])
def test_a_decoder_that_never_ends_is_cut_and_flagged(rules, ratio, steps):
    decoder = Script([[0.5, 0.4, 0, 0.1]])  # it would rather give the blank or the start
    found = search(Search(6, rules, max_length_ratio=ratio), Classes(4), [5], decoder)
    assert found == [[Hypothesis([3] * steps, pytest.approx(steps * np.log(0.1)), True)]]


def test_a_diverged_decoder_still_gives_a_hypothesis():
    found = search(Search(3), Classes(4), [5], Table(np.full((1, 1, 4), np.nan)))
    assert found == [[Hypothesis([], 0, True)]]


@pytest.mark.parametrize(
    ("config", "classes"),
    [
        (replace(searches.CRDNN_1000_SEARCH, attention_shift=6), Classes(12, 0, 0, 0)),
        (replace(searches.CRDNN_5000_SEARCH, ctc_window=5, min_length_ratio=0.2), Classes(12)),
        (searches.LIBRISPEECH_SEARCH, Classes(12)),
        (searches.GIGASPEECH_SEARCH, Classes(12, 0, 11, 11)),
    ],
)
def test_results_are_well_formed_and_the_same_alone_and_in_a_batch(config, classes):
    config, by_class = replace(config, beam_size=4), tf.TensorSpec([None, None, classes.size])

    @tf.function(
        input_signature=[
            tf.TensorSpec([None], tf.int32),
            by_class,
            tf.TensorSpec([None] * 3),
            by_class,
            by_class,
        ],
        autograph=False,
    )
    def run(lengths, logits, attention, ctc, lm_logits):
        beams = beam_search(config, classes, lengths, Table(logits, attention), ctc, Table(lm_logits))
        return beams, best_tokens(beams)

    for seed in range(5):
        random = np.random.default_rng(seed)
        lengths = random.permutation([0, 1, *random.integers(2, 25, 6)])
        real = np.arange(27) < lengths[:, None]
        logits, lm_logits = 2 * random.normal(size=(2, 8, 53, classes.size))
        attention = np.exp(log_softmax(3 * random.normal(size=(8, 53, 27)) - 1e4 * ~real[:, None]))
        ctc = np.where(real[:, :, None], log_softmax(3 * random.normal(size=(8, 27, classes.size))), np.nan)
        beams, best = run(lengths, logits, attention, ctc, lm_logits)
        together = hypotheses(beams)
        assert best.to_list() == [found[0].tokens for found in together]

        for row, (length, found) in enumerate(zip(lengths, together, strict=True)):
            one = slice(row, row + 1)
            inputs = lengths[one], logits[one], attention[one, :, :length], ctc[one, :length], lm_logits[one]
            (alone,) = hypotheses(run(*inputs)[0])
            assert found == [each._replace(score=pytest.approx(each.score, abs=1e-4)) for each in alone]
            assert len({tuple(each.tokens) for each in found}) == len(found) > 0
            assert found == sorted(found, key=lambda each: -each.score)
            assert all(set(each.tokens) <= set(classes.ordinary) for each in found)
            assert all(len(each.tokens) <= length for each in found)
            assert length or found == [Hypothesis([], 0, False)]
