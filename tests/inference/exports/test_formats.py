"""Every family's exports, moved elsewhere and used as the docs say."""

import json
import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from deep_speech.audio.reading import read_audio
from deep_speech.commands import cli
from deep_speech.core.recipe import Search
from deep_speech.inference import exporting
from deep_speech.inference.exports.litert import open_litert
from deep_speech.inference.loading import start_recognizer
from seq2seq.pretrained.speechllm.recipes import SPEECHLLM_E2E_LIBRISPEECH
from seq2seq.pretrained.wav2vec2.recipes import WAV2VEC2_CTC
from seq2seq.pretrained.whisper.recipes import WHISPER_LORA
from tests.inference.exports.tiny import MELS, attention_recipe, pretrained_recipe, random_model
from tests.support import demo_rows, last_json

DOCS = Path(__file__).parents[3] / "docs/exporting.md"
SPEECH = [
    read_audio(path, 16000)[3000 : 3000 + size]
    for (path, _), size in zip(demo_rows("train", 3), (4001, 9137, 14500), strict=True)
]
NOTHING = [SPEECH[0] * 0, SPEECH[0][:300], SPEECH[0][:0]]
CASES = {"joint": "saved_model", "gru": "saved_model", "whisper": "saved_model", "speechllm": "saved_model"}
CASES |= {"conformer": "litert", "wav2vec2": "litert"}


def recipe_of(name, bases):
    if name == "whisper":
        changes = {"model.context": "short", "model.lora_rank": 2, "model.lora_alpha": 0.5}
        return pretrained_recipe(WHISPER_LORA, name, bases, changes, base="multilingual")
    if name == "speechllm":
        return pretrained_recipe(SPEECHLLM_E2E_LIBRISPEECH, name, bases, base="tied", ssl="encoder")
    if name == "wav2vec2":
        return pretrained_recipe(WAV2VEC2_CTC, name, bases, base="wavlm_bare")
    if name == "gru":
        return attention_recipe(Search(beam_size=2, min_length_ratio=0.2), decoder="gru")
    if name == "conformer":
        return attention_recipe(Search(), encoder="conformer", mixer="relative", decoder="none")
    return attention_recipe(features=replace(MELS, normalization="global"))


def texts_of(recognizer, clips):
    return [best.text for best, *_ in recognizer.decode_each(clips)]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By name, the checkpoint's texts and what its export gave in one fresh process."""
    work, moved = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("moved")
    started, expected = [], {}
    with pytest.MonkeyPatch.context() as patch:  # the export's own recogniser has been traced already
        patch.setattr(
            exporting,
            "start_recognizer",
            lambda *given: started.append(start_recognizer(*given)) or started[-1],
        )
        for name, format in CASES.items():
            random_model(recipe_of(name, work / f"{name}_bases"), subwords=name != "wav2vec2").write(
                work / name
            )
            assert (
                cli.run(["export", f"--model={work / name}", f"--out={work / 'out'}", f"--format={format}"])
                == 0
            )
            shutil.move(work / "out", moved / name / "exported")
            expected[name] = texts_of(started.pop(), SPEECH)
    shutil.rmtree(work)
    np.savez(moved / "clips.npz", *SPEECH, *NOTHING)
    program = [sys.executable, "-I", Path(__file__).with_name("run_as_documented.py")]
    output = subprocess.check_output([*program, DOCS, moved / "clips.npz", *(moved / name for name in CASES)])
    return expected, last_json(output), moved


@pytest.mark.parametrize("name", CASES)
def test_an_export_gives_the_checkpoints_text_without_this_package(exported, name):
    expected, results, _ = exported
    assert all(expected[name]) and len(set(expected[name])) > 1
    texts = [unicodedata.normalize("NFC", text) for text in results[name]["texts"]]
    assert texts == expected[name] + [""] * len(NOTHING)


def test_whisper_refuses_what_its_window_would_cut(exported):
    assert "at most 30 s" in exported[1]["whisper"]["too_long"]


def test_litert_classes_spell_its_probabilities(exported):
    folder = exported[2] / "conformer/exported"
    classes, path = (
        json.loads((folder / "classes.json").read_text()),
        open_litert(folder)(SPEECH[2])[1].argmax(1),
    )
    tokens = [
        now for before, now in zip([-1, *path], path, strict=False) if now not in (before, classes["blank"])
    ]
    assert (
        "".join(classes["spellings"][token] for token in tokens).split()
        == exported[0]["conformer"][2].split()
    )
    assert classes["sample_rate"] == 16000


def test_a_folder_needs_no_base_and_goes_on_to_huggingface(tmp_path, command):
    random_model(recipe_of("wav2vec2", tmp_path / "bases")).write(tmp_path / "tuned")
    assert command("export", "--model=tuned", "--format=folder", "--out=first")[:2] == (0, "first\n")
    for gone in ("bases", "tuned"):
        shutil.rmtree(gone)
    Path("first").rename("second")
    status, _, errors = command("export", "--model=second", "--format=huggingface", "--out=third")
    assert (status, errors) == (0, "The export gives the model's text for 3 of 3 clips.\n")
    assert json.loads(Path("third/config.json").read_text())["architectures"] == ["WavLMForCTC"]
