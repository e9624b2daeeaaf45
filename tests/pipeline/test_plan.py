import itertools
import math

import numpy as np
import pytest

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Batching
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.pieces import split_step
from deep_speech.pipeline.plan import BatchPlan


def as_lists(batches):
    return [batch.tolist() for batch in batches]


@pytest.mark.parametrize("seed", range(80))
def test_every_epoch_holds_each_utterance_once_within_the_limits(seed):
    random = np.random.default_rng(seed)
    durations = random.uniform(0.2, 20, random.integers(1, 300))
    seconds = random.choice([None, 10.0, 60.0])
    config = Batching(
        size=int(random.integers(1, 20)),
        seconds=seconds,
        buckets=random.choice([None, 1, 30]) if seconds else None,
        joined=int(random.integers(1, 4)),
        order=random.choice(["random", "random", "ascending", "descending"]),
        sortagrad=bool(seed % 2),
        bucket_batches=int(random.integers(1, 5)),
    )
    plan = BatchPlan(durations, config, seed)
    for epoch in range(3):
        batches = plan.batches(epoch)
        steps = list(map(as_lists, plan.steps(epoch)))
        assert len(steps) == plan.steps_per_epoch
        assert all(len(step) == config.joined for step in steps[:-1])
        assert list(map(as_lists, plan.steps(epoch, first=2))) == steps[2:]
        shapes = [(len(rows), durations[rows].max()) for rows in batches]
        assert list(zip(*plan.shapes(epoch), strict=True)) == shapes
        assert sorted(np.concatenate(batches)) == list(range(len(durations)))
        assert as_lists(batches) == as_lists(BatchPlan(durations, config, seed).batches(epoch))
        for rows in batches:
            assert len(rows) <= config.size
            assert len(rows) == 1 or len(rows) * durations[rows].max() <= (seconds or np.inf)


def test_sortagrad_ascends_once_and_then_shuffles_the_same_batches():
    durations = np.random.default_rng(0).uniform(1, 9, 103)
    plan = BatchPlan(durations, Batching(size=5), seed=1)
    first, second, third = (as_lists(plan.batches(epoch)) for epoch in range(3))
    assert np.concatenate(first).tolist() == np.argsort(durations).tolist()
    assert first != second != third
    assert sorted(first) == sorted(second)
    assert len({[len(rows) for rows in plan.batches(epoch)].index(3) for epoch in range(9)}) > 1
    assert as_lists(BatchPlan(durations, Batching(size=5), seed=2).batches(1)) != second
    assert as_lists(BatchPlan(durations, Batching(size=5, sortagrad=False), seed=1).batches(0)) != first


def test_buckets_exchange_only_neighbours():
    plan = BatchPlan(np.arange(60.0), Batching(size=4, bucket_batches=3), seed=0)
    assert sorted(map(sorted, as_lists(plan.batches(1)))) != sorted(map(sorted, as_lists(plan.batches(2))))
    assert all(len(set(rows // 12)) == 1 for rows in plan.batches(1))


@pytest.mark.parametrize(
    ("rows", "replicas", "sizes"),
    [(4, 1, [4]), (9, 1, [3, 3, 3]), (5, 2, [3, 2]), (1, 2, [1, 0]), (9, 2, [3, 2, 2, 2])],
)
def test_a_batch_splits_into_even_pieces_that_fit(rows, replicas, sizes):
    pieces = split_step([np.arange(rows)], np.full(rows, 10), piece_seconds=45, replicas=replicas)
    assert list(map(len, pieces)) == sizes
    assert np.concatenate(pieces).tolist() == list(range(rows))


@pytest.mark.parametrize(("order", "batches"), [("ascending", 1), ("descending", -1)])
def test_a_sorted_order_holds_in_every_epoch(order, batches):
    plan = BatchPlan(np.array([3.0, 1, 5, 2, 4]), Batching(size=2, order=order, bucket_batches=2), seed=0)
    assert as_lists(plan.batches(0)) == as_lists(plan.batches(7)) == [[1, 3], [0, 4], [2]][::batches]


def test_log_normal_buckets_fill_to_the_size_of_their_edge_and_change_each_epoch():
    edges = 100 * np.exp([-2 * 0.67448975, -0.67448975, 0])  # the quartiles: 25.95, 50.94 and 100
    durations = np.random.default_rng(0).uniform(1, 110, 500)
    buckets = np.searchsorted(edges, durations)
    plan = BatchPlan(durations, Batching(seconds=100, buckets=3, sortagrad=False), seed=0)
    expected = [
        (bucket, min(size, left))
        for bucket, size in enumerate([3, 1, 1, 1])
        for left in range(np.count_nonzero(buckets == bucket), 0, -size)
    ]
    assert sorted((*set(buckets[rows]), len(rows)) for rows in plan.batches(0)) == sorted(expected)
    assert sorted(map(sorted, as_lists(plan.batches(0)))) != sorted(map(sorted, as_lists(plan.batches(1))))


@pytest.mark.parametrize("seed", range(10))
def test_an_element_batch_closes_as_soon_as_it_exceeds_the_budget(seed):
    random = np.random.default_rng(seed)
    durations = random.uniform(0.1, 20, 200)
    elements = (durations * 100).astype(int) + 50 * random.integers(0, 9, 200)
    config = Batching(size=int(random.integers(3, 40)), elements=int(random.integers(500, 20_000)))
    expected = [[]]
    for row in np.argsort(durations):
        expected[-1].append(row)
        if len(expected[-1]) * elements[row] > config.elements or len(expected[-1]) == config.size:
            expected.append([])
    assert as_lists(BatchPlan(durations, config, seed, elements).batches(0)) == list(filter(None, expected))


@pytest.mark.parametrize("keys", [{"buckets": 5}, {"elements": 100, "seconds": 5}])
def test_budgets_that_do_not_go_together_are_refused(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        Batching(**keys)


@pytest.mark.parametrize(("replicas", "piece_seconds"), list(itertools.product([1, 3, 4], [1, 25, math.inf])))
def test_joined_batches_stay_apart_and_are_cut_no_more_than_needed(replicas, piece_seconds):
    durations = np.repeat([2.0, 10, 5], [20, 4, 8])
    batches = np.split(np.arange(32), [20, 24])
    pieces = split_step(batches, durations, piece_seconds, replicas)
    assert np.concatenate(pieces).tolist() == list(range(32))
    assert len(pieces) == replicas * math.ceil({1: 32, 25: 6, math.inf: 3}[piece_seconds] / replicas)
    for rows in pieces:
        assert len(rows) <= 1 or (len(set(durations[rows])) == 1 and durations[rows].sum() <= piece_seconds)


def test_thousands_of_lengths_give_few_shapes_and_little_padding():
    shapes = {length: pad([np.ones(length)])[0].shape[1] for length in range(1, 3000)}
    assert len(set(shapes.values())) < 150
    assert all(length <= padded <= length * 17 / 16 for length, padded in shapes.items())
