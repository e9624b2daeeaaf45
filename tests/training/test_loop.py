"""The loop through `train`, on this process's two replicas."""

import dataclasses
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf

import deep_speech
from deep_speech.ds2.model import DeepSpeech2
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.loading import PieceLoader
from deep_speech.training import loop, validation
from deep_speech.training.step import TrainingStep
from tests.support import TINY, checkpoint, data_flags, demo_rows, last_json, log_records

RUN = Path("run")


@pytest.fixture
def train(command, tmp_path):
    """Five training utterances, so each epoch ends in a batch of one, which leaves a replica idle."""
    return lambda *flags, rows=5: command(
        "train", *TINY, *data_flags(tmp_path, rows, 5), f"--model_dir={RUN}", *flags
    )


def script_wers(monkeypatch, wers):
    evaluate, wers = validation.evaluate, iter(wers)

    def scripted(*arguments, **options):
        scores = evaluate(*arguments, **options)
        others = (0,) * (scores.utterances - 1)
        errors = round(100 * next(wers)), *others
        return dataclasses.replace(scores, utterance_words=(100, *others), utterance_errors=errors)

    monkeypatch.setattr(validation, "evaluate", scripted)


def test_training_stops_at_the_threshold_and_goes_on_for_a_lower_one(train, monkeypatch):
    script_wers(monkeypatch, [1.0, 0.5, 0.23, 0.4, 0.3])
    for _ in range(2):  # the second time, there is nothing left to do and no time is charged
        status, output, _ = train("--wer_threshold=0.23")
        result = last_json(output)
        assert (status, result["reached"], result["wer"], result["global_step"]) == (0, True, 0.23, 6)
    assert [result["seconds"]] == [record["seconds"] for record in log_records(RUN, "stop")]
    assert result["utterances"] == 5
    best = (RUN / "best" / "weights.safetensors").read_bytes()

    status, output, _ = train("--wer_threshold=0.1", "--train_epochs=5")
    result = last_json(output)
    assert (status, result["reached"], result["wer"], result["global_step"]) == (0, False, 0.23, 10)
    assert (RUN / "best" / "weights.safetensors").read_bytes() == best


def test_deleting_the_checkpoint_or_the_best_model_costs_nothing_else(train, monkeypatch):
    script_wers(monkeypatch, [0.5, 0.9, 0.7])
    train("--train_epochs=1")
    (RUN / "checkpoint.safetensors").unlink()
    _, output, errors = train("--train_epochs=2", "--epochs_between_evals=2")
    assert "starts over" in errors
    assert last_json(output)["wer"] == StoredModel.read(RUN).evaluation["wer"] == 0.5
    shutil.rmtree(RUN / "best")
    assert last_json(train("--train_epochs=2")[1])["wer"] == StoredModel.read(RUN).evaluation["wer"] == 0.7


