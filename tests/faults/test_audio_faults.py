"""Audio of every encoding, length and state, through `transcribe` and `train`."""

import bisect
import json
import tracemalloc
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import tensorflow as tf

from deep_speech.audio.reading import read_audio, resample
from deep_speech.inference.hearing import Heard
from deep_speech.inference.recognizer import Recognizer
from deep_speech.inference.timed import Word
from deep_speech.inference.transcripts import Transcript
from deep_speech.pipeline.padding import pad
from deep_speech.scoring.rates import score_texts
from tests.faults.families import RECOGNISERS
from tests.support import context, demo_rows

RATE = 16000
CLIPS = [path for path, _ in demo_rows("train", 20)]
LOSSLESS = [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "PCM_32"), ("WAV", "FLOAT")]
LOSSLESS += [("FLAC", "PCM_16"), ("NIST", "PCM_16")]
LOSSY = [("WAV", "PCM_U8"), ("WAV", "ULAW"), ("MP3", "MPEG_LAYER_III"), ("OGG", "OPUS"), ("M4A", "aac")]


def encoded(samples, kind, subtype, rate, channels):
    """In stereo the channels differ, and their mean is the clip."""
    path = f"{subtype} {rate} {channels}.{kind.lower()}"
    frames = resample(samples, RATE, rate)[:, None] * np.float32([1] if channels == 1 else [1.25, 0.75])
    if kind != "M4A":
        soundfile.write(path, frames, rate, subtype, format=kind)
        return path
    with av.open(path, "w") as container:
        stream = container.add_stream(subtype, rate, layout=["mono", "stereo"][channels - 1])
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(frames.T), "fltp", stream.cctx.layout.name)
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def transcribed(command, model, *arguments):
    status, output, errors = command("transcribe", f"--model={model}", "--format=json", *arguments)
    return status, list(map(json.loads, output.splitlines())), errors


def test_one_clip_in_every_encoding_gives_the_same_words(command, recognizers, demo_model):
    """With the one model here that knows words. It is frail, and never heard a telephone's narrow band."""
    samples, shapes = read_audio(CLIPS[0], RATE), [(16000, 1), (24000, 2), (48000, 2), (8000, 1)]
    cases = [(*encoding, *shape) for shape in shapes for encoding in LOSSLESS + LOSSY]
    files = [encoded(samples, *case) for case in cases]
    status, (original, *results), _ = transcribed(command, demo_model, CLIPS[0], *files)
    assert status == 0 and original["text"]
    for (kind, subtype, rate, _), result in zip(cases, results, strict=True):
        allowed = 0.4 if rate < RATE else 0 if rate == RATE and (kind, subtype) in LOSSLESS else 0.15
        assert score_texts([original["text"]], [result["text"]]).cer <= allowed, result["file"]


@pytest.mark.parametrize("family", RECOGNISERS)
def test_bad_and_empty_files_cost_the_others_nothing(family, command, recognizers, model_of):
    samples = (read_audio(CLIPS[0], RATE) * 8192).round() / 32768 * 4  # every lossless file holds these
    good = [encoded(samples, *encoding, RATE, 1) for encoding in LOSSLESS]
    Path("text.wav").write_text("not audio")
    Path("cut.wav").write_bytes(Path(good[0]).read_bytes()[:20_000])
    empty = {"none.wav": [], "20ms.wav": samples[8000:8320], "silent.wav": np.zeros(RATE)}
    for name, values in empty.items():
        soundfile.write(name, values, RATE)
    bad = ["text.wav", "cut.wav", "gone.wav"]
    (alone,) = transcribed(command, model_of(family), good[0])[1]
    status, results, errors = transcribed(command, model_of(family), good[0], *bad, *empty, *good[1:])
    expected = {good[0]: alone["text"]} | dict.fromkeys(empty, "") | dict.fromkeys(good[1:], alone["text"])
    assert alone["text"] and [(each["file"], each["text"]) for each in results] == [*expected.items()]
    assert status == 2 and all(name in errors for name in bad)


