import random

import pytest

from deep_speech.core.errors import InputError
from deep_speech.scoring.transcripts import format_trn, read_transcripts, trn_id

TEXTS = {"a-1": "café (laughs)", "a-2": "", "007": "nan"}
TRN = "café (laughs) (a-1)\n(a-2)\nnan (007)\n"
KALDI = "a-1 café (laughs)\na-2\n007\tnan\n"
MANIFEST = "id\twav_filename\ttranscript\na-1\t1.wav\tcafé (laughs)\na-2\t2.wav\t\n007\t3.wav\tnan\n"


def read(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return read_transcripts(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.trn", TRN),
        ("a.txt", TRN),
        ("text", KALDI),
        ("a.txt", KALDI),
        ("a.tsv", MANIFEST),
        ("a.txt", MANIFEST),
        ("a.txt", MANIFEST.replace("wav_filename", "path")),
        ("a.txt", "ID\tText\na-1\tcafé (laughs)\na-2\t\n007\tnan\n"),
        ("a.csv", '"id";"text"\n"a-1";"café (laughs)"\n"a-2";""\n;\n007;nan\n'),
        ("a.csv", "utt_id,transcript\na-1,café (laughs)\na-2,\n007,nan\n"),
        ("a.txt", '"a-1 café (laughs)"\na-2\n007 nan\n'),
        ("a.trn", "<s> café (laughs) </s> (a-1)\n<s> </s> (a-2)\n<S> nan </S> (007)\n"),
    ],
)
def test_every_format_as_windows_saves_it(tmp_path, name, content, encoding):
    assert read(tmp_path / name, content.replace("\n", "\r\n").rstrip(), encoding) == TEXTS


def test_loosely_typed_trn(tmp_path):
    content = ";; first pass\n\n  café (laughs)\t( a-1 )  \n (a-2)\n\nnan(007)\n\n"
    assert read(tmp_path / "a.trn", content) == TEXTS


def test_a_file_named_text_is_kaldis(tmp_path):
    assert read(tmp_path / "text", "a-1 yes (laughs)\n") == {"a-1": "yes (laughs)"}


def test_a_sentence_that_lists_audio_and_text_is_no_header(tmp_path):
    texts = {"a": "It takes images, audio, text, and video.", "b": "Yes, no, maybe."}
    assert read(tmp_path / "a.txt", "".join(f"{name} {text}\n" for name, text in texts.items())) == texts
    assert read(tmp_path / "a.txt", "id, audio, text\nb, b.wav, yes") == {"b": "yes"}


def test_accents_in_ids_take_one_form(tmp_path):
    assert read(tmp_path / "a.trn", "yes (jose\u0301-1)\n") == {"jos\u00e9-1": "yes"}


@pytest.mark.parametrize("line", ["שלום \u200e(a-1)\u200e", "שלום (\u202aa-1\u202c)", "\u200fa-1\u200f שלום"])
def test_direction_marks_are_no_part_of_an_id(tmp_path, line):
    ((name, text),) = read(tmp_path / "a.txt", line).items()
    assert (name, text.strip("\u200e ")) == ("a-1", "שלום")


def test_any_text_survives_a_trn_file(tmp_path):
    rng = random.Random(0)
    words = [";;", ";", "(", ")", '"', "a", "wav_filename,transcript", "你好", "שלום", "{"]
    texts = {str(number): " ".join(rng.choices(words, k=rng.randint(0, 3))) for number in range(500)}
    assert read(tmp_path / "a.trn", format_trn(texts, texts.values())) == texts


def test_any_id_survives_a_trn_file(tmp_path):
    rng = random.Random(0)
    ids = [f"{number}{''.join(rng.choices('ab() /%;é' + chr(9) + chr(10), k=6))}" for number in range(200)]
    assert list(read(tmp_path / "a.trn", format_trn(ids, ["x"] * 200))) == list(map(trn_id, ids))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.trn", "x (a)\n\ny (a)\n", "line 3: the id 'a' is already on line 1"),
        ("text", "a x\na y\n", "line 2: the id 'a' is already on line 1"),
        ("a.tsv", "wav_filename\ttranscript\na.wav\tx\na.wav\ty\n", "line 3: the id 'a.wav' is already"),
        ("a.trn", "x (a)\ny ()\n", "line 2: .* does not end with an id"),
        ("a.txt", "x (a)\ny (b)\nz (c\n", "line 3: .* does not end with an id"),
        ("a.tsv", "a\tx\nb\ty\n", r"no header.*\n.*save it as \.txt"),
        ("a.csv", 'id,text\na,"two\nlines"\n', "line 3: .* is not an id"),
        ("a.trn", "\n", "holds no transcripts"),
    ],
)
def test_refusals_name_the_file_and_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name, content)