def test_a_signal_during_an_evaluation_stops_at_its_next_batch_with_the_epoch_saved(train, monkeypatch):
    batches, hypotheses = [], DeepSpeech2.hypotheses

    def signalling(*arguments):
        batches.append(checkpoint(RUN)[1]["progress"]["step"])
        signal.raise_signal(signal.SIGTERM)
        return hypotheses(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(DeepSpeech2, "hypotheses", signalling)
        patch.setattr("deep_speech.inference.batches.DEFAULT_BATCH_SIZE", 1)
        status, output, _ = train("--train_epochs=1")
    assert (status, batches, last_json(output)["wer"]) == (143, [2], None)
    assert last_json(train("--train_epochs=1")[1])["best_step"] == 2


def test_every_epoch_runs_between_evaluations_and_is_logged(train):
    assert train("--train_epochs=5", "--epochs_between_evals=2", "--beam_size=3")[0] == 0
    assert [record["epoch"] for record in log_records(RUN, "evaluation")] == [2, 4, 5]
    assert log_records(RUN, "start")[0]["devices"] == 2
    assert all(0 <= record["input_wait_share"] <= 1 for record in log_records(RUN, "train"))
    (events,) = (RUN / "tensorboard").iterdir()
    values = [
        value for event in tf.compat.v1.train.summary_iterator(str(events)) for value in event.summary.value
    ]
    curve = [float(tf.make_ndarray(value.tensor)) for value in values if value.tag == "evaluation/wer"]
    assert curve == pytest.approx([record["wer"] for record in log_records(RUN, "evaluation")])
    assert {value.metadata.plugin_data.plugin_name for value in values} == {"scalars"}


def test_with_max_minutes_the_rate_follows_the_clock_and_the_run_ends_scored(train, monkeypatch):
    monkeypatch.setattr(loop.Trainer, "seconds", lambda self: 1000.0 * self.progress.step)
    rates, real = [], TrainingStep.__call__

    def noting(self, rounds, step, rate, *others):
        rates.append(rate)
        return real(self, rounds, step, rate, *others)

    monkeypatch.setattr(TrainingStep, "__call__", noting)
    status, output, _ = train("--max_minutes=150", "--learning_rate=0.01", "--set=optimizer.warmup_steps=0")
    assert (status, last_json(output)["global_step"]) == (0, 9)
    assert rates == pytest.approx([0.01 * min(1, 2 - step / 4.5) for step in range(9)], abs=1e-4)
    assert log_records(RUN, "evaluation")[-1]["global_step"] == 9


def test_audio_damaged_between_its_ends_costs_its_row_alone(train, tmp_path):
    soundfile.write(tmp_path / "nan.wav", np.r_[np.ones(8000), np.nan, np.ones(8000)] / 2, 16000, "FLOAT")
    status, output, _ = train(
        "--train_epochs=1", rows=[*demo_rows("train", 40), ("nan.wav", "go"), ("gone.wav", "go")]
    )
    assert (status, last_json(output)["skipped"]) == (0, 2)
    assert [name in (RUN / "skipped.txt").read_text() for name in ("nan.wav", "gone.wav")] == [True, True]


def test_a_run_that_damaged_audio_ends_leaves_weights_to_start_from(train, tmp_path):
    soundfile.write(tmp_path / "nan.wav", np.r_[np.ones(80000), np.nan] / 2, 16000, "FLOAT")
    status, _, errors = train(rows=[*demo_rows("train", 8), ("nan.wav", "go")])
    assert (status, "1 of 9 training rows" in errors) == (2, True)
    assert StoredModel.read(RUN).evaluation is None


def test_fit_starts_from_another_model_and_adds_new_characters(demo_model, tmp_path):
    start = StoredModel.read(demo_model)
    rows = demo_rows("train", 30)
    data_flags(tmp_path, [(path, f"{text} é") for path, text in rows], 1)
    result = deep_speech.fit(
        init_from=demo_model,
        train_data_dir=tmp_path / "train.tsv",
        model_dir=tmp_path / "run",
        train_epochs=1,
        learning_rate=1e-9,
    )
    tuned = StoredModel.read(result.model_dir)
    assert set(tuned.tokenizer.symbols) == {*start.tokenizer.symbols, "é"}
    assert (tmp_path / "run" / "held_out" / "dev.tsv").exists()
    for symbol in ("a", " "):
        old, new = (
            model.weights["ds2/output/kernel"][:, model.tokenizer.symbols.index(symbol)]
            for model in (start, tuned)
        )
        np.testing.assert_allclose(new, old, atol=1e-6)
    assert result.best["cer"] < 0.5


def test_more_gpus_than_there_are_is_refused(train):
    status, _, errors = train("--num_gpus=64")
    assert status == 2
    assert "TensorFlow sees 0" in errors


def test_kept_features_are_let_go_when_training_ends(command, tmp_path, monkeypatch):
    held, assemble = {}, PieceLoader._assemble

    def counting(loader, *arguments):
        batch = assemble(loader, *arguments)
        held[loader] = max(held.get(loader, 0), len(loader._kept))
        return batch

    monkeypatch.setattr(PieceLoader, "_assemble", counting)
    flags = *data_flags(tmp_path, 8, 2), f"--model_dir={tmp_path / 'run'}", "--train_epochs=1"
    assert command("train", *TINY, *flags)[0] == 0
    assert [(most, len(loader._kept)) for loader, most in held.items()] == [(8, 0)]
