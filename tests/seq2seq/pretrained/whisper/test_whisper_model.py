from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from deep_speech.core.model import Batch, StepContext
from deep_speech.core.recipe import Search
from deep_speech.pipeline.padding import pad
from seq2seq.layers.attention import HIDDEN
from seq2seq.layers.noise import Noise
from seq2seq.pretrained.whisper import blocked
from seq2seq.pretrained.whisper.context import MARGIN_FRAMES, short_context
from seq2seq.pretrained.whisper.decoding import WhisperScorer, barred_tokens, read_prefix

VARIANTS = ["english", "multilingual", "turbo"]
GREEDY = Search(length_normalization=True)
STEP = StepContext(*tf.constant([[1, 2], [3, 4]], tf.int64), 0, 1.0)


def logits_after(model, encoded, row, inputs):
    """[U, V], without any cache."""
    fixed = model.decoder.fix(encoded.memory[row : row + 1], encoded.bias[row : row + 1])
    states, _, _ = model.decoder(tf.constant([inputs]), tf.range(len(inputs)), fixed)
    return states[0].numpy() @ model.decoder.output_table().numpy().T


def changed(model, precision="float32", **changes):
    return replace(model.config, **changes).build(80, model.classes, precision, seed=0)


@pytest.mark.parametrize("name", VARIANTS)
def test_logits_match_transformers(name, untuned, whispers):
    (model, *features), expected = untuned(name), np.load(whispers / f"{name}.npz")
    encoded = model.encode(*features)
    for row in range(2):
        logits = logits_after(model, encoded, row, expected[f"inputs_{row}"].tolist())
        np.testing.assert_allclose(logits, expected[f"logits_{row}"], atol=1e-3)


@pytest.mark.parametrize("name", ["english", "turbo"])
def test_greedy_search_matches_transformers_and_a_decoder_that_loops_is_cut(name, untuned, whispers):
    (model, features, lengths), expected = untuned(name), np.load(whispers / f"{name}.npz")
    symbols = model.classes.symbols
    no_speech = symbols.index("<|nocaptions|>" if "<|nocaptions|>" in symbols else "<|nospeech|>")
    for row, (best,) in enumerate(model.hypotheses(features, lengths, GREEDY)):
        assert best.tokens[:12] == expected[f"greedy_{row}"].tolist()
        assert best.truncated and len(best.tokens) == (lengths[row] + 1) // 2
        assert best.no_speech == pytest.approx(
            tf.nn.softmax(expected[f"logits_{row}"][0]).numpy()[no_speech], rel=1e-2
        )


def test_a_search_never_passes_the_last_position(untuned):
    model, features, lengths = untuned("turbo")
    ((best,),) = model.hypotheses(tf.tile(features[1:], [1, 7, 1]), lengths[1:] * 7, GREEDY)
    assert best.truncated and len(best.tokens) == 448 - 4


def test_detection_attention_and_token_probabilities_match_transformers(untuned, whispers):
    (model, features, lengths), expected = untuned("turbo"), np.load(whispers / "turbo.npz")
    inputs = [expected[f"inputs_{row}"] for row in range(2)]
    assert model.detect(model.encode(features, lengths)).numpy().tolist() == [one[1] for one in inputs]
    for row, found in enumerate(model.attention(features, lengths, [one[4:] for one in inputs])):
        frames = (lengths[row] + 1) // 2
        np.testing.assert_allclose(found.weights, expected[f"attention_{row}"][:, 3:, :frames], atol=1e-5)
        scores = tf.nn.log_softmax(expected[f"logits_{row}"][3:-1]).numpy()
        np.testing.assert_allclose(
            found.log_probabilities, scores[range(len(scores)), inputs[row][4:]], atol=1e-3
        )
    assert model.attention(features[:1], lengths[:1], [[]])[0].weights.shape[1] == 1


def test_a_beam_in_a_short_context_scores_as_each_clip_alone_without_a_cache(untuned):
    base, features, lengths = untuned("multilingual")
    model, ids = changed(base, language="pt", context="short"), base.classes.symbols.index
    prefix = [ids(f"<|{name}|>") for name in ("startoftranscript", "pt", "transcribe", "notimestamps")]
    barred = barred_tokens(model.checkpoint, suppress=True)
    found = model.hypotheses(features, lengths, Search(beam_size=3, max_length_ratio=0.15))
    for row, hypotheses in enumerate(found):
        alone = model.encode(features[row : row + 1, : lengths[row]], lengths[row : row + 1])
        assert len({tuple(one.tokens) for one in hypotheses}) == 3
        for text, score, truncated, _ in hypotheses:
            tokens = text if truncated else [*text, model.classes.end]
            steps = np.arange(len(tokens))
            logits = logits_after(model, alone, 0, prefix + tokens[:-1])[3:] + barred[steps.clip(max=1)]
            assert score == pytest.approx(tf.nn.log_softmax(logits).numpy()[steps, tokens].sum(), abs=1e-3)


