import shutil

import numpy as np
import pytest
import soundfile

from deep_speech.core.errors import InputError
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.options import resolve_recipe
from deep_speech.training.run_folder import Identity, claimed
from tests.support import demo_rows, write_rows


def recipe_for(folder, train, dev=None, name="ds2", **options):
    options["train_data_dir"] = write_rows(folder / "train.tsv", train)
    if dev:
        options["eval_data_dir"] = write_rows(folder / "dev.tsv", dev)
    return resolve_recipe(name, options, {})


def noise_file(path, seconds, seed=0):
    soundfile.write(path, np.random.default_rng(seed).uniform(-0.5, 0.5, round(16000 * seconds)), 16000)
    return path


def test_a_few_unusable_rows_are_skipped_each_with_its_row_and_reason(tmp_path):
    bad = [
        ("nowhere.wav", "go"),
        (noise_file(tmp_path / "digits.wav", 2), "room 7"),
        (noise_file(tmp_path / "short.wav", 0.2), "hello"),
        (noise_file(tmp_path / "wordless.wav", 1), "..."),
    ]
    fits = (noise_file(tmp_path / "fits.wav", 0.22), "Hello!")
    corpus = prepare_corpus(recipe_for(tmp_path, [*bad, fits, *demo_rows("train", 80)], demo_rows("dev", 2)))
    assert len(corpus.train) == 81
    assert corpus.train["tokens"][corpus.train["transcript"] == "Hello!"].tolist() == [5]
    reasons = ["does not exist", "'7' (U+0037)", "5 output frames and needs 6", "no words"]
    for row, (problem, reason) in enumerate(zip(corpus.skipped, reasons, strict=True), start=2):
        assert problem.location.endswith(f"train.tsv, row {row}")
        assert reason in problem.reason


def test_more_than_five_percent_unusable_is_refused_with_every_kind_named(tmp_path):
    rows = demo_rows("train", 20)
    with pytest.raises(InputError, match=r"(?s)2 of 22.*does not exist.*repeats"):
        prepare_corpus(recipe_for(tmp_path, [("nowhere.wav", "go"), *rows, rows[0]], demo_rows("dev", 2)))


def test_a_dev_row_is_refused_if_unreadable_and_otherwise_kept(tmp_path, caplog):
    train, odd = demo_rows("train", 5), (noise_file(tmp_path / "odd.flac", 0.1), "привет, far too many words")
    assert len(prepare_corpus(recipe_for(tmp_path, train, [odd, train[0]])).dev) == 2
    assert "U+043F" in caplog.text
    assert "1 of 2 dev utterances are also trained on" in caplog.text

    damaged = bytearray(noise_file(tmp_path / "damaged.flac", 5).read_bytes())
    damaged[20_000:40_000] = bytes(20_000)
    (tmp_path / "damaged.flac").write_bytes(damaged)
    with pytest.raises(InputError, match=r"dev.tsv, row 3.*damaged.flac"):
        prepare_corpus(recipe_for(tmp_path, train, [odd, ("damaged.flac", "go")]))


def test_the_fast_recipe_takes_its_alphabet_from_the_usable_training_text(tmp_path):
    rows = [(path, "Да, ü!") for path, _ in demo_rows("train", 30)] + [("nowhere.wav", "z")]
    corpus = prepare_corpus(recipe_for(tmp_path, rows, demo_rows("dev", 2), name="ds2_fast"))
    assert corpus.tokenizer.symbols == (" ", "ü", "а", "д")


def test_without_a_dev_set_recordings_are_held_out(tmp_path):
    corpus = prepare_corpus(recipe_for(tmp_path, demo_rows("train", 40)))
    assert corpus.is_held_out
    assert len(corpus.train) + len(corpus.dev) == 40
    assert set(corpus.train["path"]).isdisjoint(corpus.dev["path"])


def test_a_row_without_words_is_skipped_and_never_held_out(tmp_path):
    rows = demo_rows("train", 40)
    held = prepare_corpus(recipe_for(tmp_path, rows)).dev["path"][0]
    corpus = prepare_corpus(
        recipe_for(tmp_path, [(path, "?" if path == held else text) for path, text in rows])
    )
    assert [problem.reason for problem in corpus.skipped] == ["the transcript has no words."]
    assert held not in {*corpus.dev["path"], *corpus.train["path"]}


def test_the_same_command_on_changed_data_says_that_it_starts_afresh(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    with claimed(Identity(resolve_recipe(None, {}, {}), "before", None)) as earlier:
        assert not caplog.text
    with claimed(Identity(resolve_recipe(None, {}, {}), "after", None)):
        assert f"--init_from={earlier}" in caplog.text


def test_without_any_data_the_download_and_the_demo_are_named(tmp_path):
    with pytest.raises(InputError, match=r"(?s)--demo.*download --train_only"):
        prepare_corpus(resolve_recipe(None, {"data_dir": tmp_path}, {}))


def test_a_run_is_its_recipe_seed_and_data_wherever_they_lie(tmp_path):
    def folder_of(home, rows, **options):
        recipe = recipe_for(home, rows, demo_rows("dev", 2), **options)
        return Identity(recipe, prepare_corpus(recipe).fingerprint(), None).folder()

    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    rows = [(noise_file(here / f"{n}.wav", 1, n).name, "go") for n in range(3)]
    first = folder_of(here, rows)
    shutil.copytree(here, there)
    assert (
        folder_of(there, rows[::-1], wer_threshold=0.1, train_epochs=99, max_minutes=5, num_gpus=0) == first
    )
    others = [
        folder_of(here, rows, seed=2),
        folder_of(here, rows, learning_rate=1),
        folder_of(here, [*rows[1:], ("0.wav", "no")]),
    ]
    noise_file(there / "0.wav", 1, seed=9)
    assert len({first, *others, folder_of(there, rows)}) == 5


def test_a_folder_in_use_or_holding_something_else_is_refused_and_left_alone(tmp_path):
    def identity(folder="run", **options):
        return Identity(resolve_recipe(None, {"model_dir": tmp_path / folder, **options}, {}), "data", None)

    with claimed(identity()), pytest.raises(InputError, match="Another process"), claimed(identity()):
        pass
    with claimed(identity(seed=3)) as folder:  # the first run saved nothing, so it gives way
        (folder / "checkpoint.safetensors").touch()
    stored = (tmp_path / "run" / "run.json").read_bytes()
    with pytest.raises(InputError, match="another run, which differs in seed"), claimed(identity(seed=2)):
        pass
    assert (tmp_path / "run" / "run.json").read_bytes() == stored

    (tmp_path / "mine" / "best").mkdir(parents=True)
    with pytest.raises(InputError, match="not a run folder"), claimed(identity("mine")):
        pass
