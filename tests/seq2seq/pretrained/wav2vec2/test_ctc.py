import json
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file

import deep_speech
from deep_speech.core.errors import InputError
from deep_speech.core.model import Batch
from deep_speech.core.recipe import Base
from deep_speech.inference.merging import write_self_contained
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.padding import pad
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.pretrained.wav2vec2.config import Wav2Vec2Config
from seq2seq.pretrained.wav2vec2.recipes import WAV2VEC2_CTC
from tests.support import context, demo_rows, write_rows

BLANK_LAST = [*range(1, 14), 0]


def build(folder, classes, **changes):
    config = Wav2Vec2Config(Base(str(folder)), **changes)
    return config, config.build(1, classes, "float32", seed=1)


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@pytest.fixture
def spoiled(checkpoints, tmp_path):
    return shutil.copytree(checkpoints / "wav2vec2_ctc", tmp_path / "base")


@pytest.mark.parametrize("case", ["wav2vec2_ctc", "hubert_ctc", "wavlm_ctc"])
def test_a_ctc_checkpoint_gives_the_logits_and_text_of_transformers(checkpoints, clips, batch, case):
    recognizer = deep_speech.load(checkpoints / case, precision="float32")
    model, outputs = recognizer.model, np.load(checkpoints / case / "outputs.npz")
    assert model.weights == []
    found, lengths = model.log_probabilities(*batch)
    for row, (best,) in enumerate(recognizer.decode_each(clips)):
        logits = outputs[f"logits_{row}"][:, BLANK_LAST]
        np.testing.assert_allclose(found[row, : lengths[row]], tf.nn.log_softmax(logits), atol=2e-4)
        assert best.text.split() == re.sub("<.*?>", "", str(outputs[f"text_{row}"])).split()


def test_the_loss_is_that_of_transformers_logits(checkpoints, batch):
    known = Wav2Vec2Config(Base(str(checkpoints / "wavlm_ctc")), fine_tuned=False).tokenizer()
    _, model = build(checkpoints / "wavlm_ctc", known, dropout=0, masked_share=0)
    tokens = [np.array(known.encode(text), np.int32) for text in ("TO SEE", "IT", "TOO", "")]
    loss = model.loss(Batch(*map(tf.constant, (*batch, *pad(tokens)))), context())
    outputs = np.load(checkpoints / "wavlm_ctc" / "outputs.npz")
    expected = sum(
        tf.nn.ctc_loss(labels[None] + 1, logits[:, None], [len(labels)], [len(logits)], blank_index=0)[0]
        for labels, logits in zip(tokens, (outputs["logits_0"], outputs["logits_1"]), strict=False)
    )
    assert float(loss.total) == pytest.approx(float(expected), rel=1e-4)
    assert loss.count == 8  # the third clip has one frame, and the fourth row is empty


def test_a_new_alphabet_starts_from_the_rows_of_the_same_letters(checkpoints):
    _, model = build(checkpoints / "wav2vec2_ctc", Vocabulary(tuple(" Eeßt")))
    rows = load_file(checkpoints / "wav2vec2_ctc" / "model.safetensors")["lm_head.weight"]
    kernel = model.head.kernel.numpy().T
    np.testing.assert_array_equal(kernel[[0, 1, 2, 4, 5]], rows[[4, 5, 5, 6, 0]])
    assert 0 < abs(kernel[3]).max() < 0.1


