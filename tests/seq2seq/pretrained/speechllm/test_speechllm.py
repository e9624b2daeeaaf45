from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.core.bases import settled
from deep_speech.core.model import Batch
from deep_speech.core.recipe import Search
from deep_speech.core.settings import changed
from deep_speech.core.tensors import assign_all
from deep_speech.pipeline.padding import pad
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise
from seq2seq.pretrained.speechllm.alignment import SHARPNESS, Aligner, Alignment, shorten
from seq2seq.pretrained.speechllm.recipes import SPEECHLLM_E2E, SPEECHLLM_E2E_LIBRISPEECH
from tests.support import context

# As in make_fixtures.py.
TEXTS, ENCODED = ["ab c", "d"], 16
AUDIO = [
    np.random.default_rng(at).standard_normal(count, np.float32) for at, count in enumerate((5000, 9000))
]


def tiny(recipe, bases, **changes):
    names = {"base.name": str(bases / "tied"), "ssl.name": str(bases / "encoder")}
    model = names | {"prompt": "Say:", "lora_rank": 2, "lora_alpha": 3} | changes
    return settled(changed(recipe, {f"model.{key}": value for key, value in model.items()}))


def batch_of(recipe, audio, texts):
    tokens = [np.array(recipe.model.tokenizer().encode(text), np.int32) for text in texts]
    return Batch(*extract(*pad(audio), recipe.features), *pad(tokens))


@pytest.fixture(scope="module")
def published(bases):
    """Our model with the weights that transformers and peft were given, and what they computed."""
    recipe, arrays = tiny(SPEECHLLM_E2E_LIBRISPEECH, bases), dict(np.load(bases / "speechllm.npz"))
    model = recipe.model.build(1, recipe.model.tokenizer(), "float32", seed=None)
    weights = {name: values for name, values in arrays.items() if "/" in name}
    assign_all({weight.path: weight for weight in model.weights}, weights, "the fixture")
    return recipe, model, arrays


def test_a_padded_batch_has_the_loss_that_peft_gives_each_utterance_alone(published):
    recipe, model, expected = published
    loss = model.loss(
        batch_of(recipe, [AUDIO[0], AUDIO[0][:0], AUDIO[1]], [TEXTS[0], "", TEXTS[1]]), context()
    )
    assert float(loss.total) == pytest.approx(expected["loss 0"] + expected["loss 1"], abs=1e-3)
    assert loss.count == 4 + 1 + 1 + 1


def test_greedy_decoding_is_that_of_transformers_and_is_bounded(published):
    recipe, model, expected = published
    features, lengths, _, _ = batch_of(recipe, AUDIO, TEXTS)
    found = [best for (best,) in model.hypotheses(features, lengths, Search())]
    assert [best.tokens for best in found] == [expected[f"greedy {at}"].tolist() for at in range(2)]
    assert [(len(best.tokens), best.truncated) for best in found] == [(3 + 4 + 2, True), (5 + 4 + 2, True)]


def test_shortening_leaves_a_text_its_room_also_in_bfloat16(bases):
    recipe = tiny(SPEECHLLM_E2E, bases, leading_space=False)
    model = recipe.model.build(ENCODED, recipe.model.tokenizer(), "bfloat16", seed=0)
    model.projector.gate.bias.assign([100.0])  # every vector is a blank
    frames = tf.constant(np.random.default_rng(0).standard_normal((1, 50, ENCODED), np.float32))
    ((best,),) = model.hypotheses(frames, tf.constant([50]), Search(min_length_ratio=1))
    assert len(best.tokens) == 10 + 4 + 2


def test_an_idle_replica_has_no_loss_and_no_gradient(bases):
    recipe = tiny(SPEECHLLM_E2E, bases)
    model = recipe.model.build(ENCODED, recipe.model.tokenizer(), "float32", seed=0)
    nothing = Batch(
        *map(tf.constant, (*pad([np.zeros((0, ENCODED), np.float32)]), *pad([np.zeros(0, np.int32)])))
    )
    with tf.GradientTape() as tape:
        loss = model.loss(nothing, context())
    assert (loss.total, loss.count) == (0, 0)
    assert tf.linalg.global_norm(tape.gradient(loss.total, [weight.value for weight in model.weights])) == 0


