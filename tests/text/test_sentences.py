import random
import tracemalloc

import pytest

from deep_speech.core.errors import InputError
from deep_speech.text.files import MAX_LINE_CHARACTERS, read_text, stream_lines
from deep_speech.text.sentences import sentences


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_streaming_gives_the_lines_of_reading_whole(tmp_path, encoding):
    rng = random.Random(0)
    # In the last, the first byte beyond ASCII comes after a megabyte.
    for start, length in (("", 0), ("", 1), ("", 3000), ("plain words " * 100 + "\n", 50)):
        text = start * 1000 + "".join(rng.choices("ab é’€\r\n\t", k=length)) + "z"
        (tmp_path / "a").write_bytes(text.encode(encoding))
        assert list(stream_lines(tmp_path / "a")) == read_text(tmp_path / "a").split("\n")


def test_manifests_and_text_are_told_apart_and_joined_in_order(tmp_path):
    files = {
        "a.txt": "<s> {laughs} Hello, you. </s>\n\n...\nfile\ttwo\n",
        "b.txt": "My corpus\nwav_filename;transcript\nx.wav;From a table\n",
        "c.json": '{"audio_filepath": "x.wav", "text": "From JSON"}\n',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = list(sentences([tmp_path / name for name in files], "basic"))
    assert found == ["laughs hello you", "file two", "from a table", "from json"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.txt", None, "cannot be read"),
        ("b.txt", b"RIFF\0\0\0\0WAVE", "is not text"),
        ("b.tsv", b"x.wav\thello\n", "has no header"),
        ("b.txt", b"a" * MAX_LINE_CHARACTERS, "row 1 reaches the limit"),
    ],
    ids=["missing", "binary", "headless", "endless"],
)
def test_a_bad_file_is_refused_before_the_first_sentence(tmp_path, name, content, message):
    (tmp_path / "a.txt").write_text("fine")
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name},? {message}"):
        sentences([tmp_path / "a.txt", tmp_path / name], "basic")


def test_memory_does_not_grow_with_the_file(tmp_path):
    (tmp_path / "a.txt").write_text(("word " * 400 + "\n") * 15_000)
    tracemalloc.start()
    count = sum(1 for _ in sentences([tmp_path / "a.txt"], "none"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 8e6) == (15_000, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "ID;Text\n1;Hello, you\n2;\n3;Bye\n"),
        ("a.txt", "id\ttext\n1\tHello, you\n3\tBye\n"),
        ("a.txt", "speaker\ttext\nann\tHello, you\nbob\tBye\n"),
        ("a.csv", 'sentence\n"Hello, you"\n\nBye\n'),
        ("a.csv", 'id,text\n1,"Hello\n, you"\n2,Bye\n'),
        ("a.jsonl", '{"text": "Hello, you"}\n{"text": ""}\n{"text": "Bye", "url": "x"}\n'),
    ],
)
def test_a_table_needs_no_audio(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert list(sentences([tmp_path / name], "basic")) == ["hello you", "bye"]


@pytest.mark.parametrize("line", ["Text", "Text, text, text.", "Passport, ID, transcript, photo."])
def test_prose_with_the_words_of_a_header_is_none(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"{line}\nBye\n")
    assert list(sentences([tmp_path / "a.txt"], "none")) == [line, "Bye"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("read", [read_text, lambda path: list(stream_lines(path))], ids=["whole", "stream"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (r"{\rtf1\ansi hello there}", "rich text"),
        ("<!DOCTYPE html>\r\n<p>hello there", "a web page"),
        ("1\r\n00:00:00,000 --> 00:00:02,000\r\nhello there\r\n", "subtitles"),
        ("[00:00.000 --> 00:02.000]  hello there\n", "subtitles"),
        ("0:00:00.000,0:00:02.000\nhello there\n", "subtitles"),
        ("WEBVTT\n\n00:00.000 --> 00:02.000\nhello there\n", "subtitles"),
    ],
)
def test_markup_never_passes_for_words(tmp_path, content, kind, read, encoding):
    (tmp_path / "a.txt").write_bytes(content.encode(encoding))
    with pytest.raises(InputError, match=f"a.txt is {kind}"):
        read(tmp_path / "a.txt")
