import numpy as np
import pytest
import tensorflow as tf

from seq2seq.config import Seq2SeqConfig
from seq2seq.decoders import location
from seq2seq.decoders.gru import GruDecoder
from seq2seq.decoders.gru_loop import Kernels, teacher_forced
from seq2seq.decoders.location import Frames
from seq2seq.layers.module import Scope
from seq2seq.layers.noise import Noise

CLASSES, WIDTH, SIZE, REACH = 9, 6, 5, 2
CONFIG = Seq2SeqConfig(
    encoder="crdnn",
    decoder="gru",
    width=WIDTH,
    embedding_size=4,
    decoder_size=SIZE,
    location_channels=3,
    location_reach=REACH,
    dropout=0.2,
)
SIGNATURE = [
    tf.TensorSpec([None, None], tf.int32),
    tf.TensorSpec([None, None, WIDTH]),
    tf.TensorSpec([None], tf.int32),
]


def random_decoder(precision="float32"):
    decoder, random = GruDecoder(Scope("decoder", precision), CONFIG, CLASSES), np.random.default_rng(0)
    for weight in decoder.weights:
        weight.assign(random.normal(0, 0.5, weight.shape))
    return decoder


def random_inputs(lengths, steps=4, seed=0):
    """Tokens, memory whose padding is not a number, and lengths."""
    random = np.random.default_rng(seed)
    memory = random.standard_normal((len(lengths), max(lengths) + 1, WIDTH), np.float32)
    for row, length in zip(memory, lengths, strict=True):
        row[length:] = np.nan
    return random.integers(CLASSES, size=(len(lengths), steps), dtype=np.int32), memory, np.int32(lengths)


def formula(decoder, tokens, frames):
    """Logits [U, V] and attention [U, T] for one unpadded utterance."""
    weights = {weight.path.removeprefix("decoder."): weight.numpy() for weight in decoder.weights}

    def dense(name, *parts):
        return np.concatenate(parts, -1) @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    state, context, attention, results = (
        np.zeros(SIZE),
        np.zeros(SIZE),
        np.ones(len(frames)) / len(frames),
        [],
    )
    for token in tokens:
        driven = np.split(dense("gates", weights["embedding/table"][token], context), 3)
        recurrent = np.split(dense("recurrent", state), 3)
        keep, reset = (1 / (1 + np.exp(-driven[gate] - recurrent[gate])) for gate in (0, 1))
        state = keep * state + (1 - keep) * np.tanh(driven[2] + reset * recurrent[2])
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(attention, REACH), 2 * REACH + 1)
        places = dense("attention.location", windows @ weights["attention/filters"])
        hidden = np.tanh(dense("attention.key", frames) + dense("attention.query", state) + places)
        attention = np.exp(hidden @ weights["attention/score"])
        attention /= attention.sum()
        context = dense("attention.value", attention @ frames)
        results.append((dense("output", dense("projection", context, state)), attention))
    return map(np.stack, zip(*results, strict=True))


def test_each_row_of_a_padded_batch_follows_the_formula():
    decoder = random_decoder()
    run = tf.function(lambda *inputs: decoder(*inputs, Noise()), SIGNATURE, autograph=False)
    for seed in range(5):
        lengths = np.random.default_rng(seed).integers(1, 9, size=seed + 1)
        tokens, memory, lengths = random_inputs(lengths, steps=seed + 1, seed=seed)
        for row, logits in enumerate(run(tokens, memory, lengths)):
            wanted, _ = formula(decoder, tokens[row], memory[row, : lengths[row]])
            np.testing.assert_allclose(logits, wanted, atol=2e-5)


