import gc
from collections import defaultdict
from itertools import groupby, product
from types import SimpleNamespace

import numpy as np
import pytest

from deep_speech.core.recipe import MAX_BEAM_SIZE, Search
from deep_speech.ctc.beam import prefix_beam_search
from deep_speech.ctc.decoding import ctc_hypotheses, frames_needed


def log_softmax(logits):
    return (logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)).astype(np.float32)


def collapse(path, blank):
    return tuple(label for label, _ in groupby(path) if label != blank)


def decode(log_probs, lengths, blank, beam_size):
    search = Search(beam_size, beam_margin=25)
    return [
        best.tokens for best, *_ in ctc_hypotheses(log_probs, lengths, SimpleNamespace(blank=blank), search)
    ]


def decode_one(log_probs, blank, beam_size):
    return decode(log_probs[None], [len(log_probs)], blank, beam_size)[0]


def brute_force(log_probs, blank):
    probs = np.exp(log_probs.astype(float))
    totals = defaultdict(float)
    for path in product(range(probs.shape[1]), repeat=len(probs)):
        totals[collapse(path, blank)] += probs[range(len(probs)), path].prod()
    return list(max(totals, key=totals.get))


def plain_beam_search(log_probs, blank, beam_size):
    """Whole prefixes in a dictionary, with no shortlist and no skipped frames."""
    beam = {(): (1.0, 0.0)}
    for probs in np.exp(log_probs.astype(float)):
        following = defaultdict(lambda: [0.0, 0.0])
        for prefix, (ends_blank, ends_label) in beam.items():
            for label, prob in enumerate(probs):
                if label == blank:
                    following[prefix][0] += (ends_blank + ends_label) * prob
                elif prefix[-1:] == (label,):
                    following[prefix][1] += ends_label * prob
                    following[*prefix, label][1] += ends_blank * prob
                else:
                    following[*prefix, label][1] += (ends_blank + ends_label) * prob
        beam = dict(sorted(following.items(), key=lambda item: -sum(item[1]))[:beam_size])
    return list(next(iter(beam)))


@pytest.mark.parametrize("beam_size", [1, 2, 100])
@pytest.mark.parametrize("sharpness", [4, 30, 1000])
@pytest.mark.parametrize(("frames", "text"), [("mos_s", "moss"), ("_mmoss__", "mos"), ("___", "")])
def test_runs_merge_unless_a_blank_parts_them(frames, text, sharpness, beam_size):
    symbols = "mos_"
    log_probs = log_softmax(sharpness * np.eye(4)[[symbols.index(symbol) for symbol in frames]])
    assert "".join(symbols[label] for label in decode_one(log_probs, 3, beam_size)) == text


def test_beam_sums_the_alignments_that_greedy_sees_one_by_one():
    log_probs = np.log(np.float32([[0.4, 0.6], [0.4, 0.6]]))  # "a" has 0.64 in all, nothing has 0.36
    assert decode_one(log_probs, 1, 1) == []
    assert decode_one(log_probs, 1, 2) == [0]


@pytest.mark.parametrize("seed", range(40))
def test_wide_beam_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    frames, classes = rng.integers(1, 7), rng.integers(2, 5)
    log_probs, blank = log_softmax(rng.normal(size=(frames, classes))), rng.integers(classes)
    assert decode_one(log_probs, blank, MAX_BEAM_SIZE) == brute_force(log_probs, blank)


@pytest.mark.parametrize("seed", range(60))
def test_narrow_beam_equals_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    classes, beam_size = rng.choice([3, 6, 20]), rng.choice([2, 3, 8])
    logits, blank = 1.5 * rng.normal(size=(40, classes)), rng.integers(classes)
    logits[rng.random(40) < 0.3, blank] += 40
    log_probs = log_softmax(logits)
    assert decode_one(log_probs, blank, beam_size) == plain_beam_search(log_probs, blank, beam_size)


def test_greedy_collapses_the_best_path():
    log_probs = log_softmax(np.random.default_rng(0).normal(size=(200, 3)))
    assert tuple(decode_one(log_probs, 0, 1)) == collapse(log_probs.argmax(axis=1), 0)


@pytest.mark.parametrize("beam_size", [1, 4, 50])
@pytest.mark.parametrize("batch_size", [1, 2, 8])
def test_padding_and_neighbours_change_nothing(batch_size, beam_size):
    rng = np.random.default_rng(1)
    log_probs, lengths = log_softmax(rng.normal(size=(8, 20, 5))), np.array([20, 0, 1, 7, 13, 2, 19, 5])
    alone = [decode_one(row[:length], 4, beam_size) for row, length in zip(log_probs, lengths, strict=True)]
    together = []
    for start in range(0, 8, batch_size):
        together += decode(log_probs[start:][:batch_size], lengths[start:][:batch_size], 4, beam_size)
    assert together == alone
    assert all(type(label) is int and label != 4 for labels in together for label in labels)


@pytest.mark.parametrize("beam_size", [1, 8])
def test_no_frames_give_no_labels(beam_size):
    assert decode(np.zeros((2, 0, 5), np.float32), [0, 0], 4, beam_size) == [[], []]
    assert decode(np.zeros((0, 3, 5), np.float32), [], 4, beam_size) == []


def test_beam_survives_a_diverged_model():
    assert decode_one(np.full((5, 3), np.nan, np.float32), 2, 4) == []


def test_a_long_utterance_does_not_underflow():
    path = np.tile(np.arange(9), 400)  # its probability is about 1e-1250
    log_probs = log_softmax(2.0 * np.eye(10)[path] - 50 * np.eye(10)[9])
    labels = decode_one(log_probs, 9, 2)
    assert labels == path.tolist()


def test_a_large_vocabulary_is_shortlisted_without_loss():
    rng = np.random.default_rng(0)
    labels = rng.permutation(499)[:12]
    log_probs = log_softmax(rng.normal(size=(12, 500)) + 6 * np.eye(500)[labels])
    assert decode_one(log_probs, 499, 4) == plain_beam_search(log_probs, 499, 4)


def test_the_margin_drops_what_is_far_behind():
    log_probs, classes = np.log(np.float32([[[0.9, 0.09, 0.009, 0.001]]])), SimpleNamespace(blank=3)
    (found,) = ctc_hypotheses(log_probs, [1], classes, Search(beam_size=9, beam_margin=np.log(200)))
    assert [each.tokens for each in found] == [[0], [1], [2]]
    assert np.exp([each.score for each in found]) == pytest.approx([0.9, 0.09, 0.009])


def test_frames_needed_is_the_length_of_the_shortest_alignment():
    shortest = {}
    for frames in range(8):
        for path in product(range(3), repeat=frames):
            shortest.setdefault(collapse(path, 2), frames)
    assert {labels: frames_needed(labels) for labels in shortest} == shortest
    assert frames_needed(np.frombuffer(b"hello", np.uint8)) == 6


@pytest.mark.parametrize("was_enabled", [True, False])
def test_a_search_leaves_the_collector_as_it_was_and_nothing_for_it(was_enabled):
    log_probs = np.log(np.random.default_rng(0).dirichlet(np.ones(5), 30))
    gc.collect()
    (gc.enable if was_enabled else gc.disable)()
    try:
        prefix_beam_search(log_probs, 0, Search(beam_size=4))
        assert (gc.isenabled(), gc.collect()) == (was_enabled, 0)
    finally:
        gc.enable()
