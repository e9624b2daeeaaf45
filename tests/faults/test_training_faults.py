"""What befalls a training run, for every family, through `train` and `train_lm`.

Tracing is most of the cost, so each run meets several faults, and the tests share the runs.
"""

import signal
import unicodedata
from types import SimpleNamespace

import filelock
import numpy as np
import pytest

from deep_speech.inference.stored import StoredModel
from tests.faults.families import FAMILIES, LMS, NO_DRAWS, RECOGNISERS, training
from tests.faults.processes import Faults, run_with
from tests.support import checkpoint, last_json, log_records, write_rows

EPOCH, BAD_STEP, LAST_STEP = 7, 4, 21
WERS = {7: 1.0, 14: 0.5, 21: 0.23, 28: 0.0}
EVERY_STEP = ("run.checkpoint_minutes=0", "run.patience=null")


def untidy(path, rows):
    """As a spreadsheet exports it, with the accents decomposed and no-break spaces."""
    lines = ["Recordings, March;", " TRANSCRIPT ;Wav_Filename", ";"]
    texts = (unicodedata.normalize("NFD", text).replace(" ", "\xa0") for _, text in rows)
    lines += [f"{text};{audio}" for (audio, _), text in zip(rows, texts, strict=True)]
    path.write_text("\r\n".join(lines), "utf-16", newline="")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def runs(family, recipes, rows, tmp_path_factory):
    """Two runs with dropout and augmentation, whose fourth step has an infinite gradient.

    `whole` is never interrupted, and after three epochs all its steps fail. `resumed` reads an untidy copy of
    the manifest, is killed while it saves the last batch of epoch 2, and ends with epoch 3.
    """
    folder, is_lm = tmp_path_factory.mktemp(family), family in LMS
    listed = [*rows[:50], *[("gone.wav", "go"), (rows[0][0], "go again")] * (not is_lm), *rows[50:]]
    dev, faults = write_rows(folder / "dev.tsv", rows[:5]), {"infinite": (BAD_STEP,), "wers": WERS}

    def arguments(name, manifest, *changes):
        settings = ("batching.size=15", "run.epochs=5", *EVERY_STEP, *changes)
        return training(family, recipes, manifest, dev, folder / name, *settings)

    failing = Faults(**faults | {"infinite": (BAD_STEP, *range(LAST_STEP + 1, 99))})
    whole = run_with(failing, arguments("whole", write_rows(folder / "clean.tsv", listed)))
    limit = "run.epochs=3" if is_lm else "run.wer_threshold=0.23"
    again = arguments("resumed", untidy(folder / "untidy.csv", listed), limit)
    killed = run_with(Faults(**faults, killed=2 * EPOCH), again)
    assert killed.status == -signal.SIGKILL, killed.errors
    resumed = run_with(Faults(**faults), again)
    assert resumed.status == 0, resumed.errors
    return SimpleNamespace(folder=folder, whole=whole, killed=killed, resumed=resumed, arguments=again)


def test_a_run_killed_while_saving_an_epochs_last_batch_ends_with_the_same_weights(runs):
    assert (max(runs.killed.steps), min(runs.resumed.steps)) == (2 * EPOCH, 2 * EPOCH)
    (whole, whole_notes), (resumed, notes) = (checkpoint(runs.folder / name) for name in ("whole", "resumed"))
    np.testing.assert_equal(resumed, whole)
    assert notes["step"] == whole_notes["step"]
    best = [StoredModel.read(runs.folder / name) for name in ("whole", "resumed")]
    assert best[0].digest == best[1].digest
    assert not list(runs.folder.rglob("*.partial"))


def test_each_utterance_is_seen_once_an_epoch_across_the_kill(runs, rows):
    tokenizer, steps = (
        StoredModel.read(runs.folder / "resumed").tokenizer,
        runs.killed.steps | runs.resumed.steps,
    )
    for first in range(1, LAST_STEP, EPOCH):
        seen = [tokens for step in range(first, first + EPOCH) for tokens in steps[step]["tokens"]]
        assert sorted(tokenizer.decode(tokens).strip() for tokens in seen) == sorted(text for _, text in rows)


def test_the_run_stops_at_the_third_evaluation_and_lists_the_rows_that_it_skipped(family, runs):
    result = last_json(runs.resumed.output)
    evaluations = log_records(runs.folder / "resumed", "evaluation")
    assert [record["global_step"] for record in evaluations] == [EPOCH, 2 * EPOCH, result["global_step"]]
    if family in RECOGNISERS:
        assert (result["reached"], result["wer"], result["skipped"]) == (True, 0.23, 2)
        missing, repeated = (runs.folder / "resumed/skipped.txt").read_text().splitlines()
        assert "untidy.csv, row 54" in missing and "gone.wav" in missing
        assert "untidy.csv, row 55" in repeated and "repeats" in repeated


