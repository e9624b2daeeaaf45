"""Searching and scoring, through `transcribe`, `evaluate` and `score`.

Exports of every family, moved and run in a fresh process, are in tests/inference/exports/test_formats.py.
"""

import html
import itertools
import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf

from deep_speech.audio.reading import read_audio
from deep_speech.core.model import Hypothesis
from deep_speech.corpora.manifest import read_manifests
from deep_speech.inference import recognizer as recognizing
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.tokenizer_files import load_tokenizer, save_tokenizer
from deep_speech.pipeline.padding import pad
from deep_speech.text.vocabulary import Vocabulary
from seq2seq.search.beam import beam_search
from tests.faults.families import RECOGNISERS
from tests.inference.exports.tiny import LM
from tests.support import demo_rows, last_json, write_rows

RATE = 16000
SEARCHING = {
    "transformer": "seq2seq.model",
    "gru": "seq2seq.model",
    "whisper": "seq2seq.pretrained.whisper.model",
    "speechllm": "seq2seq.pretrained.speechllm.model",
}
MARKUP = "=1+1 <script>alert(1)</script> a --> b"


@pytest.fixture
def transcribe(command, recognizers, model_of):
    def run(family, *arguments):
        flags = [f"--model={model_of(family)}", "--format=json", "--noskip_silence"]
        status, output, errors = command("transcribe", *flags, *arguments)
        assert status == 0, errors
        return list(map(json.loads, output.splitlines()))

    return run


@pytest.mark.parametrize("family", RECOGNISERS)
def test_neither_neighbours_nor_padding_change_a_clips_text_or_score(family, transcribe, rows, monkeypatch):
    speech = np.concatenate([read_audio(path, RATE) for path, _ in demo_rows("train", 12)])
    soundfile.write("1s.wav", speech[3000:][:RATE], RATE)
    soundfile.write("20s.wav", speech[: 20 * RATE], RATE)
    files, paddings = ["1s.wav", "20s.wav", *(path for path, _ in rows[::20])], []

    def best(files, size):
        return [each["nbest"][0] for each in transcribe(family, "--nbest=1", f"--batch_size={size}", *files)]

    def noisy_pad(clips):
        padded, lengths = pad(clips)
        paddings.append(max(lengths) - min(lengths))
        noise = np.random.default_rng(0).uniform(-1, 1, padded.shape).astype(np.float32)
        return np.where(np.arange(padded.shape[1]) < lengths[:, None], padded, noise), lengths

    alone = best(files, 1)
    assert alone[0]["text"] and len({each["score"] for each in alone}) == len(files)
    expected = [each | {"score": pytest.approx(each["score"], rel=1e-4, abs=1e-4)} for each in alone]
    assert best(files[:2], 2) == expected[:2]
    monkeypatch.setattr(recognizing, "pad", noisy_pad)
    assert best(files, 8) == expected
    assert max(paddings) > 19 * RATE


@pytest.fixture(params=["ds2", "wav2vec2"])
def decode_frames(request, transcribe, recognizers, model_of, monkeypatch, rows):
    """Transcribes a clip for which a CTC model gives these probabilities of m, o, s and the blank."""
    recognizer = recognizers(model_of(request.param))

    def run(probabilities, *flags):
        logs = np.full((1, len(probabilities), recognizer.tokenizer.size), -1e4, np.float32)
        logs[0][:, [*recognizer.tokenizer.encode("mos"), recognizer.tokenizer.blank]] = np.log(probabilities)
        given = tf.constant(logs), tf.constant([len(probabilities)])
        monkeypatch.setattr(recognizer.model, "log_probabilities", lambda *batch: given)
        return transcribe(request.param, *flags, rows[0][0])[0]

    return run


@pytest.mark.parametrize("beam_size", [1, 2048])
def test_a_blank_parts_the_double_letter_of_moss(decode_frames, beam_size):
    assert (
        decode_frames(0.96 * np.eye(4)[[0, 1, 2, 3, 2]] + 0.01, f"--beam_size={beam_size}")["text"] == "moss"
    )


