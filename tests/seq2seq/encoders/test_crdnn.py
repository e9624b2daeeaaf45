from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.errors import InputError
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.encoders.crdnn import ConvolutionBlock, Crdnn
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise

BANDS = 13
LSTM = Seq2SeqConfig(
    encoder="crdnn",
    decoder="gru",
    convolutions=(Convolution(2), Convolution(3)),
    encoder_layers=2,
    rnn_size=4,
    width=6,
)
CONFIGS = {
    "lstm": LSTM,
    "projected": replace(LSTM, rnn_projection=True, dense_blocks=1, time_pooling=3),
    "sligru": replace(LSTM, rnn_type="sligru"),
}
SIGNATURE = [tf.TensorSpec([None, None, BANDS]), tf.TensorSpec([None], tf.int32)]


def random_encoder(config, precision="float32"):
    encoder, random = Crdnn(Scope("encoder", precision), config, BANDS), np.random.default_rng(0)
    for weight in encoder.weights:
        positive = weight.name in ("moving_variance", "updates")
        weight.assign(
            random.uniform(0.5, 2, weight.shape) if positive else random.normal(0, 0.5, weight.shape)
        )
    return encoder


def padded(utterances, frames):
    """The padding is not a number."""
    features = np.full((len(utterances), frames, BANDS), np.nan, np.float32)
    for row, utterance in zip(features, utterances, strict=True):
        row[: len(utterance)] = utterance
    return features, np.int32([len(utterance) for utterance in utterances])


def random_utterances(lengths, seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal((length, BANDS)) for length in lengths]


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def leaky_relu(values):
    return np.maximum(values, 0.01 * values)


def standardize(rows):
    return (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)


