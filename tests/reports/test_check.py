import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile

from deep_speech.core.recipe import Batching
from deep_speech.corpora.demo import demo_manifests
from deep_speech.reports.checking import check
from deep_speech.scoring.suspects import rank_suspects
from tests.support import demo_rows, last_json, write_rows


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(name, seconds, rate=8000, channels=1, level=3000, seed=None):
    generator = np.random.default_rng(list((seed or name).encode()))
    samples = generator.integers(-level, level + 1, (round(seconds * rate), channels))
    soundfile.write(name, samples.clip(-32768, 32767).astype(np.int16), rate)
    return name


def table(name, header, rows):
    Path(name).write_text(
        "".join("\t".join(map(str, row)) + "\n" for row in [header.split(), *rows]), "utf-8"
    )
    return name


def test_the_figures_are_those_of_the_files(command):
    rows = [
        (noise("a.wav", 1), "Año 2, año", "ann"),
        (noise("b.flac", 2, 16000, 2), "be", "bob"),
        (noise("c.wav", 6), "be 2", "ann"),
    ]
    status, output, _ = command("check", table("set.tsv", "file text speaker", rows))
    (found,) = last_json(output)["sets"]
    assert status == 0
    assert found["hours"] == pytest.approx(9 / 3600)
    assert [found["durations"][name] for name in ("min", "median", "max")] == [1, 2, 6]
    assert (found["sample_rates"], found["channels"]) == ({"8000": 2, "16000": 1}, {"1": 2, "2": 1})
    assert (found["speakers"], found["words"], found["distinct_words"]) == (2, 6, 3)
    assert found["alphabet"] == Counter("año 2 añobebe 2")
    assert "2 (U+0032, row 2), ñ (U+00F1, row 2)" in output
    assert not found["doubtful"] and not found["unusable"]


def test_every_fault_is_named_with_its_row_and_the_rest_is_still_surveyed(command):
    Path("text.wav").write_text("not audio")
    rows = [
        (noise("good.wav", 1), "fine", 1, "a"),
        ("gone.wav", "missing", "", "b"),
        ("text.wav", "unreadable", "", "c"),
        (noise("again.wav", 1), "repeated id", "", "a"),
        (noise("mute.wav", 1, level=0), "silent", "", "d"),
        (noise("loud.wav", 1, level=50_000), "clipped", "", "e"),
        (noise("long.wav", Batching().max_utterance_seconds + 1, rate=1000), "long", "", "f"),
        (noise("fast.wav", 0.2), "far too many words", "", "g"),
        (noise("bare.wav", 1), "...", "", "h"),
        (noise("stated.wav", 1), "milliseconds", 1000, "i"),
        (noise("copy.flac", 1, seed="good.wav"), "a copy", "", "j"),
    ]
    status, output, log = command("check", table("set.tsv", "file text duration id", rows))
    (found,) = last_json(output)["sets"]
    assert status == 2 and "Unusable rows: 3" in log
    assert [each["where"] for each in found["unusable"]] == [f"set.tsv, row {row}" for row in (3, 4, 5)]
    assert (found["utterances"], found["usable"]) == (11, 8)
    assert found["doubtful"] == {
        "silent": [6],
        "clipped": [7],
        "too_long": [8],
        "too_fast": [9],
        "no_words": [10],
        "wrong_duration": [11],
        "repeated_audio": [2, 12],
    }
    assert check("set.tsv", decode=False).surveys[0].doubts.keys() == {
        "too_long",
        "too_fast",
        "no_words",
        "wrong_duration",
    }


def test_a_set_with_nothing_usable(command):
    good, bad = (
        write_rows(Path("a.tsv"), demo_rows("dev", 2)),
        table("b.tsv", "file text", [("\x1b[2J", "x")]),
    )
    for files in ([good, bad], [bad, good]):
        status, output, _ = command("check", *files)
        assert status == 2 and "1, of which 0 usable" in output and "\x1b" not in output


def test_overlaps_between_sets():
    header, talk = "file text speaker start end", noise("talk.wav", 30)
    train = [(noise("a.wav", 1), "One, two!", "ann", "", ""), (talk, "x", "", 0, 10), (talk, "y", "", 1, 2)]
    dev = [
        (noise("a copy.flac", 1, seed="a.wav"), "copied", "", "", ""),
        (talk, "crosses", "", 9, 12),
        (talk, "touches", "", 9.95, 20),
        (noise("b.wav", 1), "one two", "bob", "", ""),
        (noise("c.wav", 1), "new", "ann", "", ""),
    ]
    (overlap,) = check([table("train.tsv", header, train), table("dev.tsv", header, dev)]).overlaps
    assert overlap.rows == {"audio": [2], "span": [3], "recording": [4], "text": [5], "speaker": [6]}


def test_tensorflow_is_not_imported():
    manifest = write_rows(Path("dev.tsv"), demo_rows("dev", 2))
    arguments = [sys.executable, "-X", "importtime", "-m", "deep_speech", "check", manifest]
    imports = subprocess.run(arguments, check=True, capture_output=True, text=True).stderr
    assert " deep_speech.corpora.survey" in imports and " tensorflow" not in imports


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the manifests"),
        (["gone.tsv"], "gone.tsv"),
        ([demo_manifests()[1], "--top=3"], "Add --model"),
        ([demo_manifests()[1], "--normalizer=basik"], "'basic'"),
        ([demo_manifests()[1], "--model=gone"], "gone"),
    ],
)
def test_refusals(command, arguments, message):
    status, output, log = command("check", *arguments)
    assert (status, output) == (2, "") and message in log


def test_a_slip_in_a_short_text_ranks_below_a_long_text_that_is_half_wrong():
    transcripts = ["go", "the first half is right and then it strays far away", "same"]
    heard = ["no", "the first half is right but nothing else matches up", "same"]
    assert [(each.place, each.fits) for each in rank_suspects(transcripts, heard, 5)] == [
        (1, None),
        (0, None),
    ]


def test_a_model_finds_swapped_transcripts(command, demo_model):
    paths, texts = map(list, zip(*demo_rows("dev", 84), strict=True))
    swapped = random.Random(0).sample(range(84), 10)
    partners = dict(zip(swapped, swapped[::-1], strict=True))
    manifest = write_rows(
        Path("dev.tsv"), [(path, texts[partners.get(at, at)]) for at, path in enumerate(paths)]
    )
    status, output, _ = command("check", manifest, f"--model={demo_model}", "--top=15")
    suspects = {each["row"] - 2: each["fits"] for each in last_json(output)["suspects"]}
    assert status == 0 and len(suspects) <= 15
    assert len(suspects.keys() & set(swapped)) >= 9
    assert sum(suspects.get(at) == f"dev.tsv, row {partners[at] + 2}" for at in swapped) >= 7
