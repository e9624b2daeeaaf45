"""The tables have the columns of release 17, and the clips are noise."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from deep_speech.corpora.manifest import read_manifests

COLUMNS = (
    "client_id path sentence_id sentence sentence_domain up_votes down_votes "
    "age gender accents variant locale segment"
)
TABLES = {
    "train": [
        ("ann", 1, '"It opens and never closes.'),
        ("ann", 2, '"""Good night,"" she said."'),
        ("bob", 3, '"Yes" or "no"'),
        ("bob", 4, "null"),
    ],
    "dev": [("cat", 5, "Only for dev.")],
    "test": [("dan", 6, "Only for test.")],
}
EXTRA = [("eve", 7, "null"), ("eve", 8, "only for TEST"), ("cat", 9, "A dev speaker.")]


def write_table(path, rows):
    lines = [f"{who}\tcommon_voice_cy_{n}.mp3\tf00{n}\t{text}\t\t2\t0\t\t\t\t\tcy\t" for who, n, text in rows]
    path.write_text("\n".join([COLUMNS.replace(" ", "\t"), *lines]) + "\n", "utf-8")


@pytest.fixture
def language(tmp_path):
    folder = tmp_path / "download/cv-corpus-17.0-2024-03-15/cy"
    (folder / "clips").mkdir(parents=True)
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 8000)
    for number in range(1, 10):
        soundfile.write(folder / f"clips/common_voice_cy_{number}.mp3", noise, 32000)
    for name, rows in (TABLES | {"validated": sum(TABLES.values(), EXTRA)}).items():
        write_table(folder / f"{name}.tsv", rows)
    durations = "".join(f"common_voice_cy_{number}.mp3\t{number}500\n" for number in range(2, 10))
    (folder / "clip_durations.tsv").write_text("clip\tduration[ms]\n" + durations)
    return folder


@pytest.fixture
def prepare(command):
    return lambda source, out="out": command(
        "prepare", "--corpus=common_voice", f"--source={source}", f"--out={out}"
    )


def numbers(split):
    return [int(name.split("_")[-1]) for name in read_manifests([Path(f"out/{split}.tsv")])["id"]]


def test_a_release_gives_its_splits_and_a_larger_one_that_leaks_nothing(prepare, language):
    assert prepare("download")[0] == 0
    train = read_manifests([Path("out/train.tsv")])
    texts = ['"It opens and never closes.', '"Good night," she said.', '"Yes" or "no"', "null"]
    assert train["transcript"].tolist() == texts
    assert train["speaker"].tolist() == ["ann", "ann", "bob", "bob"]
    assert all(map(os.path.isfile, train["path"]))
    assert train["duration"].tolist() == pytest.approx(
        [0.25, 2.5, 3.5, 4.5], abs=0.1
    )  # the first is measured
    assert (numbers("dev"), numbers("test"), numbers("train_validated")) == ([5], [6], [7, 1, 2, 3, 4])


def test_what_is_left_out_is_counted(prepare, language):
    write_table(language / "train.tsv", [*TABLES["train"], ("bob", 4, "again"), ("bob", 7, "")])
    write_table(language / "test.tsv", [])
    (language / "clips/common_voice_cy_1.mp3").write_text("not audio")
    (language / "clips/common_voice_cy_2.mp3").unlink()
    status, _, log = prepare(language)
    assert (status, numbers("train")) == (0, [3, 4])
    for reason, row in {"unreadable": 2, "clips/": 3, "repeat a clip": 6, "no sentence": 7}.items():
        assert f"{reason}: 1, such as {language}/train.tsv, row {row}." in log
    assert not Path("out/test.tsv").exists()


def test_validated_clips_alone_with_names_that_lack_a_suffix(prepare, language):
    for table in language.glob("*.tsv"):
        table.unlink()
    (language / "validated.tsv").write_text("client_id\tpath\tsentence\nann\tcommon_voice_cy_3\tHello.\n")
    assert (prepare(language)[0], numbers("train")) == (0, [3])


def test_refusals_leave_the_release_as_it_is(prepare, language):
    before = (language / "train.tsv").read_bytes()
    (language.parent / "de/clips").mkdir(parents=True)
    for source, out, message in [
        (language, language, "train.tsv exists"),
        (language.parent, "out", "several languages or releases: cy, de"),
        (language / "clips", "out", "holds no clips folder"),
        (language.parent / "de", "out", "Unpack the whole release"),
    ]:
        status, _, log = prepare(source, out)
        assert status == 2 and message in log
    assert (language / "train.tsv").read_bytes() == before
