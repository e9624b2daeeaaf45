import itertools

import numpy as np
import pytest
import tensorflow as tf

from seq2seq.search.ctc_prefix import CtcPrefixScorer
from tests.seq2seq.search.toys import Classes, log_softmax, spellings


def gains_along(log_probabilities, classes, text, window=None, padding=0):
    """For each prefix of `text`, the empty one first, what each class would gain: [len(text) + 1, V]."""
    padded = np.pad(log_probabilities, [[0, padding], [0, 0]], constant_values=np.nan)
    scorer = CtcPrefixScorer(
        tf.constant([padded], tf.float32), tf.constant([len(log_probabilities)]), classes
    )
    frames = scorer.real_frames if window is None else scorer.window(*tf.constant(window)[:, None])
    prefixes, newest = scorer.start(1), tf.constant([[classes.start]])
    rows = [scorer.gains(prefixes, newest, frames)]
    for token in text:
        before, newest = newest, tf.constant([[token]])
        prefixes = scorer.extend(
            prefixes, tf.constant([[0]]), newest, newest == before, rows[-1][..., token], frames
        )
        rows.append(scorer.gains(prefixes, newest, frames))
    return np.concatenate(rows)[:, 0].astype(np.float64)


def scores_after(log_probabilities, classes, text, **options):
    """log ψ(text + c) for every c."""
    gains = gains_along(log_probabilities, classes, text, **options)
    return gains[range(len(text)), list(text)].sum() + gains[-1]


def by_recursion(log_y, classes, text, first=0, stop=None):
    """The same from the textbook recursion in float64, a frame at a time, over frames [first, stop)."""
    frames, size = log_y.shape
    sounding, silent = np.full(frames + 1, -np.inf), np.r_[0, np.cumsum(log_y[:, classes.blank])]
    for last, token in zip([None, *text], [*text, None], strict=True):
        n, b = np.full((2, frames + 1, size), -np.inf)
        scores = np.full(size, -np.inf)
        for t in range(first, stop or frames):
            ready = np.where(np.arange(size) == last, silent[t], np.logaddexp(silent[t], sounding[t]))
            n[t + 1] = np.logaddexp(n[t], ready) + log_y[t]
            b[t + 1] = np.logaddexp(n[t], b[t]) + log_y[t, classes.blank]
            scores = np.logaddexp(scores, ready + log_y[t])
        if token is not None:
            sounding, silent = n[:, token], b[:, token]
    scores[classes.end] = np.logaddexp(sounding[-1], silent[-1])
    return scores


@pytest.mark.parametrize(
    "classes", [Classes(5), Classes(3, 0, 0, 0), Classes(4, 0, 3, 3), Classes(3, 2, 2, 2)]
)
def test_scores_equal_sums_over_all_paths(classes):
    log_y = log_softmax(2 * np.random.default_rng(classes.size).normal(size=(4, classes.size)))
    totals = spellings(log_y, classes.blank)
    for text in [(), *itertools.product(classes.ordinary, repeat=2), (classes.ordinary[0],)]:
        scores = scores_after(log_y, classes, text, padding=2)
        assert scores[classes.end] == pytest.approx(totals[text], abs=1e-4)
        for token in classes.ordinary:
            begun = [total for other, total in totals.items() if other[: len(text) + 1] == (*text, token)]
            assert scores[token] == pytest.approx(np.logaddexp.reduce([-np.inf, *begun]), abs=1e-4)


@pytest.mark.parametrize(("spread", "peak"), [(1, 0), (8, 0), (3, 30), (3, 75)])
def test_scores_stay_exact_over_many_frames(spread, peak):
    """Flat or peaked, and along a text that the posteriors do not favour."""
    random, classes = np.random.default_rng(peak), Classes(30)
    logits = spread * random.normal(size=(300, classes.size))
    logits[range(300), np.where(random.random(300) < 0.8, 0, random.integers(3, 30, 300))] += peak
    log_y = log_softmax(logits).astype(np.float32).astype(np.float64)
    text = [*random.integers(3, 30, 6).tolist(), 7, 7]
    expected = by_recursion(log_y, classes, text)
    np.testing.assert_allclose(scores_after(log_y, classes, text)[2:], expected[2:], rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize(("first", "stop"), [(-3, 7), (3, 9), (4, 12)])
def test_a_window_keeps_tokens_inside_it(first, stop):
    classes = Classes(6)
    log_y = log_softmax(np.random.default_rng(stop).normal(size=(12, 6)))
    for text in [], [3], [4, 4]:
        expected = by_recursion(log_y, classes, text, max(first, 0), stop)
        np.testing.assert_allclose(
            scores_after(log_y, classes, text, window=[first, stop])[2:], expected[2:], atol=1e-4
        )


def test_posteriors_of_zero_give_no_nan():
    log_y = np.where(np.eye(5)[[3, 0, 3, 4]] > 0, 0, -np.inf)
    gains = gains_along(log_y, Classes(5), [3, 3, 4])
    assert not np.isnan(gains).any()
    np.testing.assert_allclose(gains[range(4), [3, 3, 4, 2]], 0, atol=1e-4)
