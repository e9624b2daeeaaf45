import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from safetensors.numpy import load_file

import deep_speech
from deep_speech.core.bases import Checkpoint
from deep_speech.core.errors import InputError
from deep_speech.core.folder import stored_recipe
from deep_speech.core.recipe import Base
from deep_speech.core.tensors import values_of
from deep_speech.text.hub_tokenizer import HubTokenizer
from deep_speech.text.tokenizers import identity
from seq2seq.pretrained.whisper.config import WhisperConfig
from seq2seq.pretrained.whisper.languages import language_code
from tests.support import data_flags, demo_rows, last_json


def some_logits(model, features, lengths):
    """From eager calls, which spare the test a trace."""
    tokens = tf.constant([[257, 5, 6]] * len(lengths))
    fixed = model.decoder.fix(model._encode(features, lengths).memory, None)
    return model.decoder(tokens, tf.range(3), fixed)[0].numpy() @ model.decoder.output_table().numpy().T


@pytest.mark.parametrize(
    ("given", "code"), [("pt", "pt"), ("pt-BR", "pt"), (" German", "de"), ("MANDARIN", "zh")]
)
def test_languages_go_by_code_tag_or_name(given, code):
    assert language_code(given, ["en", "de", "pt", "zh"], "it") == code


@pytest.mark.parametrize(
    ("name", "language", "message"),
    [
        ("english", "pt", "does not know Portuguese. Use a multilingual"),
        ("multilingual", "yue", "does not know Cantonese"),
        ("turbo", "germn", "Did you mean 'german'"),
    ],
)
def test_a_language_that_the_checkpoint_lacks_is_refused(name, language, message, whispers):
    with pytest.raises(InputError, match=message):
        deep_speech.load(whispers / name, language=language)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"d_model": None}, "gives no d_model"),
        ({"activation_function": "relu"}, "not supported"),
        ({"vocab_size": 200}, "lacks <"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(change, message, whispers, tmp_path):
    config = shutil.copytree(whispers / "english", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=message):
        deep_speech.load(config.parent)


def test_a_checkpoint_with_only_the_older_tokenizer_files_spells_the_same(whispers, tmp_path):
    folder = shutil.copytree(whispers / "turbo", tmp_path / "model")
    whole = json.loads((folder / "tokenizer.json").read_text())
    (folder / "tokenizer.json").unlink()
    added = {token["content"]: token["id"] for token in whole["added_tokens"]}
    (folder / "vocab.json").write_text(json.dumps(whole["model"]["vocab"]))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "added_tokens.json").write_text(json.dumps(added, sort_keys=True))
    old, new = (WhisperConfig(Base(str(each))) for each in (folder, whispers / "turbo"))
    assert old.checkpoint.specials == new.checkpoint.specials
    tokens = new.tokenizer().encode(text := "Olá, 世界 <|en|>")
    assert (old.tokenizer().encode(text), old.tokenizer().decode([*tokens, 257])) == (tokens, text)

    (folder / "added_tokens.json").write_text(json.dumps(added | {"<|en|>": 9999}))
    with pytest.raises(InputError, match="does not fit its vocab"):
        old.tokenizer()


def test_the_older_tokenizer_files_keep_the_identity_that_runs_have_stored(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"ab": 2, "a": 0, "b": 1}))
    (tmp_path / "merges.txt").write_text("#version: 0.2\na b\n")
    (tmp_path / "added_tokens.json").write_text(json.dumps({"<|en|>": 4, "<|endoftext|>": 3}))
    tokenizer = HubTokenizer.of(Checkpoint(Base("parts"), tmp_path, {"model_type": "whisper"}, ()), 3, 3, 5)
    by_tokenizers_0_23 = "e2325c4c451f2444c25d6c9946bdc450856492e9b240bf3f0daa383bd2bcd6dd"
    assert hashlib.sha256(identity(tokenizer)).hexdigest() == by_tokenizers_0_23


@pytest.mark.parametrize("trained", ["lora", "decoder", "all"])
def test_a_written_model_is_the_trained_one(trained, untuned, whispers, tmp_path):
    base, *features = untuned("turbo")
    config = replace(base.config, trained=trained, lora_rank=2, lora_alpha=3, language="pt", suppress=False)
    model, random = config.build(128, base.classes, "float32", seed=0), np.random.default_rng(0)
    parts = {"lora": {"lora"}, "decoder": {"decoder"}, "all": {"encoder", "decoder"}}[trained]
    assert {weight.path.partition(".")[0] for weight in model.weights} == parts
    for weight in model.weights:
        weight.assign_add(0.05 * random.standard_normal(weight.shape, np.float32))
    config.write_huggingface(
        None, None, values_of({weight.path: weight for weight in model.weights}), tmp_path
    )

    files = (load_file(folder / "model.safetensors") for folder in (tmp_path, whispers / "turbo"))
    ours, theirs = ({name: values.shape for name, values in file.items()} for file in files)
    assert ours == theirs
    expected = some_logits(model, *features)
    assert np.abs(expected - some_logits(base, *features)).max() > 0.1
    written = WhisperConfig(Base(str(tmp_path))).build(128, base.classes, "float32", seed=None)
    np.testing.assert_allclose(some_logits(written, *features), expected, atol=1e-3)
    generation = json.loads((tmp_path / "generation_config.json").read_text())
    assert generation["language"] == "<|pt|>" and min(generation["suppress_tokens"]) > base.classes.end


def test_training_finds_the_language_reports_what_is_too_long_and_stores_adapters(
    command, whispers, tmp_path
):
    soundfile.write(tmp_path / "long.wav", np.random.default_rng(0).normal(0, 0.1, 31 * 16000), 16000)
    *rows, (wordy, _) = demo_rows("train", 41)
    flags = data_flags(tmp_path, [*rows, (wordy, "a" * 448), (tmp_path / "long.wav", "Olá")], 2)
    status, output, errors = command(
        "train", "--recipe=whisper_lora", f"--base_model={whispers / 'turbo'}", *flags,
        "--train_epochs=1", "--model_dir=run", "--precision=float32",
    )  # fmt: skip
    assert status == 0, errors
    assert last_json(output)["skipped"] == 2
    skipped = (tmp_path / "run" / "skipped.txt").read_text()
    assert "449 tokens" in skipped and "30 s" in skipped
    assert "Training in" in errors and stored_recipe("run").model.language in ("en", "de", "pt", "zh", "yue")
    weights = load_file(tmp_path / "run" / "best" / "weights.safetensors")
    assert len(weights) == 2 * 22 and all(np.abs(values).max() > 0 for values in weights.values())