def test_one_infinite_gradient_is_skipped_and_ten_stop_the_run_at_its_last_good_checkpoint(runs):
    folder = runs.folder / "whole"
    assert (runs.whole.status, "not finite in 10 steps" in runs.whole.errors) == (2, True)
    skipped = [record["global_step"] for record in log_records(folder, "skipped_step")]
    assert skipped == [BAD_STEP, *range(LAST_STEP + 1, LAST_STEP + 10)]
    arrays, notes = checkpoint(folder)
    assert (notes["progress"]["step"], notes["step"]["updates"]) == (LAST_STEP, LAST_STEP - 1)
    assert all(np.isfinite(array).all() for array in arrays.values())
    assert StoredModel.read(folder).evaluation["best_step"] == LAST_STEP


def test_no_length_after_the_first_evaluation_causes_a_trace(family, runs):
    steps = runs.whole.steps
    assert steps[1]["graphs"] < steps[2]["graphs"] == steps[EPOCH]["graphs"]
    assert steps[EPOCH + 1]["graphs"] == steps[max(steps)]["graphs"]


def test_the_folder_is_refused_to_another_recipe_and_while_it_is_held(runs, command):
    folder = runs.folder / "resumed"
    before = contents(folder)
    status, _, errors = command(*runs.arguments, "--seed=5")
    assert (status, "another run, which differs in seed" in errors) == (2, True)
    with filelock.FileLock(folder / ".lock"):
        status, _, errors = command(*runs.arguments)
    assert (status, "Another process is training" in errors) == (2, True)
    assert contents(folder) == before


@pytest.fixture(scope="module")
def replicated(family, recipes, rows, tmp_path_factory):
    """Five utterances in batches of four, so that an epoch's last leaves one of two replicas idle.

    One replica goes on for a second epoch, in which the disk fills. Plain SGD shows any difference as it is.
    """
    folder = tmp_path_factory.mktemp(family)
    manifest = write_rows(folder / "rows.tsv", rows[::23])
    optimizer = "kind=sgd schedule=linear warmup_steps=0 warmup_share=0 decay_share=0 learning_rate=1"
    changes = [f"optimizer.{change}" for change in [*optimizer.split(), "clip_norm=0.05"]]
    changes += ["batching.size=4", "batching.sortagrad=true", *NO_DRAWS[family]]
    one, two = (
        training(family, recipes, manifest, manifest, folder / name, *changes, f"run.epochs={epochs}")
        for name, epochs in (("one", 2), ("two", 1))
    )
    return SimpleNamespace(
        folder=folder, one=run_with(Faults(disk_full=4), one), two=run_with(Faults(), two, replicas=2)
    )


def test_two_replicas_give_the_clipped_updates_and_statistics_of_one(replicated):
    one, two = (replicated.folder / name for name in ("one", "two"))
    assert [log_records(folder, "start")[0]["devices"] for folder in (one, two)] == [1, 2]
    norms = [log_records(folder, "train")[0]["gradient_norm"] for folder in (one, two)]
    assert norms[0] == pytest.approx(norms[1], rel=1e-4) and norms[0] > 0.05
    expected, found = checkpoint(one)[0], checkpoint(two)[0]
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-5, err_msg=name)


def test_two_replicas_finish_a_last_batch_of_one_and_score_each_utterance_once(family, replicated, rows):
    assert replicated.two.status == 0, replicated.two.errors
    assert [len(step["tokens"]) for step in replicated.two.steps.values()] == [4, 1]
    assert last_json(replicated.two.output)["sentences" if family in LMS else "utterances"] == 5
    if family in RECOGNISERS:
        lines = (replicated.folder / "two/evaluation/ref.trn").read_text("utf-8").splitlines()
        assert sorted(line.partition(" (")[0] for line in lines) == sorted(text for _, text in rows[::23])


def test_a_full_disk_is_a_clear_error_and_keeps_the_previous_checkpoint(replicated):
    assert (replicated.one.status, "No space left on device" in replicated.one.errors) == (2, True)
    assert checkpoint(replicated.folder / "one")[1]["progress"]["step"] == 2
    assert StoredModel.read(replicated.folder / "one").evaluation["best_step"] == 2
    assert not list(replicated.folder.rglob("*.partial"))
