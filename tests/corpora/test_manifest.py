import csv
import json
import math
import os
import random
import re
import threading

import pandas as pd
import pytest

from deep_speech.core.errors import InputError
from deep_speech.corpora.manifest import locate, make_manifest, read_manifests, write_manifest
from deep_speech.text import files, tables

CLEAN = "wav_filename\tduration\ttranscript\na b.wav\t3.5\tgrüß dich\nc.wav\t1.25\t007\n"
PLACE = ["source", "row"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return read_manifests([tmp_path / "m.csv"])

    return read


def test_columns(read, tmp_path):
    manifest = read(CLEAN)
    assert list(manifest) == ["id", "path", "transcript", "duration", "start", "end", "speaker", *PLACE]
    row = manifest.iloc[0]
    assert (row.id, row.path, row.duration, row.speaker) == ("a%20b.wav", str(tmp_path / "a b.wav"), 3.5, "")
    assert locate(row) == locate(next(manifest.itertuples())) == f"{tmp_path / 'm.csv'}, row 2"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.strip(),
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";").replace("3.5", "3,5").replace("1.25", "1,250"),
        CLEAN.replace("\t", " \t ").replace("\n", "\t\t\n"),
        CLEAN.replace("\n", "\n\n\t\t\n# a note\n"),
        CLEAN.replace("3.5", "0:00:03.5").replace("1.25", "1.25 s"),
        CLEAN.replace("c.wav", "wav_filename\tduration\ttranscript\n.\\c.wav"),
        "My corpus, version 2\n\n" + CLEAN,
        'TRANSCRIPT,"Duration",Wav Filename\n"grüß dich","3,5",a b.wav\n007,1.25,c.wav',
        'duration,path,text\n3.5,a b.wav,"grüß\ndich"\n1.25,c.wav,007',
    ],
)
def test_saved_forms_equal_the_clean_file(read, text, encoding):
    pd.testing.assert_frame_equal(read(text, encoding).drop(columns="row"), read(CLEAN).drop(columns="row"))


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    "transcripts", [['"one', "two", "three"], ['"one', "two", 'three"'], ["nan", "null", "", '"a" and "b"']]
)
def test_transcripts_stay_as_written(read, separator, transcripts):
    rows = [("path", "text"), *((f"{n}.wav", text) for n, text in enumerate(transcripts))]
    for order in (1, -1):
        manifest = read("\n".join(separator.join(row[::order]) for row in rows))
        assert manifest["transcript"].tolist() == transcripts


def test_the_reference_transcript_is_everything_after_the_second_tab(read):
    manifest = read("wav_filename\twav_filesize\ttranscript\n/x/a.wav\twrong\tone\ttwo, three\n")
    assert manifest[["path", "transcript"]].to_numpy().tolist() == [["/x/a.wav", "one\ttwo, three"]]


@pytest.mark.parametrize("ends", [("14,125", "1.200,5"), ("14.125", "1,200.5"), ("14,125", "1 200,5")])
def test_thousands_marks(read, ends):
    assert read("path;text;end\na;a;{}\nb;b;{}".format(*ends))["end"].tolist() == [14.125, 1200.5]


def test_speechbrain(read, tmp_path):
    row = read("ID,duration,wav,spk_id,wrd\n1-2-3,5.8,$data_root/dev/a.flac,1-2,HI THERE\n").iloc[0]
    assert (row.id, row.path, row.speaker) == ("1-2-3", str(tmp_path / "dev/a.flac"), "1-2")


def test_nemo(read):
    records = [
        {"audio_filepath": "a.wav", "text": 1.5, "duration": 0.2, "offset": 0.1, "speaker": 7, "x": [1]},
        {"audio_filepath": "b.wav", "text": "", "duration": 2},
    ]
    first, second = read("\n".join(map(json.dumps, records))).itertuples()
    assert (first.id, first.transcript, first.speaker, first.end) == ("a.wav@0.1-0.3", "1.5", "7", 0.3)
    assert math.isnan(second.end)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("a.wav\thello\n", "has no header"),
        ("path\ttext\n", "no rows"),
        ("path\ttext\tText\n", "two columns are named 'text'"),
        ("path\ttext\na.wav hello\n", "row 2: the header has 2 columns but this row has 1"),
        ("path\ttext\n\thello\n", "row 2: the audio path is empty"),
        ("path,text,speaker\na.wav,well, yes,ann\n", "row 2: .* Put quotes"),
        ("path,duration,text\na.wav,3,5,hello\n", "row 2: .* Put quotes"),
        ("path;end;text\na.wav;1.5;a\nb.wav;1,234;b\n", "row 3: the end '1,234'"),
        ("path;end;text\na.wav;1,5;a\nb.wav;1.234;b\n", "row 3: the end '1.234'"),
        ("path\tduration\ttext\na.wav\tlong\ta\n", "row 2: the duration 'long'"),
        ("ID,wav,start,stop,wrd\n", "samples or seconds"),
        ('{"audio_filepath": "a.wav", "text": null}', "row 1 has no usable transcript"),
        ('{"audio_filepath": "a.wav", "text": "a"}\n{"audio', "row 2 is not a JSON object"),
        ('[\n {"audio_filepath": "a.wav", "text": "a"}\n]', "one JSON array"),
        (r'{"audio_filepath": "a.wav", "text": "\ud83d"}', "row 1 holds .* half a character"),
    ],
)
def test_unclear_files_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_line_over_the_limit_is_refused_by_row_and_a_binary_file_by_name(read, monkeypatch):
    ten_hours = "word " * 100_000
    assert read(f"path\ttext\na.wav\t{ten_hours}")["transcript"][0] == ten_hours.strip()
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="row 3 reaches the limit"):
        read(f"path\ttext\na.wav\thi\nb.wav\t{ten_hours}")
    with pytest.raises(InputError, match="is not text"):
        read("RIFF\0\0\0" + ten_hours)


