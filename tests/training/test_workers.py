"""What workers agree on, with threads in the place of machines."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.errors import InputError
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import read_manifests
from deep_speech.inference.transcripts import Transcript
from deep_speech.pipeline.dataset import TrainingData
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.text.vocabulary import Vocabulary
from deep_speech.training import run_folder, validation
from deep_speech.training.checkpoint import Progress, restore_checkpoint, save_checkpoint
from deep_speech.training.identity import Identity
from deep_speech.training.signals import Interrupted
from deep_speech.training.step import StepState
from deep_speech.training.workers import Workers
from tests.support import demo_rows, small_recipe, write_rows


def on_workers(work, count=2):
    """What each worker returns, or the InputError that it raises."""
    posted, barrier = [None] * count, threading.Barrier(count, timeout=60)

    def exchange(rank, message):
        posted[rank] = json.dumps(message)
        barrier.wait()
        messages = list(map(json.loads, posted))
        barrier.wait()
        return messages

    def run(rank):
        try:
            return work(Workers(rank, count, partial(exchange, rank)))
        except InputError as error:
            return error

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def step_with(weight):
    return SimpleNamespace(updater=SimpleNamespace(variables={"w": tf.Variable(weight)}), state=StepState())


@pytest.fixture
def rows(tmp_path):
    return audit(read_manifests([write_rows(tmp_path / "rows.tsv", demo_rows("train", 7))]))[0]


@pytest.mark.parametrize("signalled", [{1}, {0, 2}])
def test_a_signal_to_some_stops_all_at_one_exchange(signalled):
    def work(workers):
        try:
            for step in range(9):
                if step == 4 and workers.rank in signalled:
                    raise Interrupted(signal.SIGTERM)
                workers.wait()
        except Interrupted as interruption:
            workers.relay(interruption)
            return workers.gather([step, interruption.signal_number])

    assert on_workers(work, 3) == [[[4, signal.SIGTERM]] * 3] * 3


def test_another_recipe_or_other_data_is_refused_before_anything_is_written(tmp_path):
    def work(workers):
        recipe = small_recipe("ds2", {"seed": workers.rank, "run.model_dir": str(tmp_path / "run")})
        with run_folder.claimed(Identity(recipe, str(workers.rank) * 64, None), workers):
            pass

    for error in on_workers(work):
        assert "Worker 1 differs from the chief in seed (1 against 0), the data. " in str(error)
    assert not (tmp_path / "run").exists()


def test_a_worker_with_a_folder_of_its_own_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "VISIBLE_SECONDS", 0)
    for rank in "01":
        (tmp_path / rank).mkdir()
    for error in on_workers(lambda workers: run_folder._check_shared(tmp_path / str(workers.rank), workers)):
        assert "Worker 1 does not see the chief's run folder" in str(error)
    assert not list((tmp_path / "0").iterdir())


def test_weights_that_have_drifted_apart_become_the_chiefs_at_a_checkpoint(tmp_path, caplog):
    steps = [step_with(1.0), step_with(1.0000001)]
    on_workers(lambda workers: save_checkpoint(tmp_path, steps[workers.rank], Progress(3), workers))
    assert [float(step.updater.variables["w"]) for step in steps] == [1, 1]
    assert "weights differ" in caplog.text

    places = [tmp_path, tmp_path / "stale"]
    for error in on_workers(
        lambda workers: restore_checkpoint(places[workers.rank], step_with(0.0), workers)
    ):
        assert "its step (0 against 3), its weights." in str(error)


@pytest.mark.parametrize("count", [3, 9])
def test_each_dev_row_is_decoded_once_whatever_the_order_of_the_manifests(rows, count):
    decoded = []
    tokenizer = Vocabulary.from_texts(rows["transcript"].tolist())
    recognizer = SimpleNamespace(recipe=small_recipe("ds2"), tokenizer=tokenizer)

    def decode(share):
        decoded.extend(share["id"])
        return [[Transcript(text)] for text in share["transcript"]]

    def work(workers):
        shuffled = rows.sample(frac=1, random_state=workers.rank, ignore_index=True)
        scores = validation.evaluate(recognizer, shuffled, decode, workers)
        return scores.utterances, scores.word_errors

    assert on_workers(work, count) == [(7, 0)] * count
    assert sorted(decoded) == sorted(rows["id"])


def test_a_worker_reads_the_audio_of_its_own_replicas_alone(rows, monkeypatch):
    """One batch of seven rows on four replicas, over and over."""
    recipe = small_recipe("ds2", {"batching.size": 7, "batching.order": "ascending"})
    tokenizer = Vocabulary.from_texts(rows["transcript"].tolist())
    read, real = set(), AudioSpans.read
    monkeypatch.setattr(AudioSpans, "read", lambda self, row: read.add(int(row)) or real(self, row))
    steps = TrainingData(rows, tokenizer, recipe, 4, 1e9, own_replicas=range(2, 4)).steps(0)
    ((third, fourth),) = next(steps).rounds()
    assert (len(third.lengths), len(fourth.lengths)) == (2, 1)
    assert read == set(np.argsort(rows["duration"].to_numpy(), kind="stable")[4:])
