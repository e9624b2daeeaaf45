"""The limits of docs/limits.md, at their real values, where no test of the subject has them."""

import gzip
import tarfile
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import deep_speech
from deep_speech.core.errors import InputError
from deep_speech.corpora.archives import unpack
from deep_speech.inference import loading
from deep_speech.training import retesting, running
from deep_speech.training.recipe_files import named_recipe
from seq2seq.importers.descriptions import Description
from seq2seq.importers.sources import read_subwords
from seq2seq.torch_files import read_torch
from tests.stored.examples import BASES
from tests.support import TINY, data_flags, demo_rows

MODEL = Path(__file__).parent / "stored/run-v2"


@pytest.fixture(autouse=True)
def tensorflow_must_not_start(monkeypatch):
    for module in (loading, retesting, running):
        monkeypatch.setattr(module, "start_tensorflow", lambda *_: pytest.fail("TensorFlow was started"))


def refusal(command, *arguments):
    status, out, errors = command(*arguments)
    assert (status, out) == (2, "")
    return errors


def of_size(path, size):
    """It takes no room on the disk."""
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "--demo", "--beam_size=2049"],
        ["train", "--demo", "--set=search.beam_size=2049"],
        ["train", "--demo", "--set=validation.beam_size=2049"],
        ["evaluate", f"--model={MODEL}", "--manifest=dev.tsv", "--beam_size=2049"],
        ["evaluate", f"--model={MODEL}", "--manifest=dev.tsv", "--set=search.beam_size=2049"],
        ["transcribe", f"--model={MODEL}", "--beam_size=2049", "a.wav"],
        ["tune", f"--model={MODEL}", "--manifest=dev.tsv", "--beam_size=2049"],
        ["check", f"--model={MODEL}", "--set=search.beam_size=2049", "dev.tsv"],
        ["export", f"--model={MODEL}", "--out=out", "--set=search.beam_size=2049"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_beam_of_every_command(command, tmp_path, arguments):
    data_flags(tmp_path, 1, 1)
    errors = refusal(command, *arguments)
    assert "beam_size" in errors
    assert "2048" in errors


def test_the_beam_in_python():
    assert loading.read_for_decoding(MODEL, None, {"search.beam_size": 2048}).recipe.search.beam_size == 2048
    with pytest.raises(InputError, match="between 1 and 2048"):
        deep_speech.load(MODEL, changes={"search.beam_size": 2049})
    with pytest.raises(InputError, match="between 1 and 2048"):
        deep_speech.fit(demo=True, beam_size=2049)


def test_the_length_of_a_training_utterance(command, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(121_000), 1000)
    flags = [*TINY, *data_flags(tmp_path, [*demo_rows("train", 3), ("long.wav", "yes")], 1)]
    assert "row 5: it lasts 121 s. Cut it, or raise" in refusal(command, "train", *flags)
    assert "0.1 and 600" in refusal(command, "train", *flags, "--set=batching.max_utterance_seconds=601")


def test_the_length_of_a_speechllms_utterance():
    model = loading.read_for_decoding(MODEL.with_name("adapter-v2"), None, {}, BASES).recipe.model
    assert model.longest_seconds == 40
    assert "exceed the limit of 1024" in model.why_untrainable(40 * 16000, list(range(1025)))


@pytest.mark.parametrize(("inside", "outside"), [(1000, 999), (768_000, 768_001)])
def test_the_sample_rate(command, tmp_path, inside, outside):
    for rate in (inside, outside):
        soundfile.write(tmp_path / f"{rate}.wav", np.zeros(1000), rate)
    data_flags(tmp_path, 1, [(f"{inside}.wav", "yes"), (f"{outside}.wav", "no")])
    errors = refusal(command, "evaluate", f"--model={MODEL}", "--manifest=dev.tsv")
    assert f"claims a sample rate of {outside} Hz" in errors and "row 2" not in errors


def test_the_lines_above_a_header(command, tmp_path):
    for count in (50, 51):
        (tmp_path / f"{count}.tsv").write_text("A title\n" * count + "path\ttext\na.wav\tyes\n")
    assert "51.tsv has no header" in refusal(command, "score", "--ref=50.tsv", "--hyp=51.tsv")


def test_the_values_levels_and_parents_of_a_recipe(command, tmp_path):
    tenfold = "".join(f"{new}: &{new} [{f'*{old}, ' * 10}]\n" for old, new in pairwise("abcdef"))
    for text in (f"a: &a 1\n{tenfold}", f"a: {'[' * 21}{']' * 21}"):
        (tmp_path / "mine.yaml").write_text(text)
        assert "limit of 100,000 values or 20 levels" in refusal(command, "train", "--recipe=mine.yaml")
    for count in range(1, 22):
        (tmp_path / f"{count}.yaml").write_text(f"parent: {count - 1}.yaml" if count > 1 else "parent: ds2")
    assert named_recipe("20.yaml").name == "20"
    assert "over 20 parents" in refusal(command, "train", "--recipe=21.yaml")


def test_the_length_of_a_manifest_line(command, tmp_path):
    flags = data_flags(tmp_path, [("a.wav", "a" * 2**24)], 1)
    assert "row 2 reaches the limit of 16,777,216 characters" in refusal(command, "train", *TINY, *flags)


@pytest.mark.parametrize("recipe", ["conformer_small", "crdnn_1000"])
def test_the_fewest_bands(command, recipe):
    assert "too few bands" in refusal(
        command, "train", f"--recipe={recipe}", "--demo", "--set=features.mel_bands=4"
    )


def test_the_most_bands(command):
    assert "between 1 and 512" in refusal(command, "train", "--demo", "--set=features.mel_bands=513")


def test_the_unpacked_size_of_an_archive(tmp_path):
    member = tarfile.TarInfo("a.flac")
    member.size = 101_000_000
    (archive := tmp_path / "a.tar.gz").write_bytes(gzip.compress(member.tobuf()))
    with pytest.raises(InputError, match=r"unpacks to more than 100\.0 MB"):
        unpack(archive, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_the_sizes_of_files_that_are_read_whole(command, tmp_path):
    of_size(tmp_path / "huge.txt", 2**32 + 1)
    assert "limit of 4 GiB" in refusal(command, "score", "--ref=huge.txt", "--hyp=huge.txt")
    assert "up to 512 MiB" in refusal(command, "train_lm", "--text=huge.txt", "--out=lm.arpa")
    (tmp_path / "mine.yaml").write_text("#" * 2**20 + "\n")
    assert "limit of 1,048,576 characters" in refusal(command, "train", "--recipe=mine.yaml")
    with pytest.raises(InputError, match="limit of 8 GiB"):
        read_torch(of_size(tmp_path / "asr.ckpt", 2**33 + 1))
    with pytest.raises(InputError, match="limit of 4 MiB"):
        Description(of_size(tmp_path / "hyperparams.yaml", 2**22 + 1))
    with pytest.raises(InputError, match="limit of 64 MiB"):
        read_subwords(of_size(tmp_path / "tokenizer.ckpt", 2**26 + 1), "shared")
    (tmp_path / "base").mkdir()
    of_size(tmp_path / "base/config.json", 2**28 + 1)
    assert "limit of 256 MiB" in refusal(command, "transcribe", "--model=base", demo_rows("dev", 1)[0][0])


def test_the_text_to_align(command, tmp_path):
    (tmp_path / "book.txt").write_text("word " * 1_000_000 + "s")
    errors = refusal(command, "align", f"--model={MODEL}", "--text=book.txt", demo_rows("dev", 1)[0][0])
    assert "limit of 5,000,000 characters" in errors


def test_the_weights_of_a_litert_export(tmp_path, monkeypatch):
    from deep_speech.inference.exports import litert

    shape = SimpleNamespace(num_elements=lambda: 500_000_001)
    monkeypatch.setattr(
        litert, "holder_of", lambda _: SimpleNamespace(weights=[SimpleNamespace(shape=shape)])
    )
    with pytest.raises(InputError, match="at most 2 GB"):
        litert._save_source(None, tmp_path, "ds2")


@pytest.mark.parametrize(
    ("hotwords", "message"),
    [([f"a{number}" for number in range(10_001)], "Keep to 10,000"), (["a" * 101], "over 100 characters")],
    ids=["many", "long"],
)
def test_hotwords(hotwords, message):
    with pytest.raises(InputError, match=message):
        deep_speech.load(MODEL, hotwords=hotwords)
