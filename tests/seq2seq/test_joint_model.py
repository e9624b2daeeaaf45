import keras
import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Batch
from deep_speech.core.recipe import Search
from deep_speech.core.timing import Attending
from seq2seq.layers.noise import Noise
from seq2seq.losses import smoothed_loss, teach
from tests.seq2seq.small import BANDS, CLASSES, random_model, utterances
from tests.support import batch_of, context

# Between them, every encoder, mixer, set of conventions and decoder.
MIXES = [
    {"encoder": "transformer", "mixer": "absolute", "decoder": "gru"},
    {"encoder": "transformer", "mixer": "hyper", "decoder": "none"},
    {"encoder": "conformer", "mixer": "relative", "decoder": "none"},
    {"encoder": "conformer", "mixer": "rotary", "decoder": "gru"},
    {"encoder": "branchformer", "mixer": "hyper", "decoder": "transformer"},
    {"encoder": "branchformer", "mixer": "relative", "conventions": "espnet_legacy", "decoder": "none"},
    {"encoder": "e_branchformer", "mixer": "relative", "conventions": "espnet", "decoder": "transformer"},
    {"encoder": "crdnn", "decoder": "transformer"},
]


@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: "-".join(mix.values()))
def test_a_model_for_decoding_keeps_narrow_matrices_and_gives_the_same(mix):
    trained, batch = random_model(**mix), batch_of(utterances([61, 26]))
    wide, narrow = (trained.config.build(BANDS, CLASSES, "bfloat16", seed) for seed in (0, None))
    outputs = []
    for model in (wide, narrow):
        for weight, source in zip(model.weights, trained.weights, strict=True):
            weight.assign(source.numpy())
        memory, lengths = model.encode(batch.features, batch.lengths)
        logits = model.decoder(batch.tokens, memory, lengths, Noise()) if model.decoder else model.ctc(memory)
        outputs.append(tf.cast(logits, tf.float32))
    assert (wide.ctc.kernel.dtype, narrow.ctc.kernel.dtype) == ("float32", "bfloat16")
    np.testing.assert_array_equal(*outputs)


def loss_and_gradients(model, batch):
    with tf.GradientTape() as tape:
        loss = model.loss(Batch(*map(tf.constant, batch)), context(mean_tokens=3))
    return loss, [tf.convert_to_tensor(part) for part in tape.gradient(loss.total, model.trainable_weights)]


@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: "-".join(mix.values()))
def test_neither_padding_nor_neighbours_change_an_utterance(mix):
    model, rows = random_model(**mix), utterances([61, 26])
    batch = batch_of([*rows, (np.zeros((0, BANDS), np.float32), np.zeros(0, np.int32))])
    batch.features[1, 26:] = batch.features[2] = np.nan
    together, lengths = model.encode(batch.features, batch.lengths)
    alone, (length,) = model.encode(rows[1][0][None], np.int32([26]))
    assert list(lengths) == [model.config.encoded_frames(frames) for frames in (61, 26, 0)]
    np.testing.assert_allclose(together[1, :length], alone[0, :length], atol=1e-4)

    loss, gradients = loss_and_gradients(model, batch)
    tight_loss, tight_gradients = loss_and_gradients(model, batch_of(rows))
    assert loss.count == 2 and float(loss.total) == pytest.approx(float(tight_loss.total), rel=1e-5)
    for found, expected in zip(gradients, tight_gradients, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-3)


def test_cached_steps_equal_the_whole_sequence():
    model, batch = random_model(), batch_of(utterances([50, 31]))
    memory, lengths = model.encode(batch.features, batch.lengths)
    tokens = np.random.default_rng(0).integers(CLASSES.size, size=(2, 5), dtype=np.int32)
    whole = model.decoder(tokens, memory, lengths, Noise())
    scorer = model.decoder.scorer(memory, lengths, Noise())
    state = scorer.start(tf.constant(2), 1)
    for step in range(5):
        logits, state, _ = scorer.score(tokens[:, step, None], tf.constant(step), state)
        np.testing.assert_allclose(logits[:, 0], whole[:, step], atol=1e-4)


@pytest.mark.parametrize("mix", [{}, {"encoder": "crdnn", "decoder": "gru"}], ids=["conformer", "crdnn"])
def test_hypotheses_are_the_same_at_batch_1_and_8(mix):
    model, rows = random_model(**mix), utterances([90, 13, 41, 77, 25, 58, 33, 64])
    search = Search(beam_size=4, ctc_weight=0.4, length_normalization=True)
    together = model.hypotheses(*batch_of(rows)[:2], search)
    assert len({tuple(found[0].tokens) for found in together}) > 4
    for row, found in zip(rows, together, strict=True):
        (alone,) = model.hypotheses(*batch_of([row])[:2], search)
        assert [one.tokens for one in alone] == [one.tokens for one in found]
        assert alone[0].score == pytest.approx(found[0].score, abs=1e-4)


