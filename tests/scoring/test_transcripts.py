import random

import pytest

from deep_speech.core.errors import InputError
from deep_speech.scoring.transcripts import format_trn, read_hypotheses, read_references, trn_id

TEXTS = {"a-1": "café (laughs)", "a-2": "", "007": "nan"}
TRN = "café (laughs) (a-1)\n(a-2)\nnan (007)\n"
KALDI = "a-1 café (laughs)\na-2\n007\tnan\n"
MANIFEST = "id\twav_filename\ttranscript\na-1\t1.wav\tcafé (laughs)\na-2\t2.wav\t\n007\t3.wav\tnan\n"


def read(path, content, encoding="utf-8"):
    path.write_bytes(content.encode(encoding))
    return read_hypotheses(path).texts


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
        ("a.csv", "Results\nspeaker,id,text\nann,a-1,café (laughs)\nann,a-2,\nbob,007,nan\n"),
        ("a.txt", '"a-1"\t"café (laughs)"\n"a-2"\t""\n"007"\t"nan"\n'),
        ("a.tsv", "id\ttext\na-1\tcafé (laughs)\na-2\n007\tnan\n"),
        ("a.jsonl", "".join(f'{{"id": "{name}", "text": "{text}"}}\n' for name, text in TEXTS.items())),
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


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("a 1.wav\t(music)\nb.wav\tyes (laughs)\n", {"a%201.wav": "(music)", "b.wav": "yes (laughs)"}),
        ("a-1 yes (laughs)\n", {"a-1": "yes (laughs)"}),
        ("3 cats\t(a-1)\nyes (intro)\n", {"a-1": "3 cats", "intro": "yes"}),
    ],
)
def test_a_remark_in_parentheses_is_told_from_an_id(tmp_path, content, texts):
    assert read(tmp_path / "a.txt", content) == texts


def test_a_sentence_that_lists_audio_and_text_is_no_header(tmp_path):
    texts = {"a1": "It takes images, audio, text, and video.", "b1": "Yes, no, maybe."}
    assert read(tmp_path / "a.txt", "".join(f"{name} {text}\n" for name, text in texts.items())) == texts
    assert read(tmp_path / "a.txt", "id, audio, text\nb, b.wav, yes") == {"b": "yes"}


def test_paths_with_spaces_are_ids_as_transcribe_prints_them(tmp_path):
    content = "take 1.wav\thello there\ntake 2.wav\t\nann\tyes\ntyped-3 with spaces\n"
    texts = {"take%201.wav": "hello there", "take%202.wav": "", "ann": "yes", "typed-3": "with spaces"}
    assert read(tmp_path / "a.txt", content) == texts


def test_an_empty_last_column_does_not_make_a_line_an_id(tmp_path):
    assert read(tmp_path / "a.txt", "a-1 hello there\t\na-2 yes\t\n") == {"a-1": "hello there", "a-2": "yes"}


def test_lines_numbered_as_nl_does_it_pair_by_number(tmp_path):
    content = "     1\tThe cat sat.\n     2\t\n     3\tThe end\n"
    assert read(tmp_path / "a.txt", content) == {"1": "The cat sat.", "2": "", "3": "The end"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"audio_filepath": "a.wav", "text": "hello there", "pred_text": "yellow hair"}\n'),
        ("a.csv", "file,transcript,Prediction\na.wav,hello there,yellow hair\n"),
        ("a.csv", "id,reference,transcription\na.wav,hello there,yellow hair\n"),
        ("a.csv", "id,reference,hypothesis\na.wav,hello there,yellow hair\n"),
    ],
)
def test_a_table_of_results_gives_each_side_its_own_column(tmp_path, name, content):
    assert read(tmp_path / name, content) == {"a.wav": "yellow hair"}
    assert read_references(tmp_path / name).texts == {"a.wav": "hello there"}


def test_a_table_without_audio_names_speakers(tmp_path):
    (tmp_path / "a.csv").write_text("id,speaker,text\n1,ann,yes\n2,bob,no\n")
    assert [origin.speaker for origin in read_references(tmp_path / "a.csv").origins] == ["ann", "bob"]


def test_accents_in_ids_take_one_form(tmp_path):
    assert read(tmp_path / "a.trn", "yes (jose\u0301-1)\n") == {"jos\u00e9-1": "yes"}


@pytest.mark.parametrize(
    "line",
    ["שלום \u200e(a-1)\u200e", "שלום (\u202aa-1\u202c)", "\u200eid\ttext\na-1\tשלום", "\u200fa-1\u200f שלום"],
)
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
        ("a.tsv", "a\tx\nb\ty\n", "no header.*id<TAB>text"),
        ("a.txt", "u1,hello there\nu2|yes\n", "line 1: 'u1,hello' seems to be an id and a word"),
        ("a.csv", "id,text\na,two\nlines\n", "row 3: the header has 2 columns but this row has 1"),
        ("a.csv", "id,text\n,hello\n", "row 2: the id is empty"),
        ("a.txt", "a-1\tann\thello\na-2\tbob\tyes\n", "line 1: .* holds another tab"),
        ("a.csv", "id,text\n", "holds no transcripts"),
        ("a.jsonl", '{"id": 1, "text": "a", "hyp": "b"}\n{"id": 2, "text": "c"}', "row 2 has no usable"),
        ("a.txt", "The cat sat on the mat.\n", "line 1: 'The' may be an id or the first word"),
        ("a.txt", "Hello, you.\nIt's 9.\n9 lives\n", "line 1: 'Hello,' may be an id"),
        ("a.txt", "你好世界\n", "line 1: '你好世界' may be an id"),
        ("a.trn", "\n", "holds no transcripts"),
    ],
)
def test_refusals_name_the_file_and_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name, content)
