import random

import pytest

from deep_speech.core.errors import InputError
from deep_speech.text import files
from deep_speech.text.files import read_text, stream_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_jumble_of_unicode_reads_back(tmp_path, encoding):
    rng = random.Random(0)
    for pool in ["abcé\n\t ", "’“a \n", "中文字a\n", "абв\n#", "กิ่\n", "€ñ1/_."]:
        for length in (0, 1, 2, 5, 50, 3000):
            text = "".join(rng.choices(pool, k=length))
            (tmp_path / "a").write_bytes(text.encode(encoding))
            assert read_text(tmp_path / "a") == text


def test_cp1252_and_every_newline(tmp_path):
    (tmp_path / "a").write_bytes("café\r\nit’s\rgrüße\n".encode("cp1252"))
    assert read_text(tmp_path / "a") == "café\nit’s\ngrüße\n"


@pytest.mark.parametrize("content", [b"RIFF\0\0\0\0WAVE", b"\x81\x8d\x8f"])
def test_other_bytes_are_refused(tmp_path, content):
    (tmp_path / "a.tsv").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.tsv is not text"):
        read_text(tmp_path / "a.tsv")


@pytest.mark.parametrize(
    "content",
    [
        "a.wav\tпривет всем".encode("cp1251"),
        "a.wav\tκαλημέρα".encode("cp1253"),
        "a.wav\t今天天气很好".encode("gbk"),
        "a.wav\t안녕하세요".encode("cp949"),
        "a.wav\tgrüße\n".encode() + "b.wav\tcafé\n".encode("cp1252"),
    ],
    ids=["cp1251", "cp1253", "gbk", "cp949", "mixed"],
)
def test_other_code_pages_do_not_pass_for_cp1252(tmp_path, content):
    (tmp_path / "a.tsv").write_bytes(content)
    for read in (read_text, lambda path: list(stream_lines(path))):
        with pytest.raises(InputError, match=r"a\.tsv is not sound UTF-8.*Save it as UTF-8"):
            read(tmp_path / "a.tsv")


def test_western_text_that_is_dense_in_accents_is_still_cp1252(tmp_path):
    text = "hääyöaie þýðing «À l’été» IRMÃ» ação…………… ääääääääh éééééé ¡¡¡¡¡¡sí"
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert [read_text(tmp_path / "a")] == list(stream_lines(tmp_path / "a")) == [text]


def test_the_bytes_count_and_not_an_encoding_that_the_text_names(tmp_path):
    (tmp_path / "a").write_bytes((text := "# encoding: cp1252\né").encode())
    assert read_text(tmp_path / "a") == text


def test_missing_and_oversized_files_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"a\.tsv cannot be read"):
        read_text(tmp_path / "a.tsv")
    (tmp_path / "a.tsv").write_text("hello")
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 4)
    with pytest.raises(InputError, match="over the limit"):
        read_text(tmp_path / "a.tsv")