def test_the_loss_weighs_ctc_and_attention_until_ctc_is_dropped():
    model, batch = random_model(ctc_weight=0.3, ctc_epochs=2), batch_of(utterances([61, 40]))
    memory, lengths = model.encode(batch.features, batch.lengths)
    ctc = keras.ops.ctc_loss(batch.tokens, model.ctc(memory), batch.token_lengths, lengths, CLASSES.blank)
    attention = 0
    for row, count in enumerate(batch.token_lengths):
        tokens = batch.tokens[row, :count].tolist()
        logits = model.decoder([[CLASSES.start, *tokens]], memory[row, None], lengths[row, None], Noise())
        attention -= tf.nn.log_softmax(logits[0]).numpy()[range(count + 1), [*tokens, CLASSES.end]].sum()
    assert float(model.loss(batch, context(epoch=1)).total) == pytest.approx(
        0.3 * np.sum(ctc) + 0.7 * attention, rel=1e-4
    )
    assert float(model.loss(batch, context(epoch=2)).total) == pytest.approx(attention, rel=1e-4)


@pytest.mark.parametrize("as_divergence", [False, True])
def test_label_smoothing_follows_its_formula(as_divergence):
    logits = np.random.default_rng(0).standard_normal((2, 4, CLASSES.size), np.float32)
    teaching = teach(
        tf.constant([[3, 4, 5], [6, 0, 0]]), tf.constant([3, 1]), tf.constant([True] * 2), CLASSES
    )
    logs = tf.nn.log_softmax(logits).numpy()[[0, 0, 0, 0, 1, 1], [0, 1, 2, 3, 0, 1]]
    right = np.eye(CLASSES.size)[[3, 4, 5, CLASSES.end, 6, CLASSES.end]]
    if as_divergence:
        target = 0.9 * right + 0.1 * (1 - right) / (CLASSES.size - 1)
        expected = np.sum(target * (np.log(target) - logs))
    else:
        expected = -np.sum((0.9 * right + 0.1 / CLASSES.size) * logs)
    assert float(smoothed_loss(logits, teaching, 0.1, as_divergence)) == pytest.approx(expected, rel=1e-5)


def test_bayesspeech_adds_its_divergence_and_averages_ten_samples():
    mix, batch = {"encoder": "transformer", "mixer": "absolute"}, batch_of(utterances([40, 30]))
    model, fixed = random_model(**mix, bayesian=True), random_model(**mix)
    weights = {weight.path: weight for weight in model.weights}
    for weight in fixed.weights:
        weight.assign(weights.pop(weight.path))
    assert len(weights) == 12 and all(".feed_forward." in path for path in weights)
    divergence = 0
    for path, rho in weights.items():
        rho.assign(np.full(rho.shape, -30))
        mean, spread = next(w for w in fixed.weights if f"{w.path}_rho" == path).numpy(), np.exp(-30)
        divergence += np.sum(-1 - np.log(spread) + (spread**2 + mean**2) / (2 * np.exp(-2)) - 0.5)
    extra = model.loss(batch, context()).total - fixed.loss(batch, context()).total
    assert float(extra) / 2 == pytest.approx(1e-6 * divergence, rel=0.01)

    for rho in weights.values():
        rho.assign(np.full(rho.shape, -1))
    seeds = [tf.constant([index, 0], tf.int64) for index in range(10)]
    samples = [model.encoder(*batch[:2], Noise(shared_seed=seed))[0] for seed in seeds]
    assert np.abs(samples[0] - samples[1]).max() > 0.1
    np.testing.assert_allclose(model.encode(*batch[:2])[0], np.mean(samples, axis=0), atol=1e-5)


@pytest.mark.parametrize("decoder", ["transformer", "gru"])
def test_a_model_that_drops_ctc_times_its_words_by_attention(decoder):
    assert not isinstance(random_model(decoder=decoder), Attending)
    model, batch = random_model(decoder=decoder, ctc_epochs=5), batch_of(utterances([60, 30]))
    long, empty = model.attention(batch.features, batch.lengths, [[3, 4, 5], []])
    assert (long.weights.shape, empty.weights.shape) == ((1, 4, 15), (1, 1, 8))
    np.testing.assert_allclose(empty.weights.sum(), 1, rtol=1e-5)
    logits = model.decoder([[CLASSES.start, 3, 4]] * 2, *model.encode(*batch[:2]), Noise())
    np.testing.assert_allclose(
        long.log_probabilities, tf.nn.log_softmax(logits[0]).numpy()[range(3), [3, 4, 5]], atol=1e-4
    )
