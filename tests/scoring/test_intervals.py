import itertools
import tracemalloc

import numpy as np
import pytest

from deep_speech import InputError
from deep_speech.scoring.comparison import compare
from deep_speech.scoring.intervals import difference_interval, rate_interval, swap_test, wilson_interval
from deep_speech.scoring.origins import Origin, choose_groups
from deep_speech.scoring.rates import wer_interval

TRUE_RATE = 0.15


def speech(random, speakers, each=15):
    """Errors and words [speakers, each], from speakers whose own rates spread around the true one."""
    words = random.integers(3, 20, (speakers, each))
    return random.poisson(words * TRUE_RATE * random.lognormal(-0.125, 0.5, (speakers, 1))), words


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def test_the_true_rate_is_covered_by_resampling_speakers_and_not_utterances():
    random = np.random.default_rng(0)
    sets = [speech(random, 12) for _ in range(300)]
    by_speaker = [rate_interval(errors.sum(1).tolist(), words.sum(1).tolist()) for errors, words in sets]
    by_utterance = [
        rate_interval(errors.ravel().tolist(), words.ravel().tolist()) for errors, words in sets[:60]
    ]
    assert 0.91 <= coverage(by_speaker, TRUE_RATE) <= 0.98
    assert coverage(by_utterance, TRUE_RATE) < 0.8


def test_it_agrees_with_a_plain_bootstrap_in_any_order():
    random = np.random.default_rng(1)
    errors, words = (each.ravel() for each in speech(random, 500, each=1))
    drawn = random.integers(500, size=(4000, 500))
    expected = np.quantile(errors[drawn].sum(1) / words[drawn].sum(1), [0.025, 0.975])
    found = rate_interval(errors.tolist(), words.tolist())
    assert found == pytest.approx(expected, abs=0.001)
    assert found == rate_interval(errors[::-1].tolist(), words[::-1].tolist())


def test_a_million_utterances_need_little_memory_and_give_the_normal_interval():
    errors, words = (each.ravel() for each in speech(np.random.default_rng(2), 1_000_000, each=1))
    counts = errors.tolist(), words.tolist()
    tracemalloc.start()
    found = rate_interval(*counts)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    rate = errors.sum() / words.sum()
    deviation = np.linalg.norm(errors - rate * words) / words.sum()
    assert found == pytest.approx([rate - 1.96 * deviation, rate + 1.96 * deviation], abs=0.2 * deviation)
    assert peak < 10e6


def test_wilsons_ends_are_where_the_score_test_just_rejects():
    for end in wilson_interval(7, 40):
        assert abs(7 / 40 - end) / np.sqrt(end * (1 - end) / 40) == pytest.approx(1.96, abs=1e-4)


def test_no_set_claims_certainty():
    assert wer_interval(["a b"] * 500, ["a b"] * 500) == pytest.approx((0, 3.84 / 1003.84), rel=1e-3)
    assert wer_interval("a b c d", "a b c x") == wilson_interval(1, 4)
    low, high = wer_interval(["a", "", "b"], ["a x y z", "x y", "b"])
    assert low < 5 / 2 < high
    with pytest.raises(InputError, match="2 references but 1 speakers"):
        wer_interval(["a", "b"], ["a", "b"], speakers=["ann"])


@pytest.mark.parametrize(
    ("speaker", "path", "unit"),
    [
        (lambda n: f"s{n % 8}", lambda n: f"{n % 10}.wav", "speakers"),
        (lambda n: f"s{n % 7}", lambda n: f"{n % 10}.wav", "recordings"),
        (lambda n: f"s{n}", lambda n: f"{n % 10}.wav", "recordings"),  # as in GigaSpeech
        (lambda n: f"s{n % 10}" if n else "", lambda n: f"{n}.wav", "utterances"),
        (lambda n: "", lambda n: "talk.wav", "utterances"),
    ],
)
def test_what_is_resampled(speaker, path, unit):
    assert choose_groups([Origin(speaker(n), path(n)) for n in range(40)]).unit == unit


def test_the_p_value_is_that_of_trying_every_swap():
    differences = [3, -1, 2, 2, 0, 5, -2, 1, 1, -1, 4, 0]
    totals = [np.dot(signs, differences) for signs in itertools.product((-1, 1), repeat=len(differences))]
    assert swap_test(differences) == pytest.approx(np.mean(np.abs(totals) >= sum(differences)), abs=0.006)
    assert swap_test([0, 0]) == swap_test([2, -2]) == 1


def test_equal_systems_differ_by_chance_one_time_in_twenty():
    random = np.random.default_rng(3)
    sets = []
    for _ in range(300):
        (first, words), boost = speech(random, 12), random.choice([-1, 1], 12)
        sets.append(((boost * random.binomial(first.sum(1), 0.2)).tolist(), words.sum(1).tolist()))
    assert 0.01 <= np.mean([swap_test(differences) < 0.05 for differences, _ in sets]) <= 0.08
    assert 0.91 <= coverage([difference_interval(*each) for each in sets], 0) <= 0.99


def test_pairing_finds_a_difference_that_the_two_intervals_hide():
    references = ["a b c d"] * 100
    first = ["x y z w" if n < 30 else "a b c d" for n in range(100)]
    second = ["a y z w" if n < 15 else text for n, text in enumerate(first)]
    found = compare(references, first, second)
    assert found.second.wer_interval.high > found.first.wer
    assert found.difference == -15 / 400 and found.interval.high < 0 and found.p_value < 0.001
    # The same gain, but all of it from two of ten speakers.
    assert compare(references, first, second, speakers=[n // 10 for n in range(100)]).p_value > 0.4
    assert compare(["a b"], ["a"], ["a b"]).summary()["difference_interval"] is None