@pytest.mark.parametrize(("beam_size", "block_values"), [(1, 1), (5, 200), (5, 2**20)])
@pytest.mark.usefixtures("either_product")
def test_scoring_in_a_graph_loop_follows_each_hypothesis(beam_size, block_values, monkeypatch):
    monkeypatch.setattr(location, "BLOCK_VALUES", block_values)
    decoder, random, steps = random_decoder(), np.random.default_rng(1), 4
    _, memory, lengths = random_inputs([7, 3])
    tokens = random.integers(CLASSES, size=(steps, 2, beam_size), dtype=np.int32)
    parents = random.integers(beam_size, size=tokens.shape, dtype=np.int32)

    @tf.function(input_signature=SIGNATURE[1:], autograph=False)
    def run(memory, lengths):
        scorer = decoder.scorer(memory, lengths, Noise())

        def advance(step, state):
            scored = scorer.score(tf.gather(tokens, step), step, state)
            return step + 1, scorer.select(scored.state, tf.gather(parents, step))

        start = (0, scorer.start(tf.size(lengths), beam_size))
        step, state = tf.while_loop(lambda step, _: step < steps - 1, advance, start)
        return scorer.score(tokens[-1], step, state)

    scored = run(memory, lengths)
    for row, hypothesis in np.ndindex(2, beam_size):
        history, place = [tokens[-1, row, hypothesis]], hypothesis
        for step in reversed(range(steps - 1)):
            place = parents[step, row, place]
            history.insert(0, tokens[step, row, place])
        logits, attention = formula(decoder, history, memory[row, : lengths[row]])
        np.testing.assert_allclose(scored.logits[row, hypothesis], logits[-1], atol=2e-5)
        padded = np.pad(attention[-1], (0, memory.shape[1] - lengths[row]))
        np.testing.assert_allclose(scored.attention[row, hypothesis], padded, atol=1e-5)


@pytest.mark.parametrize("steps", [1, 5])
@pytest.mark.usefixtures("either_product")
def test_the_written_gradients_equal_automatic_ones(steps):
    random = np.random.default_rng(steps)

    def draw(*shape):
        return tf.constant(random.normal(0, 0.7, shape), tf.float32)

    driven, dropout, targets = draw(steps, 3, 3 * SIZE), draw(steps, 3, SIZE), draw(2, steps, 3, SIZE)
    kernels = Kernels(draw(SIZE, 3 * SIZE), draw(SIZE, 3 * SIZE), draw(3 * SIZE), draw(SIZE, SIZE))
    valid = tf.sequence_mask([7, 1, 4], 8)[:, None]
    frames = Frames(draw(3, 8, SIZE), draw(3, 8, SIZE), valid, draw(5, 2), draw(2, SIZE), draw(SIZE))
    sources = [driven, *kernels, *(part for part in frames if part is not valid)]

    def gradients(written):
        with tf.GradientTape() as tape:
            tape.watch(sources)
            loss = tf.reduce_sum(
                tf.stack(teacher_forced(driven, dropout, kernels, frames, written)) * targets
            )
        return tape.gradient(loss, sources)

    for found, wanted in zip(gradients(written=True), gradients(written=False), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5, rtol=1e-5)


def training_gradients(precision):
    """Of a batch with an empty row, as one vector."""
    decoder = random_decoder(precision)

    @tf.function(input_signature=SIGNATURE, autograph=False)
    def run(tokens, memory, lengths):
        with tf.GradientTape() as tape:
            tape.watch(memory)
            loss = tf.reduce_sum(
                tf.sin(decoder(tokens, memory, lengths, Noise(tf.constant([1, 2], tf.int64))))
            )
        gradients = tape.gradient(loss, [memory, *(weight.value for weight in decoder.weights)])
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

    return run(*random_inputs([7, 0, 3])).numpy()


def test_half_precision_gradients_stay_close_to_float32_with_an_empty_row():
    exact = training_gradients("float32")
    for precision in ("bfloat16", "float16"):
        assert 0 < np.linalg.norm(training_gradients(precision) - exact) < 0.05 * np.linalg.norm(exact)


def test_a_seed_gives_an_orthogonal_recurrent_kernel():
    kernel = GruDecoder(Scope.root("float32", 0), CONFIG, CLASSES).recurrent.kernel.numpy()
    np.testing.assert_allclose(kernel @ kernel.T, np.eye(SIZE), atol=1e-5)