@pytest.mark.parametrize("family", ["ds2", "transformer", "wav2vec2"])
def test_hello_needs_six_output_frames(family, before_step_1, recognizers, model_of, rows):
    """A clip of six is kept. Once speed perturbation leaves it five, it adds nothing to the gradient."""
    recognizer, speech = recognizers(model_of(family)), read_audio(rows[-1][0], RATE)

    def frames(count):
        return int(recognizer.model.log_probabilities(*recognizer.features(*pad([speech[:count]])))[1][0])

    least = bisect.bisect_left(range(len(speech)), 6, lo=1000, key=frames)
    for name, count in (("five.wav", least - 1), ("six.wav", least)):
        soundfile.write(name, speech[:count], RATE)
    listed = [("five.wav", "hello"), ("six.wav", "hello"), *rows[:18]]
    changes = ["model.decoder=none"] * (family == "transformer")
    changes += ["augmentation.speeds=[1.1]", "augmentation.time_stretch=0"]
    found = before_step_1(family, listed, rows[:1], *changes)
    assert "row 2" in found.skipped and "5 output frames and needs 6" in found.skipped
    assert (found.skipped.count("\n"), found.labels.count("hello"), len(found.labels)) == (1, 1, 19)

    model, hello = found.build(), found.stored.tokenizer.encode("hello")
    (piece,) = (piece for piece in found.pieces if hello in piece.tokens[:, :5].numpy().tolist())
    row = piece.tokens[:, :5].numpy().tolist().index(hello)

    def gradient(text):
        tokens = piece.tokens.numpy()
        tokens[row, :5] = found.stored.tokenizer.encode(text)
        with tf.GradientTape() as tape:
            loss = model.loss(piece._replace(tokens=tf.constant(tokens)), context()).total
        return tape.gradient(loss, next(one.value for one in model.weights if one.path in model.class_axes))

    assert np.isfinite(gradient("hello")).all()
    np.testing.assert_array_equal(gradient("hello"), gradient("ooooo"))
    assert not np.array_equal(gradient("hello"), gradient("helol"))  # five frames do spell this


@pytest.fixture
def hear_tones(command, recognizers, model_of, monkeypatch):
    """Transcribes tones with pauses between them, by a family whose network gives way to a pitch meter."""
    pitches, lengths = 200 + 10 * np.arange(400), []

    def hear(part):
        loud, words = np.flatnonzero(np.abs(part.samples) > 0.01), []
        for run in np.split(loud, np.flatnonzero(np.diff(loud) > 100) + 1) if loud.size else ():
            pitch = 10 * np.abs(np.fft.rfft(part.samples[run[0] :], RATE // 10)).argmax()
            words.append(Word(f"tone{pitch}", *((part.first + run[[0, -1]]) / RATE).tolist(), 1.0))
        lengths.append(len(part.samples) / RATE)
        return Heard(part.span(RATE), [Transcript(" ".join(word.word for word in words))], words)

    def run(family, repeats):
        """Checks the words and their times. Gives the seconds of audio, and Python's peak of memory."""
        gaps = np.random.default_rng(0).choice([2400, 4800, 12_000], len(pitches), p=[0.7, 0.2, 0.1])
        tones = (0.3 * np.sin(2 * np.pi * pitch * np.arange(6400) / RATE) for pitch in pitches)
        passage = np.concatenate([np.pad(tone, (gap, 0)) for gap, tone in zip(gaps, tones, strict=True)])
        with soundfile.SoundFile("tones.wav", "w", RATE, 1) as file:
            for _ in range(repeats):
                file.write(passage)
        longest = recognizers(model_of(family)).recipe.model.longest_seconds or 40
        tracemalloc.start()
        _, (result,), _ = transcribed(command, model_of(family), "tones.wav")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        Path("tones.wav").unlink()
        assert result["text"].split() == [f"tone{pitch}" for pitch in pitches] * repeats
        timed = result["words"] or result["segments"]
        assert all(one["start"] < one["end"] <= after["start"] for one, after in pairwise(timed))
        assert max(lengths) <= longest
        return repeats * len(passage) / RATE, peak

    monkeypatch.setattr(Recognizer, "hear", lambda self, parts, *options: list(map(hear, parts)))
    return run


@pytest.mark.parametrize("family", RECOGNISERS)
def test_no_word_is_lost_or_doubled_where_a_family_cuts_a_recording(family, hear_tones):
    assert hear_tones(family, repeats=1)[0] > 240


def test_an_hour_is_never_in_memory_whole(hear_tones):
    seconds, peak = hear_tones("ds2", repeats=14)
    assert seconds > 3600 and peak < 4 * RATE * seconds / 2