def test_a_beam_wider_than_the_vocabulary_equals_brute_force(decode_frames):
    probabilities, sums = np.random.default_rng(0).dirichlet(np.ones(4), size=5), defaultdict(float)
    for path in itertools.product(range(4), repeat=5):
        text = "".join("mos_"[label] for label, _ in itertools.groupby(path)).replace("_", "")
        sums[text] += probabilities[range(5), path].prod()
    found = decode_frames(probabilities, "--beam_size=500", "--nbest=20", "--set=search.beam_margin=50")
    expected = {text: np.log(sums[text]) for text in sorted(sums, key=sums.get)[-20:]}
    assert {each["text"]: each["score"] for each in found["nbest"]} == pytest.approx(expected, abs=1e-4)


class _Swayed:
    """A decoder whose liking for the end token is a variable, so that one trace serves each case."""

    def __init__(self, decoder, bias):
        self._decoder, self._bias = decoder, bias

    def __getattr__(self, name):
        return getattr(self._decoder, name)

    def score(self, *arguments):
        scored = self._decoder.score(*arguments)
        return scored._replace(logits=scored.logits + self._bias())


@pytest.mark.parametrize("family", SEARCHING)
def test_a_beam_wider_than_the_vocabulary_ends_whenever_its_decoder_does(
    family, command, recognizers, model_of, monkeypatch, rows
):
    recognizer, liking, found = recognizers(model_of(family)), tf.Variable(0.0), []
    classes, hypotheses = recognizer.tokenizer, recognizer.model.hypotheses

    def swayed(search, classes, lengths, decoder, *others):
        decoder = _Swayed(decoder, lambda: tf.one_hot(classes.end, classes.size, liking.read_value(), 0.0))
        return beam_search(search, classes, lengths, decoder, *others)

    monkeypatch.setattr(f"{SEARCHING[family]}.beam_search", swayed)
    monkeypatch.setattr(
        recognizer.model, "hypotheses", lambda *batch: found.extend(hypotheses(*batch)) or found[-1:]
    )
    flags = [
        f"--model={model_of(family)}",
        f"--beam_size={classes.size + 5}",
        "--set=search.min_length_ratio=0",
    ]
    flags += ["--set=model.suppress=false"] * (family == "whisper") + ["--noskip_silence", rows[0][0]]
    liking.assign(100)
    status, output, errors = command("transcribe", *flags)
    assert (status, output, "length limit" in errors) == (0, "\n", False)
    liking.assign(-np.inf)
    status, output, errors = command("transcribe", *flags)
    assert (status, bool(output.strip()), "length limit" in errors) == (0, True, True)
    tokens = {token for each in found for hypothesis in each for token in hypothesis.tokens}
    assert not tokens & {classes.blank, classes.start, classes.end} and max(tokens) < classes.size


def scored(command, references, hypotheses):
    for name, texts in (("ref.trn", references), ("hyp.trn", hypotheses)):
        Path(name).write_text("".join(f"{text} (u{row})\n" for row, text in enumerate(texts)))
    _, output, errors = command("score", "--ref=ref.trn", "--hyp=hyp.trn", "--out=o")
    return last_json(output), errors


def test_the_rate_weighs_words_and_not_utterances(command):
    nine = "one two three four five six seven eight nine"
    assert scored(command, ["yes", nine], ["no", nine])[0]["wer"] == 0.1


def test_an_empty_reference_gives_insertions_and_a_missing_hypothesis_deletions(command):
    result, errors = scored(command, ["...", "go left", "turn around now"], ["a b", "go left"])
    assert (result["words"], result["missing"], result["wer"]) == (5, 1, 1)
    assert "2 ins, 3 del, 0 sub" in Path("o/wer_ref.txt").read_text()
    assert "covers 2 of 3 references" in errors