@pytest.mark.parametrize("case", ["wav2vec2_pretraining", "hubert_bare", "wavlm_ctc"])
def test_every_weight_is_written_back_where_it_came_from(checkpoints, tmp_path, case):
    alphabet = Vocabulary(tuple(" a|é"))
    config, model = build(checkpoints / case, alphabet, frozen_layers=1)
    weights = {weight.path: weight.numpy() + 1 for weight in model.weights}
    config.write_huggingface(WAV2VEC2_CTC, alphabet, weights, tmp_path)
    written, prefix = load_file(tmp_path / "model.safetensors"), case.split("_")[0] + "."
    np.testing.assert_array_equal(written.pop("lm_head.weight").T, weights["head/kernel"])
    np.testing.assert_array_equal(written.pop("lm_head.bias"), weights["head/bias"])
    for name, values in load_file(checkpoints / case / "model.safetensors").items():
        if not name.startswith(("quantizer", "project_", "lm_head")):
            trained = "encoder.layers.1" in name or ("pretraining" in case and "encoder.layer_norm" in name)
            loaded = 0 * values if trained and name.endswith("k_proj.bias") else values  # it has no effect
            np.testing.assert_array_equal(written.pop(prefix + name.removeprefix(prefix)), loaded + trained)
    assert not written
    ids = json.loads((tmp_path / "vocab.json").read_text())
    assert ids == {"<space>": 0, "a": 1, "|": 2, "é": 3, "<pad>": 4}
    assert Wav2Vec2Config(Base(str(tmp_path)), fine_tuned=False).tokenizer() == alphabet


def test_a_bare_encoder_learns_labels_as_written_and_merges(checkpoints, tmp_path, batch):
    (clip, _), text = demo_rows("train", 1)[0], "Él, sí."
    rows = str(write_rows(tmp_path / "rows.tsv", [(clip, text)]))
    changes = {
        "optimizer": {"learning_rate": 0.03, "encoder_learning_rate": 0.01},
        "model": {"dropout": 0, "masked_share": 0, "frozen_layers": 1},
        "augmentation.speeds": [],
        "run": {"epochs": 200, "epochs_between_evals": 200},
        "precision": "float32",
    }
    data = {"train_data_dir": rows, "eval_data_dir": rows, "base_model": checkpoints / "wavlm_bare"}
    run = deep_speech.fit("wav2vec2_ctc", changes, model_dir=tmp_path / "run", **data).model_dir
    tuned = deep_speech.load(run)
    assert tuned.transcribe(clip) == text
    write_self_contained(StoredModel.read(run), tmp_path / "merged")
    merged = deep_speech.load(tmp_path / "merged", precision="float32")
    expected = deep_speech.load(run, precision="float32").model.log_probabilities(*batch)[0]
    np.testing.assert_allclose(merged.model.log_probabilities(*batch)[0], expected, atol=1e-4)


def test_the_tokenizer_s_own_names_and_case_are_honoured(spoiled):
    names = {"<pad>": "[PAD]", "|": "_"}
    edit_json(spoiled / "vocab.json", lambda ids: {names.get(name, name): i for name, i in ids.items()})
    settings = {"pad_token": {"content": "[PAD]"}, "word_delimiter_token": "_", "do_lower_case": True}
    edit_json(spoiled / "tokenizer_config.json", lambda _: settings)
    edit_json(spoiled / "config.json", lambda config: config | {"pad_token_id": 1})
    tokenizer = Wav2Vec2Config(Base(str(spoiled)), fine_tuned=False).tokenizer()
    assert tokenizer.decode(range(14)) == " etaonihs'"
    assert "[PAD]" not in tokenizer.symbols


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ids: {}, "no CTC output layer with a vocab.json"),
        (lambda ids: {name.replace("H", "tʃ"): i for name, i in ids.items()}, "such as 'tʃ'"),
        (lambda ids: ids | {"Z": 14}, "does not fit its output layer of 14 classes"),
        (lambda ids: {"eng": ids}, "does not fit its output layer"),
    ],
)
def test_a_vocabulary_that_cannot_serve_is_refused(spoiled, change, message):
    edit_json(spoiled / "vocab.json", change)
    with pytest.raises(InputError, match=message):
        deep_speech.load(spoiled)


def test_a_bare_encoder_is_told_to_be_fine_tuned(checkpoints, command):
    status, _, errors = command(
        "transcribe", f"--model={checkpoints / 'hubert_bare'}", demo_rows("dev", 1)[0][0]
    )
    assert status == 2 and "--recipe=wav2vec2_ctc" in errors
