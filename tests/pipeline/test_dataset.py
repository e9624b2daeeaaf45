import itertools

import numpy as np
import pytest

from deep_speech.pipeline import utterances
from deep_speech.pipeline.dataset import TrainingData
from deep_speech.training.corpus import prepare_corpus
from tests.support import demo_rows, small_recipe, write_rows

ROWS, STEPS_PER_EPOCH = 10, 3


@pytest.fixture
def training_data(tmp_path):
    paths = {
        f"data.{key}": write_rows(tmp_path / key, demo_rows(split, ROWS))
        for key, split in [("train", "train"), ("eval", "dev")]
    }
    recipe = small_recipe("ds2_fast", {"batching.size": 4, "augmentation.speeds": [0.9, 1, 1.1], **paths})
    corpus = prepare_corpus(recipe)
    return lambda replicas=1, piece_bytes=1e9: TrainingData(
        corpus.train, corpus.tokenizer, recipe, replicas, piece_bytes
    )


def read_steps(data, first, count):
    """For each step, its utterances as (tokens, features) without their padding."""
    return [
        [
            (
                tuple(batch.tokens[row, : batch.token_lengths[row]].numpy()),
                batch.features[row, :length].numpy(),
            )
            for batches in step.rounds()
            for batch in batches
            for row, length in enumerate(batch.lengths)
            if length
        ]
        for step in itertools.islice(data.steps(first), count)
    ]


def assert_same(steps, expected, tolerance=0):
    for found, wanted in zip(itertools.chain(*steps), itertools.chain(*expected), strict=True):
        assert found[0] == wanted[0]
        np.testing.assert_allclose(found[1], wanted[1], atol=tolerance, rtol=0)


def test_each_epoch_holds_every_utterance_once_and_augments_it_anew(training_data):
    steps = read_steps(training_data(), 0, 2 * STEPS_PER_EPOCH)
    first, second = (list(itertools.chain(*steps[at : at + STEPS_PER_EPOCH])) for at in (0, STEPS_PER_EPOCH))
    assert len(first) == len(second) == ROWS
    assert dict(first).keys() == dict(second).keys()
    assert not any(np.array_equal(features, dict(second)[tokens]) for tokens, features in first)


def test_a_row_that_reads_again_is_no_longer_listed_as_unreadable(training_data):
    data = training_data()
    data.unreadable[3] = "it was away"
    read_steps(data, 0, STEPS_PER_EPOCH)
    assert not data.unreadable


def test_a_later_start_gives_the_same_batches(training_data):
    assert_same(read_steps(training_data(), 4, 4), read_steps(training_data(), 0, 8)[4:])


def test_a_later_start_reads_no_skipped_audio(training_data, monkeypatch):
    data, read, real_read = training_data(), [], utterances.AudioSpans.read
    monkeypatch.setattr(
        utterances.AudioSpans, "read", lambda self, row: read.append(row) or real_read(self, row)
    )
    read_steps(data, 3000, 1)
    assert 0 < len(read) <= 4 * 8  # one batch, and those loaded ahead


@pytest.mark.parametrize(("replicas", "piece_bytes", "rounds"), [(3, 1e9, 1), (1, 1, 4), (2, 1, 2)])
def test_splitting_a_batch_does_not_change_its_utterances(training_data, replicas, piece_bytes, rounds):
    split = training_data(replicas, piece_bytes)
    assert split.rounds_at_most() == rounds
    assert_same(read_steps(split, 0, 4), read_steps(training_data(), 0, 4), tolerance=1e-4)