def test_utterances_that_have_ended_leave_the_others_as_they_were(untuned):
    model, features, lengths = untuned("turbo")
    encoded = model.encode(tf.gather(features, [0, 1, 0, 1, 0]), tf.gather(lengths, [0, 1, 0, 1, 0]))
    specials, fixed = model.checkpoint.specials, model.decoder.fix(encoded.memory, encoded.bias)
    opening = read_prefix(model.decoder, fixed, specials, "de", tf.constant(5))
    scorer = WhisperScorer(
        model.decoder, fixed, opening, specials, np.zeros((2, model.classes.size), np.float32)
    )
    start, end, state = specials.no_timestamps, specials.end, scorer.start(5, 1)
    for step, tokens in enumerate([[start] * 5, [end, 5, end, 6, 7], [0, end, 0, 8, end], [0, 0, 0, 9, 0]]):
        logits, state, _ = scorer.score(tf.constant(tokens)[:, None], step, state)
    inputs = [specials.start, specials.languages["de"], specials.transcribe, start, 6, 8, 9]
    np.testing.assert_allclose(logits[3, 0], logits_after(model, encoded, 3, inputs)[-1], atol=1e-3)
    assert len(state.pasts[0].keys) == 1


@pytest.mark.parametrize("noise", [Noise(), Noise(STEP.seed, STEP.shared_seed)])
def test_a_short_context_counts_every_frame_once(noise):
    lengths = [0, 100, 1460, 1500]
    positions, bias = short_context(tf.constant(lengths), 1500, noise)
    for length, places, counts in zip(lengths, positions.numpy(), np.exp(bias[:, 0, 0]), strict=True):
        places, counts, own = places[counts > 0], counts[counts > 0], min(length + MARGIN_FRAMES, 1500)
        ends = np.cumsum(counts.round())
        assert ends[-1] == 1500 and places[:own].tolist() == list(range(own))
        assert np.all((ends - counts.round() <= places) & (places < ends))  # each lies in its own stretch


def test_a_short_context_that_leaves_nothing_out_is_the_full_one(untuned):
    full, features, _ = untuned("multilingual")
    long = tf.tile(features[1:], [1, 20, 1])[:, :2900], tf.constant([2900])
    short, inputs = changed(full, context="short"), [260, 5, 6]
    expected = logits_after(full, full.encode(*long), 0, inputs)
    np.testing.assert_allclose(logits_after(short, short.encode(*long), 0, inputs), expected, atol=1e-3)


@pytest.mark.parametrize("frames", [7, blocked.SHORT_FRAMES + 1])
def test_attention_in_blocks_has_the_plain_values_and_gradients(frames):
    random = np.random.default_rng(0)
    *inputs, upstream = tf.unstack(random.standard_normal((4, 2, 3, frames, 4), np.float32))
    bias = tf.constant(random.choice([0, 1.5, HIDDEN], (2, 1, 1, frames)), tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        plain = tf.nn.softmax(tf.matmul(inputs[0], inputs[1], transpose_b=True) + bias) @ inputs[2]
        ours = blocked.attend(*inputs, bias)
    np.testing.assert_allclose(ours, plain, atol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(one, inputs, upstream) for one in (ours, plain)), atol=1e-4)


@pytest.mark.parametrize(("name", "prefix"), [("english", 2), ("multilingual", 4)])
def test_labels_have_one_start_the_prefix_of_inference_and_one_end(name, prefix, untuned, whispers):
    (base, features, lengths), expected = untuned(name), np.load(whispers / f"{name}.npz")
    inputs, end = [expected[f"inputs_{row}"].tolist() for row in range(2)], base.classes.end
    model = changed(base, trained="all", language=base.classes.symbols[inputs[1][1]].strip("<|>"))
    texts = [np.array(model.classes.encode(text), np.int32) for text in ("ab", "Olá, cd!", "idle")]
    batch = Batch(tf.gather(features, [0, 1, 1]), tf.pad(lengths, [[0, 1]]), *map(tf.constant, pad(texts)))
    read, targets, counted = (part.numpy() for part in model.labels(batch))
    for row, one in enumerate(inputs):
        whole = inputs[1][:prefix] + one[prefix:]
        assert read[row][counted[row]].tolist() == whole
        assert targets[row][counted[row]].tolist() == [*whole[1:], end]
    assert not counted[2].any()

    total, count = model.loss(Batch(*(part[1:] for part in batch)), STEP)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits([*inputs[1][1:], end], expected["logits_1"])
    assert (float(total), count) == (pytest.approx(np.sum(losses), rel=1e-4), len(losses))


def test_bfloat16_trains_and_decodes_close_to_float32(untuned):
    base, features, lengths = untuned("turbo")
    keys = {"trained": "lora", "language": "de", "context": "short", "training_context": "short"}
    exact, rounded = (changed(base, precision, **keys) for precision in ("float32", "bfloat16"))
    batch = Batch(features, lengths, tf.constant([[5, 6], [7, 0]]), tf.constant([2, 1]))
    with tf.GradientTape() as tape:
        total = rounded.loss(batch, STEP).total
    assert float(total) == pytest.approx(float(exact.loss(batch, STEP).total), rel=0.03)
    gradients = tape.gradient(total, [weight.value for weight in rounded.weights if weight.name == "up"])
    assert len(gradients) == 2 * 6 + 10 and all(np.abs(gradient).max() > 0 for gradient in gradients)
    search = tf.function(lambda *audio: rounded.portable_tokens(*audio, GREEDY, None), autograph=False)
    tokens = search(features, lengths)
    assert tokens.row_lengths().numpy().tolist() == ((lengths + 1) // 2).numpy().tolist()