def test_the_aligned_projector_ignores_padding(bases):
    recipe = tiny(SPEECHLLM_E2E, bases, shorten=False)
    model = recipe.model.build(ENCODED, recipe.model.tokenizer(), "float32", seed=0)
    frames = tf.constant(np.random.default_rng(0).standard_normal((2, 60, ENCODED), np.float32))
    alone = model.projector(frames[:1, :23], tf.constant([23]), Noise())
    padded = model.projector(frames, tf.constant([23, 60]), Noise())
    assert (alone.lengths[0], padded.lengths[0]) == (4, 4)
    np.testing.assert_allclose(padded.vectors[0, :4], alone.vectors[0, :4], atol=1e-5)


def test_the_alignment_loss_and_its_gradient_are_those_of_ctc_over_every_class():
    random = np.random.default_rng(0)
    table, directions, gates = (
        tf.constant(random.standard_normal(shape, np.float32)) for shape in [(9, 32), (3, 6, 32), (3, 6)]
    )
    directions, aligner = tf.nn.l2_normalize(directions, axis=2), Aligner(Scope("aligner"), table)
    lengths, tokens, counts = map(
        tf.constant, ([6, 4, 2], [[3, 3, 0, 3], [8, 1, 0, 0], [5, 5, 0, 0]], [4, 2, 2])
    )
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([directions, gates])
        found = aligner.losses(aligner(directions, gates, lengths), tokens, counts)
        given = tf.nn.log_softmax(SHARPNESS * directions @ tf.transpose(tf.nn.l2_normalize(table, axis=1)))
        logits = tf.concat(
            [given + tf.math.log_sigmoid(-gates)[..., None], tf.math.log_sigmoid(gates)[..., None]], 2
        )
        labels = tf.RaggedTensor.from_tensor(tokens[:2], counts[:2]).to_sparse()
        expected = tf.nn.ctc_loss(
            labels, logits[:2], None, lengths[:2], logits_time_major=False, blank_index=9
        )
    np.testing.assert_allclose(found, [*expected, 0], atol=1e-3)
    for ours, theirs in zip(
        *(tape.gradient(loss, [directions, gates]) for loss in (found, expected)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_shortening_drops_blanks_and_joins_repeats():
    best = np.array([[0, 1, 1, 0, 1, 2, 2], [2, 0, 0, 1, 1, 1, 1]])
    logits = 10 * np.eye(3, dtype=np.float32)[best]
    directions = tf.constant(np.tile(np.eye(7, dtype=np.float32), (2, 1, 1)))
    vectors, lengths = shorten(
        Alignment(directions, tf.where(best == 0, 1.0, -1.0), tf.constant([7, 4]), logits)
    )
    runs = [
        [np.flatnonzero(vector).tolist() for vector in row[:n]]
        for row, n in zip(vectors, lengths, strict=True)
    ]
    assert runs == [[[1, 2], [4], [5, 6]], [[0], [3]]]
    np.testing.assert_allclose(np.linalg.norm(vectors[0, :3], axis=1), 1, atol=1e-6)


def test_the_encoder_trains_only_when_asked(bases):
    recipe = tiny(SPEECHLLM_E2E, bases, train_encoder=True)
    assert recipe.model.feature_cache(recipe) is None
    model = recipe.model.build(1, recipe.model.tokenizer(), "float32", seed=0)
    with tf.GradientTape() as tape:
        loss = model.loss(batch_of(recipe, AUDIO, TEXTS), context()).total
    kernels = [
        each.value for each in model.weights if each.path.startswith("encoder") and each.name == "kernel"
    ]
    assert len(kernels) == 6 * recipe.model.source().layers
    assert all(tf.norm(gradient) > 0 for gradient in tape.gradient(loss, kernels))


def test_rows_that_cannot_be_aligned_are_named(bases):
    model, second = tiny(SPEECHLLM_E2E, bases).model, 16080  # 50 frames
    assert model.why_untrainable(second, list(range(10))) is None
    assert "need 11 vectors of audio, and it has 10" in model.why_untrainable(second, [0, *range(9)])
    assert replace(model, shorten=False).why_untrainable(second, list(range(20))) is None
    assert "too short" in model.why_untrainable(1600, [])
