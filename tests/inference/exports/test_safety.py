"""An export that is wrong, or cannot be what was asked for, says so and harms nothing."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf

import deep_speech
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Search
from deep_speech.inference import exporting
from deep_speech.inference.exports import litert, saved_model
from deep_speech.inference.exports.checks import Clip, check_frames, check_texts, drift, read_clips
from deep_speech.inference.exports.limits import carried
from deep_speech.inference.stored import StoredModel
from seq2seq.pretrained.wav2vec2.recipes import WAV2VEC2_CTC
from tests.inference.exports.tiny import FUSED, attention_recipe, pretrained_recipe, random_model
from tests.support import small_recipe

NEURAL, NGRAM = StoredModel(None, None, {}), object()


@pytest.fixture(scope="module")
def ds2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ds2")
    changes = {"model.rnn_hidden_layers": 1, "model.rnn_hidden_size": 64, "model.is_bidirectional": False}
    random_model(small_recipe("ds2", changes)).write(folder)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_int8_rounds_the_network_and_not_the_spectrogram(ds2, tmp_path):
    check = deep_speech.export_model(ds2, tmp_path, "litert", int8=True)
    assert 1e-4 < check.drift < 0.1
    model = litert.Interpreter(str(tmp_path / "model.tflite"))
    tensors = [tensor for graph in range(model.num_subgraphs()) for tensor in model.get_tensor_details(graph)]
    rounded = [set(tensor["shape"]) for tensor in tensors if tensor["dtype"] == np.int8]
    assert {64, 3 * 64} in rounded  # the recurrent kernel
    assert not any(201 in shape for shape in rounded)  # the bins of the FFT


@pytest.mark.parametrize("format", ["saved_model", "folder"])
def test_a_wrong_export_fails_its_check_and_leaves_the_earlier_one(
    ds2, format, command, monkeypatch, tmp_path
):
    def write_other_weights(stored, folder):
        replace(stored, weights={path: np.flip(value) for path, value in stored.weights.items()}).write(
            folder
        )

    Path("out").mkdir()
    Path("out/export.json").write_text('{"format_version": 2, "files": []}')
    before, spellings = contents(tmp_path), saved_model.spellings
    monkeypatch.setattr(exporting, "write_self_contained", write_other_weights)
    monkeypatch.setattr(saved_model, "spellings", lambda tokenizer: spellings(tokenizer)[::-1])
    status, output, errors = command("export", f"--model={ds2}", f"--format={format}", "--out=out")
    assert (status, output) == (2, "")
    assert "does not match its checkpoint" in errors
    assert contents(tmp_path) == before


def test_drift_is_not_diluted_by_blank_frames():
    blank, letter, unsure = np.log([[1, 1e-30], [1e-30, 1], [0.05, 0.95]])
    spoken = np.array([blank] * 98 + [letter] * 2)
    deaf, rounded = np.array([blank] * 100), np.array([blank] * 98 + [unsure] * 2)
    assert drift(spoken, deaf, blank=0) == pytest.approx(1)
    assert check_frames([spoken], [rounded], 0, int8=True) == pytest.approx(0.05)
    for found, int8 in ((deaf, True), (spoken * np.nan, True), (spoken[1:], True), (rounded, False)):
        with pytest.raises(InputError, match="does not match"):
            check_frames([spoken], [found], 0, int8)


def test_a_check_on_no_words_says_so(caplog):
    check_texts([Clip("a.wav", np.zeros(9))], [""], [""])
    assert "shows little" in caplog.text


def test_the_users_audio_is_resampled_and_cut_to_what_is_heard_whole(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(45 * 8000), 8000)
    (clip,) = read_clips([tmp_path / "long.wav"], attention_recipe())
    assert len(clip.samples) == 30 * 16000


@pytest.mark.parametrize(
    ("format", "decoder", "lm", "lost"),
    [
        ("saved_model", "transformer", NEURAL, {}),
        ("saved_model", "transformer", None, {}),
        ("saved_model", "transformer", NGRAM, {"lm_weight": 0}),
        ("saved_model", "none", NEURAL, {}),
        ("saved_model", "none", None, {"beam_size": 1}),
        ("litert", "none", NEURAL, {"lm_weight": 0, "beam_size": 1}),
        ("folder", "none", NGRAM, {}),
    ],
)
def test_what_a_format_leaves_out_is_named_or_refused(format, decoder, lm, lost, caplog):
    stored = StoredModel(attention_recipe(decoder=decoder), None, {}, lm=lm)
    assert carried(stored, format, asked=()).recipe.search == replace(FUSED, **lost)
    assert bool(caplog.text) == bool(lost)
    for key, value in lost.items():
        assert f"search.{key}={value}" in caplog.text
        with pytest.raises(InputError, match="cannot carry"):
            carried(stored, format, asked=[f"search.{key}"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--int8"], "is for --format=litert"),
        (["--format=huggingface"], "transformers has no model"),
        (["--set=search.beam_size=8"], "cannot carry this model's beam search"),
        (["--set=search.hotwords=[door]"], "hotwords"),
        (["--check_audio=absent.wav"], "absent.wav"),
    ],
)
def test_a_refusal_leaves_not_even_a_parent_folder(ds2, flags, message, command, tmp_path):
    status, _, errors = command("export", f"--model={ds2}", "--out=new/out", *flags)
    assert (status, message in errors, contents(tmp_path)) == (2, True, {})


def test_litert_refuses_a_decoder():
    with pytest.raises(InputError, match="only CTC models"):
        carried(StoredModel(attention_recipe(Search()), None, {}), "litert", ())


def test_an_export_never_replaces_the_base_of_its_model(tmp_path):
    random_model(pretrained_recipe(WAV2VEC2_CTC, "wav2vec2", tmp_path, base="wavlm_bare")).write(
        tmp_path / "tuned"
    )
    base = shutil.move(tmp_path / "wavlm_bare", tmp_path / "earlier")
    names = str([path.name for path in base.iterdir()]).replace("'", '"')
    (base / "export.json").write_text(f'{{"format_version": 2, "files": {names}}}')
    with pytest.raises(InputError, match="would replace"):
        deep_speech.export_model(tmp_path / "tuned", base, "huggingface", base_model=base)


def test_bytes_become_text_as_in_python():
    random = np.random.default_rng(0)
    pieces = [
        b" ",
        b"\t",
        b"\x1c",
        "\xa0".encode(),
        "\u2003".encode(),
        b"a",
        b"\xc3",
        b"\xa9",
        b"\xe2\x82",
        b"\xf0",
    ]
    texts = [b"".join(pieces[at] for at in random.integers(len(pieces), size=6)) for _ in range(200)]
    found = saved_model._tidied(tf.constant(texts)).numpy()
    assert [text.decode() for text in found] == [
        " ".join(text.decode(errors="replace").split()) for text in texts
    ]
