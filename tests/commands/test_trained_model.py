"""`train --demo`, and the verbs and Python calls that use its model."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import deep_speech
from deep_speech.audio.reading import read_audio, resample
from deep_speech.corpora.demo import demo_manifests
from deep_speech.scoring.rates import score_texts
from tests.support import demo_rows, last_json, write_rows

DEV = demo_manifests()[1]
CLIPS = [path for path, _ in demo_rows("dev", 40)]


@pytest.fixture(scope="module")
def recognizer(demo_model):
    return deep_speech.load(demo_model)


def test_the_demo_reaches_its_threshold_quietly_and_prints_a_command_that_works(demo_run, recognizer):
    folder, process = demo_run
    result = json.loads(process.stdout)
    assert result["reached"]
    assert result["wer"] <= 0.23
    assert not any(noise in process.stderr for noise in ("absl", ".cc:", "WARNING", "cuda"))
    printed = shlex.split(process.stderr.splitlines()[-1])
    heard = subprocess.run(printed, cwd=folder, capture_output=True, text=True, check=True)
    assert (heard.stdout, heard.stderr) == (recognizer.transcribe(CLIPS[0]) + "\n", "")


def test_evaluate_and_score_repeat_the_wer_of_training_at_any_batch_size(command, demo_run, demo_model):
    trained = json.loads(demo_run[1].stdout)
    for size in (1, 8):
        status, output, _ = command(
            "evaluate", f"--model={demo_model}", f"--manifest={DEV}", f"--out={size}", f"--batch_size={size}"
        )
        assert status == 0
        assert all(
            last_json(output)[key] == trained[key] for key in ("wer", "cer", "utterances", "normalizer")
        )
    assert Path("1/hyp.trn").read_text() == Path("8/hyp.trn").read_text()
    assert Path("1/wer_dev.txt").read_text().startswith(f"%WER {100 * trained['wer']:.2f} ")
    assert last_json(command("score", f"--ref={DEV}", "--hyp=1/hyp.trn")[1])["wer"] == trained["wer"]


def test_joined_manifests_each_get_a_report_and_beam_search_is_no_worse(command, demo_model, tmp_path):
    rows = demo_rows("dev", 84)
    manifests = (
        f"--manifest={write_rows(tmp_path / 'a.tsv', rows[:30])},{write_rows(tmp_path / 'b.tsv', rows[30:])}"
    )
    greedy, beam = (
        last_json(command("evaluate", f"--model={demo_model}", manifests, "--out=o", f"--beam_size={n}")[1])
        for n in (1, 16)
    )
    assert beam["wer"] <= greedy["wer"] + 0.02
    for name, count in [("a", 30), ("b", 54), ("all", 84)]:
        assert f"Scored {count} sentences" in Path(f"o/wer_{name}.txt").read_text()


def test_manifests_of_one_name_get_separate_reports(command, demo_model):
    rows = demo_rows("dev", 3)
    for folder, part in [("a", rows[:1]), ("b", rows[1:])]:
        Path(folder).mkdir()
        write_rows(Path(folder, "test.tsv"), part)
    command("evaluate", f"--model={demo_model}", "--manifest=a/test.tsv,b/test.tsv", "--out=o")
    assert "Scored 2 sentences" in Path("o/wer_2_test.txt").read_text()


def test_a_folder_is_transcribed_into_files_that_never_replace_any(command, demo_model, recognizer):
    Path("in/é b").mkdir(parents=True)
    shutil.copy(CLIPS[0], "in/é b/one.OPUS")
    assert (
        command("transcribe", f"--model={demo_model}", "in")[1]
        == f"in/é b/one.OPUS\t{recognizer.transcribe(CLIPS[0])}\n"
    )
    assert command("transcribe", f"--model={demo_model}", "--out=in", "in")[0] == 0
    assert Path("in/é b/one.txt").read_text() == recognizer.transcribe(CLIPS[0]) + "\n"
    Path("in/é b/one.txt").write_text("corrected")
    assert command("transcribe", f"--model={demo_model}", "--out=in", "in")[0] == 2
    assert Path("in/é b/one.txt").read_text() == "corrected"


def test_arrays_of_any_type_rate_and_layout_give_the_files_text(recognizer):
    samples, text = read_audio(CLIPS[2], 16000), recognizer.transcribe(Path(CLIPS[2]))
    assert text
    stereo, whole = np.stack([samples, samples]), (samples * 30000).astype(np.int16)
    for array in (
        samples,
        samples.astype(np.float64),
        whole,
        whole.tolist(),
        whole.astype(np.int32) << 16,
        stereo,
        stereo.T,
    ):
        assert recognizer.transcribe(array) == text
    assert recognizer.transcribe(resample(samples, 16000, 48000), sample_rate=48000) == text
    with pytest.raises(deep_speech.InputError, match="finite"):
        recognizer.transcribe(np.full(1000, np.nan))


def test_a_long_recording_is_transcribed_whole(recognizer):
    joined = np.concatenate([read_audio(path, 16000) for path in CLIPS])
    assert len(joined) > 60 * 16000
    words = " ".join(text for _, text in demo_rows("dev", len(CLIPS)))
    assert score_texts([words], [recognizer.transcribe(joined)]).cer < 0.2  # a lost part would cost more


def test_the_saved_model_moved_away_gives_the_same_text_without_this_package(demo_run, recognizer, tmp_path):
    moved = shutil.copytree(demo_run[0] / "exported", tmp_path / "moved")
    clips = [*(read_audio(path, 16000) for path in CLIPS[:3]), np.zeros(0, np.float32)]
    np.savez(tmp_path / "clips.npz", *clips)
    program = """