@pytest.mark.parametrize("family", RECOGNISERS)
def test_another_models_tokenizer_or_lm_is_refused(family, command, model_of, rows):
    StoredModel(LM, Vocabulary(tuple("abc")), {}).write(Path("lm"))
    status, _, errors = command("transcribe", f"--model={model_of(family)}", "--lm=lm", rows[0][0])
    assert (status, "has another tokenizer" in errors) == (2, True)
    other = {"whisper": "speechllm", "speechllm": "whisper", "gru": "ds2"}.get(family, "gru")
    save_tokenizer(load_tokenizer(model_of(other)), Path(shutil.copytree(model_of(family), "model")))
    status, _, errors = command("transcribe", "--model=model", rows[0][0])
    assert (status, "not the vocabulary" in errors) == (2, True)


def test_whisper_reports_what_is_too_long_and_labels_the_rest_as_it_decodes(before_step_1, rows):
    soundfile.write("31s.wav", np.resize(read_audio(rows[0][0], RATE), 31 * RATE), RATE)
    found = before_step_1("whisper", [("31s.wav", "go"), (rows[-1][0], "a" * 448), *rows[:38]], rows[:1])
    for report in (found.errors, found.skipped):
        assert "row 2: it lasts 31.0 s" in report and "row 3: the transcript has 449 tokens" in report
    assert sorted(found.labels) == sorted(text for _, text in rows[:38])

    piece, symbols = found.pieces[0], found.stored.tokenizer.symbols
    assert len({*piece.token_lengths.numpy()}) > 1
    prefix = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    labels = (part.numpy() for part in found.build().labels(piece))
    for read, wanted, counts, tokens, length in zip(*labels, piece.tokens, piece.token_lengths, strict=True):
        whole = [*prefix, *(symbols[token] for token in tokens[:length].numpy()), "<|endoftext|>"]
        assert [symbols[token] for token in read[counts]] == whole[:-1]
        assert [symbols[token] for token in wanted[counts]] == whole[1:]


def test_markup_stays_text_in_the_page_the_subtitles_and_a_table(
    command, recognizers, model_of, monkeypatch, rows
):
    """The writers serve every family alike, and a SpeechLLM can spell anything."""
    recognizer, clip = recognizers(model := model_of("speechllm")), rows[-1][0]
    said = [Hypothesis(recognizer.tokenizer.encode(MARKUP))]
    monkeypatch.setattr(recognizer.model, "hypotheses", lambda features, *others: [said] * len(features))
    manifest = write_rows(Path("dev.tsv"), [(clip, f"{MARKUP} <img/src=x>")])
    command("evaluate", f"--model={model}", f"--manifest={manifest}", "--normalizer=none", "--out=o")
    page = Path("o/report.html").read_text("utf-8")
    assert "<script" not in page and "<img" not in page
    assert all(word in html.unescape(page) for word in [*MARKUP.split(), "<img/src=x>"])

    for format in ("srt", "vtt"):
        subtitles = command("transcribe", f"--model={model}", f"--format={format}", "--noskip_silence", clip)[
            1
        ]
        assert (subtitles.count("-->"), "<script" in subtitles) == (1, False)
        assert MARKUP in html.unescape(subtitles).replace("\u2060", "")

    Path("source").mkdir()
    for number in range(3):
        shutil.copy(rows[number][0], f"source/{number}.wav")
        Path(f"source/{number}.txt").write_text(MARKUP)
    assert command("prepare", "--corpus=folder", "--source=source", "--out=tables")[0] == 0
    tables = sorted(Path("tables").glob("*.tsv"))
    assert read_manifests(tables)["transcript"].tolist() == [MARKUP] * 3
    cells = [cell for table in tables for line in table.read_text().splitlines() for cell in line.split("\t")]
    assert not any(cell.lstrip('"').startswith("=") for cell in cells)  # a spreadsheet would run it
