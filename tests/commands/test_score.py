import json
import subprocess
import sys
from pathlib import Path

import pytest

from deep_speech.commands import cli


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ref.trn").write_text("One two three. (a-1)\nfour five (a-2)\n")
    Path("text").write_text("a-2 four fine\na-1 one two three\n")


def score(capsys, *arguments):
    assert cli.run(["score", *arguments]) == 0
    captured = capsys.readouterr()
    return json.loads(captured.out), captured.err


def test_pairs_by_id_across_formats(capsys):
    result, _ = score(capsys, "--ref=ref.trn", "--hyp=text")
    assert result.pop("seconds") >= 0
    low, high = result.pop("wer_interval")
    assert low == 0 and high >= 0.5  # the rates of the two utterances
    assert result == {
        "wer": 1 / 5,
        "resampled": "utterances",
        "cer": 1 / 22,
        "mean_utterance_wer": 0.25,
        "utterances": 2,
        "words": 5,
        "missing": 0,
        "normalizer": "basic",
    }


def test_one_table_holds_both_sides_or_is_refused(capsys):
    Path("a.csv").write_text("id,text,hypothesis\n1,one two,one too\n")
    assert score(capsys, "--ref=a.csv", "--hyp=a.csv")[0]["wer"] == 0.5
    Path("a.csv").write_text("id,text,heard\n1,one two,one too\n")
    assert cli.run(["score", "--ref=a.csv", "--hyp=a.csv"]) == 2
    assert "against its own column" in capsys.readouterr().err


def test_the_normalizer_is_applied_and_named(capsys):
    result, _ = score(capsys, "--ref=ref.trn", "--hyp=text", "--normalizer=none")
    assert (result["wer"], result["normalizer"]) == (3 / 5, "none")


def test_missing_and_stray_hypotheses_are_named(capsys):
    Path("text").write_text("a-1 one two three\nb-9 six\n")
    result, log = score(capsys, "--ref=ref.trn", "--hyp=text")
    assert (result["wer"], result["missing"], result["utterances"]) == (2 / 5, 1, 2)
    assert "covers 1 of 2" in log and "'a-2'" in log and "'b-9'" in log


def test_a_second_system_is_compared_pair_by_pair(capsys):
    for name, wrong in (("ref.trn", 0), ("old.trn", 12), ("new.trn", 2)):
        Path(name).write_text("".join(f"go {'up' if n < wrong else 'on'} (u{n})\n" for n in range(50)))
    result, log = score(capsys, "--ref=ref.trn", "--hyp=old.trn", "--hyp2=new.trn", "--out=out")
    assert (result["wer"], result["wer2"], result["difference"]) == (0.12, 0.02, -0.1)
    assert result["p_value"] == pytest.approx(2 / 2**10, abs=0.001)  # ten differ, all one way
    assert result["difference_interval"][0] < -0.1 < result["difference_interval"][1] < 0
    assert "new.trn has a WER 10.00 points below that of old.trn" in log
    assert Path("out/hyp2/wer_ref.txt").read_text().startswith("%WER 2.00 ")


def test_speakers_come_from_the_manifest_or_from_a_file_of_their_own(capsys):
    rows = [(f"u{n}", f"s{n % 10}") for n in range(200)]
    Path("ref.trn").write_text("".join(f"yes ({name})\n" for name, _ in rows))
    Path("text").write_text("".join(f"{name} {'no' if who < 's3' else 'yes'}\n" for name, who in rows))
    Path("utt2spk").write_text("".join(f"{name} {who}\n" for name, who in reversed(rows)))
    Path("dev.tsv").write_text("file\ttext\tspeaker\n" + "".join(f"{u}\tyes\t{who}\n" for u, who in rows))
    alone, _ = score(capsys, "--ref=ref.trn", "--hyp=text")
    assert alone["resampled"] == "utterances" and alone["wer_interval"][1] < 0.4
    for flags in (
        ["--ref=dev.tsv"],
        *(["--ref=ref.trn", f"--speakers={name}"] for name in ("utt2spk", "dev.tsv")),
    ):
        result, _ = score(capsys, *flags, "--hyp=text")
        assert result["resampled"] == "speakers" and result["wer_interval"][1] >= 0.6


def test_a_manifest_pairs_with_the_trn_written_from_it(capsys):
    Path("dev.tsv").write_text("wav_filename\ttranscript\nmy take (1).wav\tone two\n")
    Path("guess.tsv").write_text("wav_filename\ttranscript\nmy take (1).wav\tone too\n")
    first, _ = score(capsys, "--ref=dev.tsv", "--hyp=guess.tsv", "--out=out")
    second, _ = score(capsys, "--ref=dev.tsv", "--hyp=out/hyp.trn")
    assert first["wer"] == second["wer"] == 0.5
    assert Path("out/wer_dev.txt").read_text().startswith("%WER 50.00 [ 1 / 2,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ref=ref.trn"], "needs --hyp"),
        (["--ref=ref.trn", "--hyp=absent.trn"], "absent.trn"),
        (["--ref=ref.trn", "--hyp=other.trn"], "no id in common"),
        (["--ref=ref.trn", "--hyp=text", "--normalizer=basik"], "'basic'"),
        (["--ref=ref.trn", "--hyp=text", "--out=."], "would overwrite ref.trn"),
        (["--ref=text", "--hyp=ref.trn", "--out=link"], "would overwrite ref.trn"),
        (["--ref=ref.trn", "--hyp=text", "--out=text"], "is a file"),
        (["--ref=ref.trn", "--hyp=text", "--hyp2=other.trn", "--out=new"], "no id in common"),
        (["--ref=text", "--hyp=text", "--hyp2=ref.trn", "--out=."], "would overwrite ref.trn"),
        (["--ref=ref.trn", "--hyp=text", "--speakers=other.trn"], "no speaker for 'a-1', 'a-2'"),
    ],
)
def test_refusals_change_nothing(capsys, arguments, message):
    Path("other.trn").write_text("one (b-1)\n")
    Path("link").symlink_to(".")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert cli.run(["score", *arguments]) == 2
    captured = capsys.readouterr()
    assert message in captured.err and not captured.out
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_imports_neither_tensorflow_nor_pandas():
    program = (
        "import sys; from deep_speech.commands import cli;"
        "status = cli.run(['score', '--ref=ref.trn', '--hyp=text', '--out=out']);"
        "print(status, {'tensorflow', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("\n0 set()\n")


def test_the_rates_are_told_even_if_the_reports_cannot_be_written(capsys):
    assert cli.run(["score", "--ref=ref.trn", "--hyp=text", "--out=text/scores"]) == 2
    assert capsys.readouterr().err.startswith("WER 20.00%")
