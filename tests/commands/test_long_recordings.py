"""`transcribe` and `align` on synthetic speech that was joined, so that every utterance's span is known."""

import io
import json
import shutil
import sys
import weakref
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile

import deep_speech
from deep_speech.audio.reading import read_audio
from deep_speech.commands import recordings
from deep_speech.core.model import Hypothesis
from deep_speech.corpora.manifest import read_manifests
from deep_speech.inference import batches, hearing, loading
from deep_speech.inference.long_audio import transcribe_streams
from deep_speech.inference.transcripts import Transcript
from deep_speech.scoring.rates import score_texts
from seq2seq.pretrained.whisper.recipes import WHISPER
from tests.support import demo_rows

RATE = 16000
ROWS = demo_rows("train", 30)
CLIP = ROWS[0][0]
TEXTS = [text.capitalize() + "." for _, text in ROWS]


@pytest.fixture(scope="module")
def loaded(demo_model):
    return deep_speech.load(demo_model)


@pytest.fixture
def recognizer(loaded, monkeypatch):
    """The verbs use it too, which saves building it again for each."""
    monkeypatch.setattr(loading, "start_recognizer", lambda *arguments: loaded)
    monkeypatch.setattr(recordings, "read_model", lambda values: None)
    return loaded


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """A file, and the span of each utterance in it. Ten seconds of hiss follow the fifth."""
    hiss = np.random.default_rng(0).normal(0, 1e-4, 10 * RATE)
    pieces = [
        piece
        for row, (path, _) in enumerate(ROWS)
        for piece in (read_audio(path, RATE), hiss if row == 4 else hiss[: RATE // 3])
    ]
    soundfile.write(path := tmp_path_factory.mktemp("talk") / "talk.flac", np.concatenate(pieces), RATE)
    return path, np.cumsum([0, *map(len, pieces)])[:-1].reshape(-1, 2) / RATE


def words_within(words, span):
    return " ".join(
        word["word"] for word in words if span[0] - 0.1 <= word["start"] < word["end"] <= span[1] + 0.1
    )


def test_every_format_has_the_same_words_each_inside_its_utterance(command, recognizer, talk):
    printed = {
        name: command("transcribe", f"--format={name}", talk[0])[1] for name in ("txt", "json", "ctm", "srt")
    }
    words = json.loads(printed["json"])["words"]
    assert score_texts(TEXTS, [words_within(words, span) for span in talk[1]]).cer < 0.1
    assert all(before["end"] <= after["start"] for before, after in pairwise(words))
    assert [word["word"] for word in words] == printed["txt"].split() == printed["ctm"].split()[4::6]
    assert [word for word in printed["srt"].split() if word[0].isalpha()] == printed["txt"].split()
    assert deep_speech.render(recognizer.transcribe_timed(talk[0]), "srt") == printed["srt"]


def test_plain_text_times_nothing_and_the_default_model_is_named(command, recognizer, monkeypatch):
    monkeypatch.delattr(hearing, "ctc_times")
    status, output, errors = command("transcribe", CLIP)
    assert (status, output) == (0, recognizer.transcribe(CLIP) + "\n")
    assert "openai/whisper-small" in errors


def test_a_video_on_standard_input_gives_the_clips_text(command, recognizer, monkeypatch):
    with av.open(video := io.BytesIO(), "w", "mp4") as container:
        pictures = container.add_stream("mpeg4", 1, width=16, height=16)
        sound = container.add_stream("alac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(read_audio(CLIP, RATE)[None], "fltp", "mono")
        frame.sample_rate = RATE
        for stream, content in [(pictures, av.VideoFrame(16, 16)), (sound, frame)]:
            container.mux([*stream.encode(content), *stream.encode(None)])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(video.getvalue())))
    assert command("transcribe", "-")[:2] == (0, recognizer.transcribe(CLIP) + "\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"no audio")))
    status, _, errors = command("transcribe", "-")
    assert (status, "Standard input is not audio" in errors) == (2, True)


def test_recordings_of_one_name_each_get_their_own_file(command, recognizer):
    names = ["a/talk.opus", "a/talk.ogg", "b/Talk.opus", "b/other.opus"]
    for name, (path, _) in zip(names, ROWS, strict=False):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(path, name)
    assert command("transcribe", "--out=o", "a", "b", "b/other.opus")[0] == 0
    results = ["talk.opus.txt", "talk.ogg.txt", "Talk.opus.2.txt", "other.txt"]
    assert {path.name: path.read_text() for path in Path("o").iterdir()} == {
        result: recognizer.transcribe(name) + "\n" for result, name in zip(results, names, strict=True)
    }
    assert command("transcribe", "--format=srt", "a")[0] == 2


def test_damage_in_the_middle_costs_only_that_file(command, recognizer):
    samples = np.tile(read_audio(CLIP, RATE), 2)
    samples[-10] = np.nan
    soundfile.write("bad.wav", samples, RATE, "FLOAT")
    status, output, errors = command("transcribe", "bad.wav", CLIP)
    assert (status, output, "bad.wav holds NaN" in errors) == (
        2,
        f"{CLIP}\t{recognizer.transcribe(CLIP)}\n",
        True,
    )


def test_only_a_window_of_audio_is_held(loaded, monkeypatch):
    monkeypatch.setattr(batches, "WINDOW_SECONDS", 100)
    alive, held = [], []

    def hear(parts, *options):
        alive.extend(weakref.ref(part.samples) for part in parts)
        held.append(read[0] - sum(sizes) + sum(len(kept) for each in alive if (kept := each()) is not None))
        sizes.extend(len(part.samples) for part in parts)
        return [hearing.Heard(part.span(RATE), [Transcript("go")]) for part in parts]

    def blocks():
        for _ in range(200):
            read[0] += 10 * RATE
            yield np.ones(10 * RATE, np.float32)

    read, sizes = [0], []
    monkeypatch.setattr(loaded, "hear", hear)
    (result,) = transcribe_streams(loaded, [blocks()], loaded.recipe.search, timed=False, skip_silence=False)
    assert (sum(sizes), result.segments[-1].end) == (2000 * RATE, 2000)
    assert max(held) < 350 * RATE


@pytest.mark.parametrize(
    ("no_speech", "score", "is_kept"), [(None, -3, True), (0.9, -0.1, True), (0.9, -3, False)]
)
def test_a_model_that_would_invent_words_gives_none_for_noise(loaded, monkeypatch, no_speech, score, is_kept):
    invented = [Hypothesis(loaded.tokenizer.encode("go"), score, no_speech=no_speech)]
    monkeypatch.setattr(loaded.model, "hypotheses", lambda features, *rest: [invented] * len(features))
    noise = np.random.default_rng(0).normal(0, 0.1, 3 * RATE)
    assert (loaded.transcribe(noise), loaded.transcribe(noise, skip_silence=False)) == ("", "go")
    assert loaded.transcribe(CLIP) == "go" * is_kept


@pytest.mark.parametrize("truncated", [False, True])
def test_a_part_on_which_a_pretrained_decoder_derails_is_decoded_again_in_halves(talk, truncated):
    def hear(parts, *options):
        spans = [part.span(RATE) for part in parts]
        texts = [
            Transcript("la " * 99 * truncated, None, truncated)
            if end - start > 10
            else Transcript("word " * 40)
            for start, end in spans
        ]
        return [hearing.Heard(span, [text]) for span, text in zip(spans, texts, strict=True)]

    recognizer = SimpleNamespace(sample_rate=RATE, times_words=False, hear=hear, recipe=WHISPER)
    (result,) = transcribe_streams(
        recognizer, [[read_audio(talk[0], RATE, 30, 58)]], WHISPER.search, timed=False
    )
    edges = [time for segment in result.segments for time in segment[1:]]
    assert (edges[0], edges[2::2], edges[-1], result.truncated) == (0, edges[1:-1:2], 28, False)
    assert len(result.text.split()) == 40 * len(result.segments)


def test_a_loop_where_the_model_finds_no_speech_is_dropped_despite_its_score():
    assert hearing.heard_no_speech(Hypothesis([1] * 444, -0.1, truncated=True, no_speech=0.7))


def test_align_times_the_users_words_and_cuts_a_manifest_without_the_mismatches(command, recognizer, talk):
    rows = [*range(4, 14), *range(17, 30)]
    lines = [TEXTS[row] for row in rows]
    lines.insert(17, "Zebras juggle <b>quickly</b> with vexed jackdaws, or so my uncle says.")
    Path("talk.txt").write_text("\r\n".join(lines), "utf-16")
    status, _, errors = command("align", "--text=talk.txt", "--manifest=cut.tsv", "--out=o", talk[0])
    result = json.loads(Path("o/talk.json").read_text())
    assert (status, "line 18 has" in errors, "Zebras" in result["text"]) == (0, True, False)
    assert sum(words_within(result["words"], talk[1][row]) == TEXTS[row] for row in rows) >= len(rows) - 3
    cut = read_manifests([Path("cut.tsv")])
    for row in cut.itertuples():
        touched = np.flatnonzero((talk[1][:, 0] < row.end - 0.1) & (talk[1][:, 1] > row.start + 0.1))
        assert {*touched} <= {*rows}
        assert row.transcript in " ".join(TEXTS[index] for index in touched)
    assert cut["transcript"].str.count(r"\.").sum() >= 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.opus", "b.txt"], "--text=b.txt"),
        ([CLIP], "has no transcript"),
        (["--text=empty.txt", "a.opus"], "holds no words"),
        (["--text=b.txt", "a.opus", CLIP], "one recording"),
        (["--text=b.txt", "--manifest=b.txt", "a.opus"], "exists"),
        (["--text=b.txt", "--max_cer=0", "a.opus"], "--manifest"),
        (["--text=b.txt", "a.opus"], "belong together"),
    ],
)
def test_align_refuses(command, recognizer, arguments, message):
    shutil.copy(CLIP, "a.opus")
    Path("b.txt").write_text("Zebras juggle quickly with vexed jackdaws.")
    Path("empty.txt").write_text("...\n")
    status, output, errors = command("align", *arguments)
    assert (status, output, message in errors) == (2, "", True)