import json, sys
sys.modules["deep_speech"] = None
import numpy, tensorflow as tf
model, clips = tf.saved_model.load(sys.argv[1]), list(numpy.load(sys.argv[2]).values())
served = model.signatures["serving_default"](audio=clips[0])["text"]
texts = [*map(model.transcribe, clips), served]
print(json.dumps([text.numpy().decode() for text in texts]))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program, moved, tmp_path / "clips.npz"], text=True
    )
    assert last_json(output) == [recognizer.transcribe(clip) for clip in [*clips, clips[0]]]


def test_an_export_replaces_only_an_export_and_names_no_local_path(command, demo_model, recognizer):
    for _ in range(2):
        assert command("export", f"--model={demo_model}", "--format=folder", "--out=shipped")[0] == 0
    assert deep_speech.load("shipped").transcribe(CLIPS[0]) == recognizer.transcribe(CLIPS[0])
    assert "exported" not in Path("shipped/recipe.json").read_text()
    assert command("export", "--model=shipped", "--out=shipped")[0] == 2
    assert command("train", "--demo", "--init_from=shipped", "--export_dir=shipped")[0] == 2
    Path("shipped/notes.txt").write_text("mine")
    status, _, errors = command("export", f"--model={demo_model}", "--out=shipped")
    assert (status, "notes.txt" in errors, Path("shipped/notes.txt").exists()) == (2, True, True)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("vocabulary.json", b'"a"', b'"A"', "not the vocabulary"),
        ("recipe.json", b'"rnn_hidden_size": 192', b'"rnn_hidden_size": 8', "do not fit"),
        ("recipe.json", b'"format_version": 2', b'"format_version": 3', "Upgrade deep-speech"),
        ("recipe.json", b'"family": "ds2"', b'"family": "os:system"', "no family named"),
        ("recipe.json", b"{", b"", "damaged"),
        ("weights.safetensors", b"F32", b"", "cannot be read"),
    ],
)
def test_a_model_folder_that_does_not_hold_together_is_refused(command, demo_model, name, old, new, message):
    path = Path(shutil.copytree(demo_model / "best", "model")) / name
    path.write_bytes(path.read_bytes().replace(old, new))
    status, _, errors = command("transcribe", "--model=model", CLIPS[0])
    assert status == 2
    assert message in errors