def test_a_quoted_cell_may_hold_both_a_break_and_a_separator(read):
    manifest = read('path,text\na.wav,"well,\nyes"\nb.wav,"no, never\nc.wav,ever"')
    assert manifest["transcript"].tolist() == ["well, yes", '"no, never', 'ever"']
    assert manifest["row"].tolist() == [2, 4, 5]


def test_a_row_may_begin_with_a_hash(read):
    manifest = read("path,text\n#1.wav,a,,\n# a note, with, commas\n#note\n#2.wav,b, c")
    assert manifest[["id", "transcript"]].to_numpy().tolist() == [["#1.wav", "a"], ["#2.wav", "b, c"]]


def test_a_column_is_judged_whole_though_the_file_is_read_in_parts(read, tmp_path):
    filler = tables.ROWS_IN_PART
    with pytest.raises(InputError, match="row 2: the end '1,234'"):
        read("path;end;text\na;1,234;a\n" + "a;;a\n" * filler + "a;1.5;a")
    manifest = read('{"path":"a","text":"a"}\n' * filler + '{"path":"b","text":"b","end":2},')
    assert manifest["end"].dropna().to_dict() == {filler: 2}
    assert len(read_manifests([tmp_path / "m.csv"], most_rows=5)) == 5


def test_a_pipe_in_a_folder_whose_name_is_not_utf8(tmp_path):
    pipe = tmp_path / os.fsdecode(b"caf\xe9") / "m.tsv"
    pipe.parent.mkdir()
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=["path\ttext\na.wav\ta\na.wav\tb"], daemon=True).start()
    assert read_manifests([pipe])["path"].tolist() == [str(pipe.with_name("a.wav"))] * 2


def test_a_name_that_is_not_utf8_gives_an_id_and_is_never_written(tmp_path):
    paths = [tmp_path / os.fsdecode(name) / "m.tsv" for name in (b"caf\xe9", b"bar")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("path\ttext\na.wav\ta")
    manifest = read_manifests(paths)
    assert manifest["id"].tolist() == ["caf%E9/a.wav", "bar/a.wav"]
    with pytest.raises(InputError, match=r"caf\\xe9/a\.wav' is not UTF-8"):
        write_manifest(manifest, tmp_path / "all.tsv")


def test_a_folder_says_what_to_do(tmp_path):
    (tmp_path / "train.tsv").touch()
    with pytest.raises(InputError, match=r"such as .*train\.tsv.*prepare --corpus=folder"):
        read_manifests([tmp_path])


def test_default_ids_are_distinct_and_fit_trn(read):
    rng = random.Random(0)
    pieces = ["a", " ", "%20", "(", ")", "@", "1.0-", "\u00a0", "_"]
    names = {"x" + "".join(rng.choices(pieces, k=rng.randrange(4))) + "x" for _ in range(2000)}
    rows = [f"{name}\t{start}\thi" for name in sorted(names) for start in ("", "1")]
    ids = read("\n".join(["path\tstart\ttext", *rows]))["id"].tolist()
    assert len(set(ids)) == len(rows)
    assert not re.search(r"[\s()]", "".join(ids))
    assert read("\n".join(["path\tstart\ttext", *rows[::-1]]))["id"].tolist() == ids[::-1]


def test_only_default_ids_are_told_apart_by_folder(tmp_path):
    paths = [tmp_path / "a/m.tsv", tmp_path / "b/m.tsv"]
    for path in paths:
        path.parent.mkdir()
        path.write_text("path\ttext\tid\n1.wav\thi\t\n2.wav\thi\tgiven\n")
    assert read_manifests(paths)["id"].tolist() == ["a/1.wav", "given", "b/1.wav", "given"]


def random_text(rng):
    return "".join(rng.choices('ab"",;\t é#=', k=rng.randrange(8))).strip()


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_reads_what_the_csv_module_writes(tmp_path, separator, quoting):
    rng = random.Random(0)
    rows = [[random_text(rng), f"{n}.wav", random_text(rng)] for n in range(500)]
    with (tmp_path / "m.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([["text", "path", "speaker"], *rows])
    assert read_manifests([tmp_path / "m.csv"])[["transcript", "id", "speaker"]].to_numpy().tolist() == rows


def test_written_manifests_read_back_equal_and_can_move(tmp_path):
    rng = random.Random(0)
    manifest = make_manifest(
        {
            "path": tmp_path / rng.choice(["corpus", "elsewhere"]) / f"{random_text(rng)}{n}.wav",
            "transcript": random_text(rng),
            "speaker": random_text(rng),
            **{name: rng.choice([None, rng.random()]) for name in ("duration", "start", "end")},
        }
        for n in range(500)
    )
    write_manifest(manifest, tmp_path / "corpus/m.tsv")
    back = read_manifests([tmp_path / "corpus/m.tsv"])
    pd.testing.assert_frame_equal(back.drop(columns=PLACE), manifest.drop(columns=PLACE), check_exact=True)
    (tmp_path / "corpus").rename(tmp_path / "moved")
    expected = [path.replace(str(tmp_path / "corpus"), str(tmp_path / "moved")) for path in manifest["path"]]
    assert read_manifests([tmp_path / "moved/m.tsv"])["path"].tolist() == expected
