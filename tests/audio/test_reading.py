import math
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from deep_speech.audio import sources
from deep_speech.audio.reading import AUDIO_SUFFIXES, audio_seconds, read_audio, resample
from deep_speech.core.errors import InputError

RATE = 16000
needs_sox = pytest.mark.skipif(not shutil.which("sox"), reason="needs the sox program")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


def sweep(rate, seconds=4):
    time = np.arange(rate * seconds) / rate
    return (0.5 * np.sin(2 * np.pi * (200 * time + 100 * time**2))).astype(np.float32)


def relative_error(found, expected):
    return np.linalg.norm(found[: len(expected)] - expected) / np.linalg.norm(expected)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def assert_refused(path, message):
    for read in (audio_seconds, lambda file: read_audio(file, RATE)):
        with pytest.raises(InputError, match=message) as caught:
            read(path)
        assert str(path) in str(caught.value)


def ffmpeg(*arguments):
    return subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True, capture_output=True).stdout


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "a.wav", sweep(RATE), RATE)
    return tmp_path / "a.wav"


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW")]
    + [("FLAC", "PCM_16"), ("NIST", "PCM_16"), ("MP3", "MPEG_LAYER_III")],
)
def test_every_encoding_gives_the_same_signal(tmp_path, rate, kind, subtype):
    path = tmp_path / "é (1).raw.audio"
    soundfile.write(path, sweep(rate)[:, None] * [1.5, 0.5], rate, subtype, format=kind)
    samples = read_audio(path, RATE)
    assert (samples.dtype, samples.shape) == (np.float32, (4 * RATE,))
    assert relative_error(samples, sweep(RATE)) < (0.1 if kind == "MP3" else 0.02)
    assert audio_seconds(path) == pytest.approx(4, abs=0.1 if kind == "MP3" else 0)


@needs_sox
@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_resampling_matches_sox_across_blocks(tmp_path, monkeypatch, rate):
    monkeypatch.setattr(sources, "BLOCK_FRAMES", 5000)
    soundfile.write(tmp_path / "a.wav", sweep(rate), rate, "FLOAT")
    subprocess.run(["sox", tmp_path / "a.wav", "-r", str(RATE), tmp_path / "b.wav"], check=True)
    expected, _ = soundfile.read(tmp_path / "b.wav")
    for found in (read_audio(tmp_path / "a.wav", RATE), resample(sweep(rate), rate, RATE)):
        assert len(found) == len(expected)
        assert relative_error(found, expected) < 1e-3


@pytest.mark.parametrize(("name", "subtype"), [("a.flac", None), ("a.wav", "GSM610"), ("a.mp3", None)])
def test_spans_are_slices_of_the_whole(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, sweep(RATE), RATE, subtype)
    whole = read_audio(tmp_path / name, RATE, math.nan, math.nan)
    for first, last in np.sort(np.random.default_rng(0).integers(4 * RATE, size=(10, 2))):
        span = read_audio(tmp_path / name, RATE, first / RATE, last / RATE)
        np.testing.assert_allclose(span, whole[first:last], atol=1e-4)


def test_a_span_may_overshoot_only_a_little(wav):
    assert len(read_audio(wav, RATE, 3, 4.2)) == RATE
    for start, end in [(3, 5), (4, None), (2, 1), (-1, 1)]:
        with pytest.raises(InputError, match=r"a\.wav (lasts 4\.00 s|has no span)"):
            read_audio(wav, RATE, start, end)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "OGG", "MP3"])
def test_truncation_is_named(tmp_path, kind):
    path = tmp_path / f"a.{kind.lower()}"
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, 4 * RATE), RATE, format=kind)
    cut(path)
    assert_refused(path, "truncated")


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.raw"])
def test_text_is_not_audio(tmp_path, capfd, name):
    (tmp_path / name).write_text("hello world\n" * 200)
    assert_refused(tmp_path / name, "audio")
    assert capfd.readouterr().err == ""


def test_missing_empty_and_folder(tmp_path):
    assert_refused(tmp_path / "a.wav", "No such file")
    (tmp_path / "a.wav").touch()
    assert_refused(tmp_path / "a.wav", "no bytes")
    assert_refused(tmp_path, "not a file")


@pytest.mark.parametrize("rate", [RATE, 8000])
def test_no_samples(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), rate)
    samples = read_audio(tmp_path / "a.wav", RATE)
    assert (samples.shape, samples.dtype, audio_seconds(tmp_path / "a.wav")) == ((0,), np.float32, 0)


def test_nan_samples(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0, math.nan], RATE, "FLOAT")
    with pytest.raises(InputError, match=r"a\.wav holds NaN"):
        read_audio(tmp_path / "a.wav", RATE)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_placeholder_sizes_are_not_truncation(wav, size):
    expected = read_audio(wav, RATE)
    content = bytearray(wav.read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    wav.write_bytes(content)
    np.testing.assert_array_equal(read_audio(wav, RATE), expected)
    assert audio_seconds(wav) == 4


def test_joined_mp3s_with_tags_are_read_to_the_end(tmp_path):
    soundfile.write(tmp_path / "a.mp3", sweep(RATE), RATE)
    (tmp_path / "b.mp3").write_bytes(((tmp_path / "a.mp3").read_bytes() + b"TAG" + bytes(125)) * 2)
    assert len(read_audio(tmp_path / "b.mp3", RATE)) == pytest.approx(8 * RATE, rel=0.03)


@needs_ffmpeg
@pytest.mark.parametrize("kind", ["wav", "flac"])
def test_files_written_to_a_pipe(wav, kind):
    wav.with_name("piped").write_bytes(ffmpeg("-i", wav, "-f", kind, "-"))
    np.testing.assert_array_equal(read_audio(wav.with_name("piped"), RATE), read_audio(wav, RATE))


@needs_ffmpeg
@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_video(wav, name):
    video = wav.with_name(name)
    picture = ["-f", "lavfi", "-i", "color=size=16x16:rate=5:duration=5"]
    ffmpeg(*picture, "-i", wav, "-c:v", "mpeg4", "-c:a", "alac", "-movflags", "+faststart", video)
    np.testing.assert_array_equal(read_audio(video, RATE), read_audio(wav, RATE))
    np.testing.assert_array_equal(read_audio(video, RATE, 2.5, 3), read_audio(wav, RATE, 2.5, 3))
    cut(video)
    assert_refused(video, "truncated")


@needs_ffmpeg
def test_tags_that_are_not_utf8_do_no_harm(wav):
    tagged = wav.with_name("b.mka")
    ffmpeg("-i", wav, "-c:a", "alac", "-metadata", "title=cafX", "-metadata:s:a:0", "title=cafX", tagged)
    assert tagged.read_bytes().count(b"cafX") == 2
    tagged.write_bytes(tagged.read_bytes().replace(b"cafX", b"caf\xe9"))
    np.testing.assert_array_equal(read_audio(tagged, RATE), read_audio(wav, RATE))


def test_playlists_are_not_followed(wav):
    wav.with_name("list.mp4").write_text("ffconcat version 1.0\nfile a.wav\n")
    assert_refused(wav.with_name("list.mp4"), "not audio in a known format")


def test_real_formats(real_data):
    paths = [path for path in (real_data / "formats").rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES]
    assert len(paths) == 26
    for path in paths:
        assert len(read_audio(path, RATE)) / RATE == pytest.approx(audio_seconds(path), abs=0.03), path
