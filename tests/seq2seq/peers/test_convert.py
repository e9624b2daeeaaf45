"""`convert`, `--tokenizer` and `--lm` as a user meets them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from deep_speech.core import registry
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Tokens
from deep_speech.core.settings import changed
from deep_speech.inference.parts import read_lm, read_tokenizer
from deep_speech.inference.stored import StoredModel
from deep_speech.training.tokens import given_parts
from seq2seq.importers import speechbrain
from seq2seq.torch_files import read_torch
from tests.support import data_flags, last_json

ESPNET_CONFIG = "source/exp/asr_train/config.yaml"


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def refusal(command, flags):
    status, output, errors = command("convert", *flags)
    assert (status, output) == (2, "")
    assert not Path("out").exists()
    return errors


def converted(command, flags):
    status, _, errors = command("convert", *flags)
    assert status == 0, errors
    stored = StoredModel.read("out")
    shutil.rmtree("out")
    return stored


def test_the_script_needs_neither_pytorch_nor_tensorflow(source, tmp_path):
    script = Path(speechbrain.__file__).parents[1] / "convert.py"
    arguments = [sys.executable, "-X", "importtime", script, *source("crdnn_1000")]
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert last_json(process.stdout) == {
        "model_dir": "out",
        "recipe": "crdnn_1000",
        "classes": 40,
        "lm": "rnn_lm",
    }
    assert not {"torch", "tensorflow"} & {line.rpartition(" ")[2] for line in process.stderr.splitlines()}


def test_evaluate_and_train_take_the_folder(source, command, tmp_path):
    assert command("convert", *source("transformer"))[0] == 0
    shutil.rmtree("source")
    data = data_flags(tmp_path, 2, 2)
    status, output, errors = command("evaluate", "--model=out", "--manifest=train.tsv", "--beam_size=2")
    assert (status, last_json(output)["utterances"]) == (0, 2), errors
    flags = ["--init_from=out", "--model_dir=run", "--train_epochs=1", "--beam_size=1", "--precision=float32"]
    status, _, errors = command("train", *flags, *data)
    assert status == 0, errors
    assert "warms up over 25,000 steps, and this run has 1," in errors
    before, after = StoredModel.read("out"), StoredModel.read("run")
    assert (after.recipe.model, after.tokenizer) == (before.recipe.model, before.tokenizer)
    np.testing.assert_array_equal(after.statistics, before.statistics)
    # The first step of the warm-up moves a weight by next to nothing.
    np.testing.assert_allclose(after.weights["ctc/kernel"], before.weights["ctc/kernel"], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model.encoder_layers=3", "lacks the weight 1.encoder.layers.2.norm1.norm.weight"),
        ("model.decoder_layers=1", "has no place for: 1.decoder.layers.1.self_attn.att.in_proj_weight"),
        ("model.kernel_size=9", "convolution_module.conv.weight has the shape (16, 1, 7), not (16, 1, 9)"),
        ("model.mixer=rotary", "has no place for: 1.encoder.layers.0.mha_layer.pos_bias_u"),
        ("model.encoder=e_branchformer", "has the recipe's encoder.layers.0.mixer_norm"),
        ("features.kind=log_mel", "need features.kind=speechbrain_mel"),
        ("model.decoder=none", "need model.decoder=transformer"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused_by_name(source, command, change, message):
    assert message in refusal(command, [*source("conformer_small"), f"--set={change}"])


@pytest.mark.parametrize(
    ("name", "recipe", "message"),
    [
        ("gigaspeech_conformer", "conformer_small", "holds no asr.ckpt or model.ckpt"),
        ("conformer_small", "gigaspeech_conformer", "holds no recogniser's config.yaml"),
        ("conformer_small", "ds2", "ds2 is no attention model"),
        ("transformer", "bayesspeech", "Transformer.ckpt is missing"),
    ],
)
def test_a_recipe_of_another_kind_is_refused(source, command, name, recipe, message):
    source(name)
    assert message in refusal(command, [f"--recipe={recipe}", "--source=source", "--out=out"])


@pytest.mark.parametrize(
    "name", ["tokenizer.ckpt", "normalizer.ckpt", "asr.ckpt", "lm.ckpt", "hyperparams.yaml"]
)
@pytest.mark.parametrize("content", [b"", b"[\x01"])
def test_a_damaged_file_is_named(source, command, name, content):
    flags = source("transformer")
    Path("source", name).write_bytes(content)
    assert name in refusal(command, flags)


@pytest.mark.parametrize("name", ["tokenizer.ckpt", "normalizer.ckpt"])
def test_a_missing_file_is_named(source, command, name):
    flags = source("transformer")
    Path("source", name).unlink()
    assert f"holds no {name}" in refusal(command, flags)


def test_nothing_in_the_destination_is_replaced(source, command):
    flags = source("crdnn_1000_sligru")
    Path("out").mkdir()
    assert command("convert", *flags)[0] == 0
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for out in ("out", "source", "source/asr.ckpt", "source/asr.ckpt/below"):
        assert command("convert", *flags, f"--out={out}")[0] == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_the_large_conformer_from_before_rotary_positions_is_recognised(source, command):
    status, _, errors = command("convert", *source("conformer_small"), "--recipe=conformer_large")
    recipe = StoredModel.read("out").recipe
    assert (status, recipe.model.mixer, recipe.model.heads, recipe.features.window) == (0, "relative", 2, 400)
    assert "model.mixer=relative" in errors


def test_the_older_spelling_of_cross_attention_is_read(source, command, monkeypatch):
    flags = source("transformer")
    wanted = converted(command, flags).digest

    def read_misspelt(path):
        return {key.replace("multihead", "mutihead"): values for key, values in read_torch(path).items()}

    monkeypatch.setattr(speechbrain, "read_torch", read_misspelt)
    assert converted(command, flags).digest == wanted


def test_the_output_folder_of_a_run_is_read(source, command):
    flags = source("crdnn_5000")
    wanted, checkpoint = converted(command, flags), Path("source/save/CKPT+2024-01-01+00-00-00+00")
    checkpoint.mkdir(parents=True)
    Path("source/asr.ckpt").rename(checkpoint / "model.ckpt")
    Path("source/normalizer.ckpt").rename(checkpoint / "normalizer.ckpt")
    for name in ("lm.ckpt", "tokenizer.ckpt"):
        Path("source", name).rename(checkpoint.parent / name)
    found = converted(command, flags)
    assert (found.digest, found.lm.digest) == (wanted.digest, wanted.lm.digest)
    shutil.copytree(checkpoint, checkpoint.with_name("CKPT+later"))
    assert "more than one" in refusal(command, flags)
    assert converted(command, [*flags, f"--source={checkpoint}"]).digest == wanted.digest


def test_hyperparams_are_never_built(source, command):
    flags = source("crdnn_1000")
    with Path("source/hyperparams.yaml").open("a") as file:
        file.write("a: !apply:os.mkdir [ran]\nb: !!python/object/apply:os.mkdir [ran]\nc: !ref <c>\n")
    assert converted(command, flags).lm
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "path", "old", "new", "message"),
    [
        (
            "transformer",
            "source/hyperparams.yaml",
            "causal: False",
            "causal: True",
            "Transformer.causal: True",
        ),
        ("transformer", "source/hyperparams.yaml", "nn.GELU", "nn.ReLU", "activation: !name:torch.nn.ReLU"),
        ("transformer", "source/hyperparams.yaml", "n_fft: 400", "n_fft: 512", "n_fft: 512"),
        ("transformer", "source/hyperparams.yaml", "eos_index: 2", "eos_index: 1", "eos_index: 1"),
        ("transformer", "source/hyperparams.yaml", "nhead: 4", "other: 4", "how many heads"),
        ("gigaspeech_conformer", ESPNET_CONFIG, "swish", "relu", "activation_type: relu"),
        ("gigaspeech_conformer", ESPNET_CONFIG, "global_mvn", "utterance_mvn", "normalize: utterance_mvn"),
        ("gigaspeech_conformer", ESPNET_CONFIG, "encoder: conformer", "encoder: rnn", "encoder: rnn"),
        ("gigaspeech_conformer", ESPNET_CONFIG, "n_fft: 512", "n_fft: many", "whole number"),
        ("gigaspeech_conformer", ESPNET_CONFIG, "- <sos/eos>", "- ZZZ\n- <sos/eos>", "'ZZZ' is no piece"),
        ("gigaspeech_e_branchformer", "source/exp/lm_train/config.yaml", "- <unk>\n", "", "other tokens"),
    ],
)
def test_settings_that_no_shape_shows_are_checked(source, command, name, path, old, new, message):
    flags = source(name)
    edit(path, old, new)
    assert message in refusal(command, flags)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_read_the_same(source, command, encoding):
    flags = source("gigaspeech_conformer")
    wanted = converted(command, flags)
    Path(ESPNET_CONFIG).write_text(Path(ESPNET_CONFIG).read_text(), encoding, newline="\r\n")
    found = converted(command, flags)
    assert (found.recipe, found.tokenizer) == (wanted.recipe, wanted.tokenizer)


def test_espnet_gives_its_average_among_the_files_of_a_run(source, command):
    flags, folder = source("gigaspeech_conformer"), Path(ESPNET_CONFIG).parent
    wanted = converted(command, flags).digest
    for name in ("checkpoint.pth", "19epoch.pth", "20epoch.pth"):
        (folder / name).touch()
    (folder / "valid.acc.ave.pth").symlink_to("valid.acc.ave_10best.pth")
    assert converted(command, flags).digest == wanted
    (folder / "valid.acc.ave_10best.pth").unlink()
    assert "such as 19epoch.pth and 20epoch.pth" in refusal(command, flags)


@pytest.mark.parametrize(("name", "layout"), [("crdnn_1000", "shared"), ("transformer", "separate")])
def test_tokenizer_and_lm_flags_take_a_speechbrain_folder(peers, source, command, name, layout):
    wanted = converted(command, source(name))
    Path("source/asr.ckpt").unlink()
    tokenizer = read_tokenizer("source", Tokens(layout=layout))
    assert tokenizer.encode("a fox") == json.loads((peers / name / "case.json").read_text())["tokens"][0]
    lm = read_lm("source", tokenizer)
    assert (lm.digest, lm.recipe.model) == (wanted.lm.digest, wanted.lm.recipe.model)


def test_train_lm_goes_on_from_a_speechbrain_folder_without_a_recipe(source, command):
    source("crdnn_1000")
    Path("text.txt").write_text("A fox.\nThe dog\n")
    flags = ["--init_from=source", "--text=text.txt", "--out=lm", "--train_epochs=1", "--learning_rate=1e-9"]
    status, _, errors = command("train_lm", *flags)
    assert status == 0, errors
    before, after = read_lm("source"), read_lm("lm")
    assert (after.recipe.model, after.tokenizer) == (before.recipe.model, before.tokenizer)
    for name, values in before.weights.items():
        np.testing.assert_allclose(after.weights[name], values, atol=1e-6)


@pytest.mark.parametrize("described", [True, False])
@pytest.mark.parametrize("recipe", ["seq2seq_fast", "conformer_small", "gigaspeech_conformer"])
def test_a_speechbrain_lm_brings_its_own_special_classes_to_any_recipe(source, tmp_path, recipe, described):
    source("crdnn_1000")
    if not described:
        (tmp_path / "source/hyperparams.yaml").unlink()
    tokenizer, lm = given_parts(changed(registry.lookup("recipe", recipe), {"data.lm": tmp_path / "source"}))
    assert (tokenizer.layout, lm.tokenizer) == ("shared", tokenizer)


def test_a_lone_tokenizer_takes_the_recipes_layout_and_refuses_an_lm_with_another(peers, tmp_path):
    shutil.copy(peers / "crdnn_1000/source/tokenizer.ckpt", tmp_path)
    tokenizer = read_tokenizer(tmp_path, Tokens(layout="separate"))
    assert tokenizer.layout == "separate"
    with pytest.raises(InputError, match="special classes differ"):
        read_lm(peers / "crdnn_1000/source", tokenizer)
