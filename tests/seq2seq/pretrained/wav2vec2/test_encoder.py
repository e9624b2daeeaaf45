import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from deep_speech.core.bases import open_base
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Base
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise
from seq2seq.pretrained.wav2vec2.architecture import Architecture
from seq2seq.pretrained.wav2vec2.encoder import Encoder

CASES = ["wav2vec2_ctc", "wav2vec2_pretraining", "hubert_ctc", "hubert_bare", "wavlm_ctc", "wavlm_bare"]
FROZEN = Scope("encoder", frozen=True)


def load(folder, scope=FROZEN, **options):
    return Encoder(scope, open_base(Base(str(folder))), **options)


def assert_matches(result, folder, key, tolerance=2e-4):
    frames, lengths = map(np.asarray, result)
    expected = [np.load(folder / "outputs.npz")[f"{key}_{row}"] for row in range(3)]
    assert lengths.tolist() == [*map(len, expected), 0]
    assert np.isfinite(frames).all()
    for found, wanted in zip(frames, expected, strict=False):
        np.testing.assert_allclose(found[: len(wanted)], wanted, atol=tolerance)


@pytest.mark.parametrize("case", CASES)
def test_a_padded_batch_gives_what_transformers_gives_for_each_clip_alone(checkpoints, batch, case):
    encoder = load(checkpoints / case)
    assert not encoder.trainable_weights
    for portable in (False, True):
        assert_matches(encoder(*map(tf.constant, batch), Noise(), portable), checkpoints / case, "encoded")


@pytest.mark.parametrize("case", ["wavlm_ctc", "wavlm_bare"])
def test_the_first_layers_alone_give_transformers_hidden_states(checkpoints, batch, case):
    encoder = load(checkpoints / case, layers=1)
    assert_matches(encoder(*map(tf.constant, batch), Noise()), checkpoints / case, "first")


@pytest.mark.parametrize("case", ["wavlm_ctc", "hubert_ctc"])
def test_bfloat16_stays_close(checkpoints, batch, case):
    encoder = load(checkpoints / case, replace(FROZEN, precision="bfloat16"))
    assert_matches(encoder(*map(tf.constant, batch), Noise()), checkpoints / case, "encoded", 0.5)


def test_bfloat16_is_not_drowned_by_a_large_key_bias(checkpoints, batch, tmp_path):
    folder = shutil.copytree(checkpoints / "hubert_ctc", tmp_path / "base")
    weights = load_file(folder / "model.safetensors")
    large = {name: values + 1000 for name, values in weights.items() if name.endswith("k_proj.bias")}
    save_file(weights | large, folder / "model.safetensors")
    encoder = load(folder, replace(FROZEN, precision="bfloat16"))
    assert_matches(encoder(*map(tf.constant, batch), Noise()), folder, "encoded", 0.5)


def test_audio_shorter_than_a_frame_gives_none(checkpoints):
    encoder = load(checkpoints / "wav2vec2_ctc")
    for portable in (False, True):
        frames, lengths = encoder(tf.ones([1, 399, 1]), tf.constant([399]), Noise(), portable)
        assert lengths.numpy().tolist() == [0] and np.isfinite(frames).all()


def test_every_weight_of_the_upper_layers_learns_and_no_other(checkpoints, batch):
    encoder = load(checkpoints / "wavlm_bare", Scope("encoder"), frozen_layers=1)
    trained = [weight.value for weight in encoder.trainable_weights]
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(encoder(*map(tf.constant, batch), Noise())[0][0, :50] ** 3)
    assert {weight.path.split("/")[0].split(".")[1] for weight in encoder.trainable_weights} == {"1", "norm"}
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(total, trained))


def test_training_masks_the_stated_share_in_spans(checkpoints):
    encoder = load(checkpoints / "hubert_ctc", masked_share=0.3)
    masked = encoder._masked(tf.zeros([20, 1000, 16]), Noise(tf.constant([1, 2], tf.int64))).numpy().any(2)
    assert masked.mean() == pytest.approx(0.3, abs=0.03)
    edges = np.flatnonzero(np.diff(np.r_[[True] * 10, masked[0], [True] * 10], prepend=False, append=False))
    assert np.diff(edges)[::2].min() == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"add_adapter": True}, "an adapter after the encoder"),
        ({"adapter_attn_dim": 16}, "language adapters"),
        ({"conv_pos_batch_norm": True}, "conv_pos_batch_norm"),
        ({"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ({"hidden_size": "16"}, "'16' for hidden_size"),
        ({"conv_stride": [5, 2]}, "do not fit together"),
        ({"num_hidden_layers": 1}, "no place for: encoder.layers.1"),
        ({"conv_bias": True}, "lacks the weight feature_extractor.conv_layers.0.conv.bias"),
    ],
)
def test_another_variant_is_refused_by_name(checkpoints, tmp_path, change, message):
    folder = shutil.copytree(checkpoints / "wav2vec2_ctc", tmp_path / "base")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        load(folder)


def test_frames_are_counted_as_layer_by_layer():
    sizes, samples = Architecture(), np.arange(3000)
    frames = samples
    for width, stride in zip(sizes.conv_kernel, sizes.conv_stride, strict=True):
        frames = np.maximum((frames - width) // stride + 1, 0)
    np.testing.assert_array_equal(sizes.frames(samples), frames)
