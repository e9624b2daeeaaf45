"""Each rule, on a decoder small enough to score on paper. Classes: blank, start, end, then 3, 4 and so on."""

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import Search
from seq2seq.search.beam import beam_search
from tests.seq2seq.search.toys import Classes, Script, search

GO_ON, END = [0, 0, 0, 1], [0, 0, 1, 0]


def found(config, probabilities, frames=10, attention=None, ctc=None):
    classes = Classes(len(probabilities[0]))
    return search(
        config, classes, [frames], Script(probabilities, attention), None if ctc is None else np.log([ctc])
    )[0]


def near(*probabilities):
    return pytest.approx(np.log(probabilities).sum(), abs=1e-5)


def test_the_minimum_length_bars_the_end():
    assert found(Search(min_length_ratio=0.25), [[0, 0, 0.9, 0.1]]) == [
        Hypothesis([3, 3], near(0.1, 0.1, 0.9))
    ]


def test_under_gigaspeech_rules_an_early_end_takes_a_slot_and_is_discarded():
    steps = [[0, 0, 0.5, 0.3, 0.2], [0, 0, 1, 0, 0]]
    assert [one.tokens for one in found(Search(2, min_length_ratio=0.1), steps)] == [[3], [4]]
    assert [one.tokens for one in found(Search(2, "gigaspeech", min_length_ratio=0.1), steps)] == [[3]]


@pytest.mark.parametrize(("end", "allowed"), [(0.36, True), (0.35, False)])
def test_the_end_threshold(end, allowed):
    """The best class has 0.5, and 0.5 ** 1.5 is 0.354. A sure end, of log probability zero, passes."""
    texts = [one.tokens for one in found(Search(2, end_threshold=1.5), [[0.5 - end, 0, end, 0.5], END])]
    assert texts == ([[3], []] if allowed else [[3]])


@pytest.mark.parametrize(
    ("peaks", "expected"),
    [
        ([3, 6, 4], Hypothesis([3, 3], 0, False)),
        ([3, 7, 7], Hypothesis([3], 0, True)),
        ([3, 6, 3], Hypothesis([3, 3], 0, True)),
        ([4, 4, 4], Hypothesis([], 0, True)),
    ],
)
def test_a_leap_of_attention_drops_the_hypothesis_and_the_last_one_standing_is_flagged(peaks, expected):
    assert found(Search(attention_shift=3), [GO_ON, GO_ON, END], attention=np.eye(10)[peaks]) == [expected]


def test_coverage_penalises_attention_beyond_a_half_at_every_step():
    attention = [[0.7, 0.3, 0], [0.2, 0.4, 0.4]]
    (only,) = found(Search(coverage_weight=2), [GO_ON, END], 3, attention)
    assert only.score == pytest.approx(-2 * (0.2 / 1 + (0.4 + 0.2) / 2))


def test_rules_of_attention_are_left_out_without_it():
    config = Search(coverage_weight=2, attention_shift=1, ctc_weight=0.5, ctc_window=1)
    ctc = np.full((6, 4), 0.25)
    assert found(config, [GO_ON, END], 6, ctc=ctc) == found(Search(ctc_weight=0.5), [GO_ON, END], 6, ctc=ctc)


def test_a_length_bonus_and_normalization_favour_the_longer_text():
    steps = [[0, 0, 0.55, 0.45], END]
    assert found(Search(2), steps)[0] == Hypothesis([], near(0.55))
    assert found(Search(2, length_bonus=1), steps)[0] == Hypothesis([3], near(0.45, np.e, np.e))
    assert found(Search(2, length_normalization=True), steps)[0] == Hypothesis([3], near(0.45**0.5))


def test_partial_ctc_scores_only_the_decoders_favourites_and_the_end():
    steps = [[0, 0, 0.01, 0.5, 0.3, 0.19], [0, 0, 0.01, 0.33, 0.33, 0.33]]
    ctc = [[1e-9, 1e-9, 1e-9, 1e-4, 1e-2, 0.99], [1, 1e-9, 1e-9, 1e-9, 1e-9, 1e-9]]
    for candidates, token in (None, 5), (2.9, 4), (0.5, 3):
        (best,) = found(Search(ctc_weight=0.5, ctc_candidates=candidates), steps, 2, ctc=ctc)
        assert (best.tokens, best.truncated) == ([token], False)


def test_the_ctc_window_follows_the_attention():
    ctc = np.full((8, 5), 1e-6)
    ctc[:, 0], ctc[2, 3], ctc[6, 4] = 0.5, 0.5, 0.5
    for peak, token in (2, 3), (6, 4):
        config = Search(ctc_weight=0.5, ctc_window=2, max_length_ratio=0.125)
        assert found(config, [[0, 0, 0, 0.5, 0.5]], 8, np.eye(8)[[peak]], ctc)[0].tokens == [token]


def test_librispeech_rules_stop_at_a_full_list_even_if_a_better_text_is_live():
    steps = [[0, 0, 0.1, 0.9], [0, 0, 0.1, 0.9], END]
    assert [one.tokens for one in found(Search(2), steps)] == [[], [3]]
    assert [one.tokens for one in found(Search(2, "gigaspeech"), steps)] == [[3, 3], []]


def test_at_the_limit_live_hypotheses_join_a_list_only_if_it_has_room():
    steps = [[0, 0, 0.1, 0.9]]
    assert found(Search(2), steps, 2) == [Hypothesis([], near(0.1)), Hypothesis([3], near(0.9, 0.1))]
    for config in Search(3), Search(2, "gigaspeech"):
        assert found(config, steps, 2)[0] == Hypothesis([3, 3], near(0.9, 0.9), True)


@pytest.mark.parametrize(("behind", "steps"), [(10.5, 6), (9.5, 12)])
def test_end_detection(behind, steps):
    """The ends at steps 1, 2 and 3 have lengths 3, 4 and 5, which are looked at after step 5."""
    decoder = Script([[0, 0, 0.5, 0.5], [0, 0, np.exp(-behind), 1]])
    beams = beam_search(Search(2, "gigaspeech"), Classes(4), tf.constant([12]), decoder, None, None)
    assert beams.tokens.shape[2] == steps


@pytest.mark.parametrize(
    "keys",
    [{"length_bonus": 1, "length_normalization": True}, {"min_length_ratio": 0.6, "max_length_ratio": 0.5}],
)
def test_keys_that_contradict_each_other_are_refused(keys):
    with pytest.raises(InputError, match=".*".join(keys)):
        Search(**keys)
