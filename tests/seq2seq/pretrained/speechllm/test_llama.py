import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.bases import open_base
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Base
from seq2seq.layers.module import Scope
from seq2seq.pretrained.speechllm.llama import Llama
from seq2seq.pretrained.speechllm.sizes import LlamaSizes


def load(folder, precision="float32"):
    llama = Llama(Scope.root(precision, 0) / "llm", open_base(Base(str(folder))), rank=2, alpha=2)
    expected = np.load(folder / "expected.npz")
    return llama, expected["tokens"], expected["logits"]


def edited(folder, copy, **changes):
    shutil.copytree(folder, copy)
    config = json.loads((copy / "config.json").read_text()) | changes
    (copy / "config.json").write_text(json.dumps(config))
    return open_base(Base(str(copy)))


@pytest.mark.parametrize("variant", ["tied", "untied", "scaled"])
def test_logits_match_transformers_wherever_the_padding_is(bases, variant):
    llama, tokens, expected = load(bases / variant)
    is_real = np.zeros((3, 30), bool)
    is_real[0, 2:10] = is_real[0, 14:] = is_real[2, :5] = True
    padded = np.full((3, 30), 7)
    padded[0, is_real[0]], padded[2, :5] = tokens, tokens[:5]
    rows, _ = llama(llama.embed(padded), tf.constant(is_real))
    np.testing.assert_allclose(llama.logits(rows), np.concatenate([expected, expected[:5]]), atol=1e-4)


def test_the_backbone_s_own_call_gives_the_same_with_adapters(bases):
    llama, tokens, unadapted = load(bases / "scaled")
    for weight in llama.lora.weights:
        weight.assign(np.random.default_rng(0).normal(0, 0.2, weight.shape))
    states = llama.backbone({"token_ids": tokens[None], "padding_mask": np.ones_like(tokens[None])})
    expected = llama.backbone.token_embedding(states, reverse=True)[0]
    rows, _ = llama(llama.embed(tokens[None]), tf.ones([1, len(tokens)], tf.bool))
    np.testing.assert_allclose(llama.logits(rows), expected, atol=1e-4)
    assert np.abs(expected - unadapted).max() > 0.1


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.3)])
def test_cached_steps_match_transformers(bases, precision, tolerance):
    llama, tokens, expected = load(bases / "tied", precision)
    lengths = np.array([3, 9])
    scorer = llama.scorer(llama.embed(np.tile(tokens[:9], (2, 1))), tf.sequence_mask(lengths))
    state = scorer.start(2, beam_size=2)
    for step in range(3):
        # The right token is in each slot by turns, and both slots then carry on from it.
        slot, newest = step % 2, np.full((2, 2), 7)
        newest[:, slot] = tokens[lengths + step]
        logits, state, _ = scorer.score(tf.constant(newest), tf.constant(step), state)
        np.testing.assert_allclose(logits[:, slot], expected[lengths + step], atol=tolerance)
        state = scorer.select(state, tf.fill([2, 2], slot))


def test_rope_scaling_is_read_as_transformers_4_wrote_it(bases, tmp_path):
    checkpoint = open_base(Base(str(bases / "scaled")))
    scaling = checkpoint.config["rope_parameters"] | {"rope_theta": 500_000}
    new = edited(bases / "scaled", tmp_path / "new", rope_parameters=scaling)
    theta = scaling.pop("rope_theta")
    old = edited(
        bases / "scaled", tmp_path / "old", rope_parameters=None, rope_scaling=scaling, rope_theta=theta
    )
    assert LlamaSizes.of(old) == LlamaSizes.of(new)
    assert (LlamaSizes.of(old).wavelength, LlamaSizes.of(old).rope_scaling) == (500_000, (32, 1, 4, 80))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attention_bias": True}, "attention_bias True, which is not supported"),
        ({"head_dim": 64}, "head_dim 64"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn rope scaling"),
        ({"hidden_size": None}, "lacks a value or has a wrong one"),
    ],
)
def test_other_variants_are_refused(bases, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        LlamaSizes.of(edited(bases / "tied", tmp_path / "edited", **changes))
