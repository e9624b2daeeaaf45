import logging

import numpy as np
import pytest
import soundfile

from deep_speech.core.errors import InputError
from deep_speech.corpora import folder
from deep_speech.corpora.folder import prepare_folder
from deep_speech.corpora.manifest import write_manifest

AUDIO = object()


@pytest.fixture
def prepare(tmp_path, caplog, monkeypatch):
    """Writes the files and gives {split: {id: transcript}}. Warnings reach `caplog`."""
    logger = logging.Logger("folder")
    logger.addHandler(caplog.handler)
    monkeypatch.setattr(folder, "logger", logger)

    def prepare(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is AUDIO:
                soundfile.write(tmp_path / name, np.zeros(4000), 8000)
            else:
                (tmp_path / name).write_text(content, encoding="utf-8")
        manifests = prepare_folder(tmp_path)
        assert all((manifest["duration"] == 0.5).all() for manifest in manifests.values())
        return {split: dict(m[["id", "transcript"]].to_numpy()) for split, m in manifests.items()}

    return prepare


def test_text_files_and_split_folders(prepare, caplog, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    found = prepare(
        {"Train/ann/a.WAV": AUDIO, "Train/ann/a.TXT": "one\ntwo\n", "Train/ann/._a.WAV": "junk"}
        | {"valid/a.flac": AUDIO, "valid/a.flac.txt": "three", "README.txt": "about"}
        | {"test/wav/b.1.wav": AUDIO, "test/txt/b.1.txt": "four"}
    )
    assert found == {
        "train": {"Train/ann/a.WAV": "one two"},
        "dev": {"valid/a.flac": "three"},
        "test": {"test/wav/b.1.wav": "four"},
    }
    assert caplog.text == ""


def test_a_column_sets_the_split(prepare):
    audio = dict.fromkeys(("a.wav", "b.wav", "c.wav", "test/d.wav"), AUDIO)
    table = "file,text,Split\na.wav,one,Train\nb.wav,two,dev-clean\nc.wav,three,testing\ntest/d.wav,four,\n"
    assert prepare(audio | {"metadata.csv": table, "c.txt": "three"}) == {
        "train": {"a.wav": "one"},
        "dev": {"b.wav": "two"},
        "test": {"c.wav": "three", "test/d.wav": "four"},
    }
    with pytest.raises(InputError, match="row 3: the split 'holdout' is unknown"):
        prepare({"metadata.csv": table.replace("dev-clean", "holdout")})


@pytest.mark.parametrize("name", ["dev.csv", "dev/metadata.csv"])
def test_a_column_that_contradicts_its_tables_place_is_refused(prepare, name):
    with pytest.raises(InputError, match=r"row 2 is marked 'train', but .* says dev"):
        prepare({"dev/a.wav": AUDIO, name: "file,text,split\na.wav,one,train"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dev.csv", "file,text,subset\na.wav,one,training videos"),
        ("dev.jsonl", '{"file": "a.wav", "text": "one", "subset": ["XL", "L"]}'),
        ("all.csv", "file,text,set,subset\na.wav,one,podcasts,eval"),
    ],
)
def test_a_column_that_names_no_split_is_ignored(prepare, name, content):
    assert prepare({"a.wav": AUDIO, name: content, "stats.csv": "<html>"}) == {"dev": {"a.wav": "one"}}


@pytest.mark.parametrize(
    ("folders", "split"),
    [
        ("training/test", "test"),
        ("development/train", "train"),
        ("train/Val", "train"),
        ("dev-clean", "dev"),
        ("Test_Set", "test"),
        ("test drive", "train"),
    ],
)
def test_folders_names_for_splits(prepare, folders, split):
    assert list(prepare({f"{folders}/a.wav": AUDIO, f"{folders}/a.txt": "one"})) == [split]


def test_everything_left_out_is_reported(prepare, caplog):
    found = prepare(
        {"a.wav": AUDIO, "a.flac": AUDIO, "a.txt": "one", "lone.wav": AUDIO, "orphan.txt": "two"}
        | {"bad.wav": "text", "bad.txt": "three", "blank.wav": AUDIO, "blank.txt": "\n"}
        | {"notes.csv": "x,y\n1,2", "metadata.csv": "file,text\ngone.wav,four\nother/lone.wav,five"}
    )
    assert found == {"train": {"a.flac": "one"}}
    for name in ("/a.wav", "lone.wav", "orphan.txt", "bad.wav", "blank.txt", "notes.csv", "gone.wav"):
        assert name in caplog.text


@pytest.mark.parametrize(
    "table",
    [
        'file_name,transcription\nwavs/a.wav,"one, two"\n',
        "path\tsentence\na.wav\tone, two\n",
        "a|1, 2|one, two\n",
        "wavs/a|one, two\n",
    ],
)
def test_tables(prepare, table):
    assert prepare({"wavs/a.wav": AUDIO, "metadata.csv": table}) == {"train": {"wavs/a.wav": "one, two"}}


def test_tables_named_after_splits(prepare):
    files = {"a.wav": AUDIO, "b.wav": AUDIO, "train.csv": "id,file,text\n1,a.wav,one"}
    found = prepare(files | {"test.csv": "id,file,text\n1,b.wav,two"})
    assert found == {"train": {"a.wav": "one"}, "test": {"b.wav": "two"}}
    with pytest.raises(InputError, match="listed for test and train"):
        prepare({"test.csv": "file,text\na.wav,one"})


def test_an_earlier_output_does_not_hide_an_edit(prepare, tmp_path):
    prepare({"a.wav": AUDIO, "a.txt": "old"})
    write_manifest(prepare_folder(tmp_path)["train"], tmp_path / "train.tsv")
    assert prepare({"a.txt": "new"}) == {"train": {"a.wav": "new"}}


def test_nothing_usable(prepare, tmp_path):
    with pytest.raises(InputError, match=r"Put name\.txt beside"):
        prepare({"a.wav": AUDIO, "metadata.csv": "a|a speaker's name is not the text|ann"})
    with pytest.raises(InputError, match="is not a folder"):
        prepare_folder(tmp_path / "absent")
