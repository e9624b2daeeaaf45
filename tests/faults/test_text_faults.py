"""Manifests and transcripts as people save them, through `train` and `evaluate`.

Every family reads a manifest alike. They part ways at the labels, so those are tested for each.
"""

import json
import unicodedata
from pathlib import Path

import pytest
import soundfile

from deep_speech.training import fitting
from tests.faults.families import RECOGNISERS, training
from tests.support import TINY, last_json, write_rows

TEXTS = ['"go up', "nan", "null", "007", "it’s für you"]
HEADER = ["wav_filename", "duration", "transcript"]
VERBATIM = ("whisper", "wav2vec2", "speechllm")  # these learn capitals and punctuation too


def saved(table, separator="\t", newline="\n", encoding="utf-8", end=True):
    return (newline.join(map(separator.join, table)) + newline * end).encode(encoding)


def quoted(table):
    return [['"' + cell.replace('"', '""') + '"' for cell in row] for row in table]


FORMS = {
    "byte-order mark": lambda table: saved(table, encoding="utf-8-sig"),
    "CRLF": lambda table: saved(table, newline="\r\n"),
    "no final newline": lambda table: saved(table, end=False),
    "UTF-16": lambda table: saved(table, newline="\r\n", encoding="utf-16"),
    "cp1252": lambda table: saved(table, newline="\r\n", encoding="cp1252"),
    "commas": lambda table: saved(table, ","),
    "commas and quotes": lambda table: saved(quoted(table), ","),
    "semicolons and decimal commas": lambda table: saved(
        [[path, seconds.replace(".", ","), text] for path, seconds, text in table], ";"
    ),
    "reordered": lambda table: saved([row[::-1] for row in table]),
    "padded": lambda table: saved([[f" {cell}  " for cell in row] for row in table]),
    "capitals": lambda table: saved([[name.upper() for name in HEADER], *table[1:]]),
    "empty rows": lambda table: saved([*table[:2], [""], [""] * 3, *table[2:], [""]]),
    "title": lambda table: saved([["Recordings of March"], [""], *table]),
    "wrong sizes": lambda table: saved([[*table[0], "wav_filesize"], *([*row, "17"] for row in table[1:])]),
}


class _Accepted(BaseException):
    pass


@pytest.fixture
def data_of(command, monkeypatch):
    """What `train` records of a run's data: a digest of its ids, transcripts, audio and vocabulary."""

    def accept(*arguments):
        raise _Accepted

    def run(manifest, *flags):
        flags = [f"--train_data_dir={manifest}", f"--eval_data_dir={manifest}", "--model_dir=run", *flags]
        with pytest.raises(_Accepted):
            pytest.fail(command("train", *TINY, *flags)[2])
        return json.loads(Path("run/run.json").read_text())["data"]

    monkeypatch.setattr(fitting, "run_task", accept)
    return run


@pytest.fixture
def table(rows):
    clips = [path for path, _ in rows[: len(TEXTS)]]
    cells = zip(clips, TEXTS, strict=True)
    return [HEADER, *([str(path), f"{soundfile.info(path).duration:.3f}", text] for path, text in cells)]


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_is_the_same_run_as_the_clean_manifest(data_of, table, form):
    Path("clean.tsv").write_bytes(saved(table))
    Path("saved.csv").write_bytes(FORMS[form](table))
    Path("other.tsv").write_bytes(saved(table).replace(b"007", b"7"))
    assert data_of("saved.csv") == data_of("clean.tsv") != data_of("other.tsv")


@pytest.mark.parametrize("form", ["byte-order mark", "CRLF", "no final newline", "UTF-16", "cp1252"])
@pytest.mark.parametrize("symbols", [" goupü", "goupü "])
def test_a_saved_vocabulary_keeps_its_space(data_of, rows, form, symbols):
    manifest = write_rows(Path("rows.tsv"), [(rows[0][0], "go üp")])
    Path("clean.txt").write_bytes(saved([[symbol] for symbol in symbols]))
    Path("saved.txt").write_bytes(FORMS[form]([[symbol] for symbol in symbols]))
    found, clean = (data_of(manifest, f"--vocabulary_file={name}.txt") for name in ("saved", "clean"))
    assert found == clean != data_of(manifest)