class Formula:
    """The encoder at inference, for one unpadded utterance."""

    def __init__(self, encoder):
        self.config = encoder.config
        self.weights = {weight.path.removeprefix("encoder."): weight.numpy() for weight in encoder.weights}

    def __call__(self, features):
        config, images = self.config, features[..., None]
        for block in range(len(config.convolutions)):
            images = self.convolution(f"blocks.{block}.1", self.convolution(f"blocks.{block}.0", images))
            images = np.maximum(images[:, :-1:2], images[:, 1::2])
        frames = len(images) // config.time_pooling
        rows = images[: frames * config.time_pooling].reshape(frames, config.time_pooling, -1).max(1)
        for layer in range(config.encoder_layers):
            run, name = getattr(self, config.rnn_type), f"recurrent.{layer}"
            rows = np.hstack(
                [list(run(name, "forward", rows)), list(run(name, "backward", rows[::-1]))[::-1]]
            )
            if config.rnn_projection:
                rows = self.dense(f"projections.{layer}", rows)
        for block in range(config.dense_blocks):
            rows = leaky_relu(self.batch_norm(f"dense.{block}.norm", self.dense(f"dense.{block}", rows)))
        return rows

    def get(self, layer, *names):
        return [self.weights[f"{layer}/{name}"] for name in names]

    def dense(self, name, rows):
        kernel, bias = self.get(name, "kernel", "bias")
        return rows @ kernel + bias

    def batch_norm(self, name, rows):
        scale, offset, mean, variance = self.get(name, "scale", "offset", "moving_mean", "moving_variance")
        return (rows - mean) / np.sqrt(variance + 1e-5) * scale + offset

    def convolution(self, name, images):
        filters, bias = self.get(f"{name}.convolution", "filters", "bias")
        scale, offset = self.get(f"{name}.norm", "scale", "offset")
        mirrored = np.pad(images, [(1, 1), (1, 1), (0, 0)], "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(mirrored, (3, 3), (0, 1))
        images = np.einsum("tfcij,ijcd->tfd", windows, filters) + bias
        return leaky_relu(standardize(images.reshape(len(images), -1)) * scale + offset).reshape(images.shape)

    def lstm(self, name, direction, rows):
        kernel, recurrent, bias = self.get(
            f"{name}/{direction}/lstm_cell", "kernel", "recurrent_kernel", "bias"
        )
        output = memory = np.zeros(self.config.rnn_size)
        for driven in rows @ kernel + bias + self.weights[f"{name}/{direction}_second_bias"]:
            admit, keep, new, emit = np.split(driven + output @ recurrent, 4)
            memory = sigmoid(keep) * memory + sigmoid(admit) * np.tanh(new)
            output = sigmoid(emit) * np.tanh(memory)
            yield output

    def sligru(self, name, _, rows):
        output = np.zeros(self.config.rnn_size)
        for driven in self.batch_norm(f"{name}.norm", rows @ self.weights[f"{name}.gates/kernel"]):
            new, keep = np.split(driven + standardize(output @ self.weights[f"{name}/recurrent_kernel"]), 2)
            output = sigmoid(keep) * output + (1 - sigmoid(keep)) * np.maximum(new, 0)
            yield output


@pytest.mark.parametrize("name", CONFIGS)
def test_each_row_of_a_padded_batch_follows_the_formula(name):
    encoder = random_encoder(CONFIGS[name])
    run = tf.function(lambda *inputs: encoder(*inputs, Noise()), SIGNATURE, autograph=False)
    for seed, lengths in enumerate([[23], [16, 0, 4, 2, 11], [1], [0, 0]]):
        utterances = random_utterances(lengths, seed)
        memory, frames = run(*padded(utterances, max(lengths) + seed))
        assert list(frames) == [CONFIGS[name].encoded_frames(length) for length in lengths]
        for utterance, row, count in zip(utterances, memory.numpy(), frames.numpy(), strict=True):
            assert not row[count:].any()
            if count:
                np.testing.assert_allclose(row[:count], Formula(encoder)(utterance), atol=1e-4)


def gradient_function(encoder):
    @tf.function(input_signature=SIGNATURE, autograph=False)
    def run(features, lengths):
        with tf.GradientTape() as tape:
            memory, _ = encoder(features, lengths, Noise(tf.constant([1, 2], tf.int64)))
            loss = tf.reduce_sum(tf.sin(memory))
        gradients = tape.gradient(loss, [weight.value for weight in encoder.trainable_weights])
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

    return run


@pytest.mark.parametrize("name", ["lstm", "sligru"])
def test_padding_and_empty_rows_leave_the_gradients_alone(name):
    run = gradient_function(random_encoder(replace(CONFIGS[name], dropout=0, front_end_dropout=0)))
    tight = run(*padded(random_utterances([18, 9]), 18))
    loose = run(*padded(random_utterances([18, 9, 0, 3]), 29))
    assert np.linalg.norm(loose - tight) < 1e-4 * np.linalg.norm(tight)


@pytest.mark.parametrize("name", ["projected", "sligru"])
def test_half_precision_gradients_stay_close_to_float32(name):
    config = replace(CONFIGS[name], convolutions=(Convolution(2),), encoder_layers=1, dense_blocks=1)
    batch = padded(random_utterances([90, 0, 61]), 90)
    exact = gradient_function(random_encoder(config))(*batch)
    for precision in ("bfloat16", "float16"):
        error = gradient_function(random_encoder(config, precision))(*batch) - exact
        assert 0 < np.linalg.norm(error) < 0.25 * np.linalg.norm(exact)


def test_dropout_removes_whole_bands_of_an_utterance():
    block = ConvolutionBlock(Scope.root("float32", 0), Convolution(3), inputs=1, bands=BANDS, dropout=0.5)
    features, lengths = map(tf.constant, padded(random_utterances([5] * 4), 5))
    dropped, whole = (
        block(features, lengths, noise) for noise in (Noise(tf.constant([1, 2], tf.int64)), Noise())
    )
    gains = (dropped / whole).numpy().reshape(4, 5, BANDS // 2, 3)
    assert set(gains.flat) == {0, 2}
    assert (gains == gains[:, :1, :, :1]).all()
    assert (gains != gains[:1]).any()


@pytest.mark.parametrize("name", ["lstm", "sligru"])
def test_a_seed_gives_the_same_start_with_orthogonal_recurrent_kernels(name):
    first, second = (Crdnn(Scope.root("float32", 3), CONFIGS[name], BANDS) for _ in range(2))
    np.testing.assert_equal(first.get_weights(), second.get_weights())
    kernels = [weight.numpy() for weight in first.weights if weight.name == "recurrent_kernel"]
    assert len(kernels) == {"lstm": 4, "sligru": 2}[name]
    for kernel in kernels:
        np.testing.assert_allclose(kernel @ kernel.T, np.eye(4), atol=1e-5)


def test_too_few_bands_are_refused():
    with pytest.raises(InputError, match="too few bands"):
        Crdnn(Scope("encoder"), LSTM, 5)
