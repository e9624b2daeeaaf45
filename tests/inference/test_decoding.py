"""A tiny attention model with random weights, as the verbs and Python use it."""

import itertools
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import deep_speech
from deep_speech.audio.reading import read_audio
from deep_speech.audio.statistics import Statistics
from deep_speech.core.model import Hypothesis
from deep_speech.core.recipe import Recipe, Search, Tokens
from deep_speech.core.tensors import values_of
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.transcripts import Transcript, joined
from deep_speech.text.tokenizers import train_tokenizer
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.lm.config import RecurrentLmConfig
from seq2seq.model import Seq2Seq
from seq2seq.recipes.librispeech import CONFORMER_SMALL
from tests.support import demo_rows, last_json, write_rows

ROWS = demo_rows("dev", 3)
CLIP = ROWS[0][0]


def untrained(recipe, tokenizer):
    model = recipe.model.build(recipe.features.size, tokenizer, "float32", seed=1)
    return StoredModel(recipe, tokenizer, values_of({weight.path: weight for weight in model.weights}))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    texts = [text for _, text in demo_rows("train", 100)]
    tokenizer = train_tokenizer(texts, Tokens(kind="unigram", size=45, layout="separate"))
    sizes = {"width": 8, "heads": 1, "encoder_layers": 1, "decoder_layers": 1, "feed_forward": 8}
    config = Seq2SeqConfig("transformer", mixer="absolute", convolutions=(Convolution(2),) * 2, **sizes)
    recipe = Recipe("tiny", config, features=CONFORMER_SMALL.features, search=Search())
    statistics = Statistics(np.full(80, -20, np.float32), np.full(80, 15, np.float32))
    replace(untrained(recipe, tokenizer), statistics=statistics).write(folder / "model")
    untrained(Recipe("lm", RecurrentLmConfig(0, 4, 1, 4, None)), tokenizer).write(folder / "lm")
    return folder / "model", folder / "lm"


@pytest.fixture
def scripted(monkeypatch, folders):
    """The search finds the same hypotheses everywhere. Gives the shape of each batch that it saw."""
    tokenizer, batches = StoredModel.read(folders[0]).tokenizer, []
    spelt_out = [tokenizer.symbols.index(letter) for letter in "▁please"]
    found = [
        Hypothesis(tokenizer.encode("please"), -1.0, truncated=True),
        Hypothesis(spelt_out, -2.0),
        Hypothesis(tokenizer.encode("go left"), -3.0),
    ]

    def hypotheses(model, features, lengths, search, lm):
        batches.append(features.shape)
        return [found] * len(lengths)

    monkeypatch.setattr(Seq2Seq, "hypotheses", hypotheses)
    return batches


def test_an_lm_adds_its_log_probability_to_the_score(folders):
    search = Search(beam_size=45, min_length_ratio=0, max_length_ratio=0.07)
    recognizer, samples = (
        deep_speech.load(*folders, {"search.lm_weight": 0.5}),
        read_audio(CLIP, 16000)[:8000],
    )

    def score_of_silence(weight):
        (transcripts,) = recognizer.decode_each([samples], replace(search, lm_weight=weight), nbest=45)
        return next(score for text, score, truncated in transcripts if not text)

    scorer, tokenizer = recognizer.lm.scorer(), recognizer.tokenizer
    logits = scorer.score(tf.constant([[tokenizer.start]]), tf.constant(0), scorer.start(1, 1)).logits
    expected = 0.5 * tf.nn.log_softmax(logits)[0, 0, tokenizer.end].numpy()
    assert score_of_silence(0.5) - score_of_silence(0) == pytest.approx(expected, abs=1e-4)


def test_silence_and_scraps_give_no_text_beside_speech(folders, scripted):
    speech = read_audio(CLIP, 16000)
    recordings = [speech * 0, speech, speech[4000:4320], speech[:0]]
    assert list(deep_speech.load(folders[0]).transcribe_each(recordings)) == ["", "please", "", ""]


def test_batches_shrink_with_the_beam(folders, scripted):
    recognizer, recordings = deep_speech.load(folders[0]), [np.resize(read_audio(CLIP, 16000), 160_000)] * 6
    for beam_size in (10, 66, 2048):
        assert len(list(recognizer.transcribe_each(recordings, beam_size, batch_size=100))) == 6
    assert [shape[0] for shape in scripted] == [6, 3, 3, *[1] * 6]


def test_the_verbs_give_distinct_texts_and_flag_truncation(command, folders, scripted):
    flags = [f"--model={folders[0]}", "--beam_size=3", "--nbest=2"]
    nbest = [
        {"text": "please", "score": -1, "truncated": True},
        {"text": "go left", "score": -3, "truncated": False},
    ]
    _, output, errors = command("transcribe", *flags, "--format=json", CLIP)
    result = last_json(output)
    assert result.items() >= {"file": CLIP, "text": "please", "truncated": True, "nbest": nbest}.items()
    assert [word["word"] for word in result["words"]] == ["please"]
    assert "length limit" in errors

    manifest = write_rows(Path("dev.tsv"), [(CLIP, "Uh please <COMMA> please")])
    _, output, errors = command(
        "evaluate", *flags, f"--manifest={manifest}", "--normalizer=gigaspeech", "--out=o"
    )
    assert (last_json(output)["truncated"], "length limit" in errors) == (1, True)
    assert json.loads(Path("o/nbest_dev.jsonl").read_text())["nbest"] == nbest
    totals = next(line for line in Path("o/sclite_ter_dev.txt").read_text().splitlines() if "Sum" in line)
    assert totals.replace("|", "").split()[1:7] == ["1", "2", "50.0", "0.0", "50.0", "0.0"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set=search.lm_weight=1"], "Name one with --lm"),
        (["--set=model.heads=2"], "settled in training"),
        (["--set=beam_size=2"], "Did you mean 'search.beam_size'"),
        (["--nbest=2", "--format=json"], "Add --beam_size=2"),
        (["--nbest=1"], "--format=json"),
        (["--lm={model}"], "holds a recogniser"),
        (["--model={lm}"], "holds a language model"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(command, folders, flags, message):
    filled = [flag.format(model=folders[0], lm=folders[1]) for flag in ["--model={model}", *flags]]
    status, _, errors = command("transcribe", *filled, CLIP)
    assert status == 2
    assert message in errors


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_of_a_long_recording_join_as_brute_force_does(seed):
    rng = random.Random(seed)
    parts = [
        [Transcript(f"w{rank}", -score) for rank, score in enumerate(sorted(rng.random() for _ in range(4)))]
        for _ in range(4)
    ]
    ways = sorted(itertools.product(*parts), key=lambda way: -sum(each.score for each in way))
    expected = [" ".join(each.text for each in way) for way in ways[:4]]
    assert [each.text for each in joined([[Transcript("")], *parts], 4)] == expected