def test_an_open_quote_joins_no_rows_and_numbers_and_nulls_stay_text(command, recognizers, model_of, table):
    Path("rows.tsv").write_bytes(saved(table))
    flags = [f"--model={model_of('ds2')}", "--manifest=rows.tsv", "--normalizer=none", "--out=o"]
    assert last_json(command("evaluate", *flags)[1])["utterances"] == len(TEXTS)
    assert [line.partition(" (")[0] for line in Path("o/ref.trn").read_text("utf-8").splitlines()] == TEXTS


@pytest.mark.parametrize("family", RECOGNISERS)
def test_labels_and_references_take_the_stated_normal_form(family, before_step_1, rows, command):
    written = ["It’s\xa0FÜR, go!", unicodedata.normalize("NFD", "It’s  FÜR, go!"), "007"]
    listed = [*zip((path for path, _ in rows[-3:]), written, strict=True), *rows[:30]]
    found = before_step_1(family, listed, rows[:1])
    label = "It’s FÜR, go!" if family in VERBATIM else "it's für go"
    assert sorted(found.labels) == sorted([label, label, "007", *(text for _, text in rows[:30])])

    write_rows(Path("hyp.tsv"), [(path, label) for path, _ in listed[:2]])
    write_rows(Path("ref.tsv"), listed[:2])
    normalizer = f"--normalizer={found.stored.recipe.tokens.normalizer}"
    result = last_json(command("score", "--ref=ref.tsv", "--hyp=hyp.tsv", normalizer)[1])
    assert (result["wer"], result["words"]) == (0, 6)


@pytest.mark.parametrize("family", RECOGNISERS)
def test_what_the_vocabulary_lacks_is_named_before_step_1(family, before_step_1, rows, model_of):
    """The tokenizers of Whisper and a SpeechLLM spell any text in bytes, so they lack nothing."""
    spells_anything = family in ("whisper", "speechllm")
    usable = [(path, "go on") for path, _ in rows[:38]]
    odd = [(rows[-1][0], "go 7"), (rows[-2][0], "go я")]
    given = [] if spells_anything else [f"data.tokenizer={model_of(family)}"]
    found = before_step_1(family, [*odd, *usable], odd, *given)
    if spells_anything:
        assert (found.skipped, {"go 7", "go я"} <= {*found.labels}) == ("", True)
        return
    assert found.labels == ["go on"] * len(usable)
    for row, code in ((2, "U+0037"), (3, "U+044F")):
        assert any(f"train.tsv, row {row}" in line and code in line for line in found.skipped.splitlines())
        assert any(f"dev.tsv, row {row}" in line and code in line for line in found.errors.splitlines())


@pytest.mark.parametrize("family", RECOGNISERS)
def test_no_reference_loses_what_the_vocabulary_lacks(family, command, recognizers, model_of, rows):
    manifest = write_rows(Path("dev.tsv"), [(rows[0][0], "Room 7, привет")])
    _, output, _ = command("evaluate", f"--model={model_of(family)}", f"--manifest={manifest}", "--out=o")
    assert last_json(output)["words"] == 3
    assert Path("o/ref.trn").read_text("utf-8").startswith("room 7 привет (")


@pytest.mark.parametrize("family", RECOGNISERS)
def test_more_than_five_percent_unusable_is_refused_with_missing_and_repeated_together(
    family, command, recipes, rows
):
    train = write_rows(Path("train.tsv"), [("gone.wav", "go"), *rows[:37], rows[0]])
    status, output, errors = command(
        *training(family, recipes, train, write_rows(Path("dev.tsv"), rows[:1]), "run")
    )
    assert (status, output, Path("run").exists()) == (2, "", False)
    assert all(
        part in errors for part in ("2 of 39", "row 2: ", "gone.wav does not exist", "row 40", "repeats")
    )


def test_evaluate_refuses_missing_and_repeated_rows_together(command, model_of, rows):
    manifest = write_rows(Path("test.tsv"), [*rows, ("gone.wav", "go"), rows[0]])
    status, output, errors = command("evaluate", f"--model={model_of('ds2')}", f"--manifest={manifest}")
    assert (status, output) == (2, "")
    assert all(
        part in errors for part in ("test.tsv, row 102", "does not exist", "test.tsv, row 103", "repeats")
    )
