import json
import random
import re
import shutil
import subprocess

import pytest
from rapidfuzz.distance import Levenshtein

from deep_speech.commands import cli
from deep_speech.scoring import sclite
from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.sclite import align_weighted
from deep_speech.scoring.speaker_table import format_speaker_table, speaker_of
from deep_speech.scoring.transcripts import format_trn, read_transcripts

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="sclite comes with Debian's sctk package")

WORDS = ["A", "AN", "THE", "THEN", "HEN", "IT'S", "TEN", "uh-huh", "ten-a", "<COMMA>"]


def perturbed(rng, count, speakers):
    """Ids, references and hypotheses. So few words, and so many errors, make ties common."""
    ids, references, hypotheses = [], [], []
    for number in range(count):
        words, noise = rng.choices(WORDS, k=rng.randint(0, 20)), rng.choice([0, 0.2, 0.5, 1])
        heard = [
            rng.choices(WORDS, k=rng.randint(0, 2)) if rng.random() < noise else [word] for word in words
        ]
        ids.append(f"POD{rng.randrange(speakers)}_S{number:07}")
        references.append(" ".join(words))
        hypotheses.append(" ".join(word for part in heard for word in part))
    return ids, references, hypotheses


def run_sclite(folder, ids, references, hypotheses, report="sum"):
    (folder / "r").write_text(format_trn(ids, map(" ".join, references)))
    (folder / "h").write_text(format_trn(ids, map(" ".join, hypotheses)))
    command = ["sctk", "sclite", "-r", "r", "trn", "-h", "h", "trn", "-i", "swb", "-o", report, "stdout"]
    return subprocess.check_output(command, cwd=folder, text=True)


def cells(table):
    return [line.replace("|", " ").split() for line in table.splitlines() if line.count("|") == 4]


@needs_sclite
def test_the_commands_tables_equal_sclites_on_1000_transcripts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ids, references, hypotheses = perturbed(random.Random(0), 1000, speakers=12)
    (tmp_path / "dev.trn").write_text(format_trn(ids, references))
    (tmp_path / "heard.trn").write_text(format_trn(ids, hypotheses))
    assert cli.run(["score", "--ref=dev.trn", "--hyp=heard.trn", "--normalizer=gigaspeech", "--out=out"]) == 0
    result = json.loads(capsys.readouterr().out)

    cleaned = [read_transcripts(tmp_path / "out" / name).values() for name in ("ref.trn", "hyp.trn")]
    for rate, tokenize in [("wer", str.split), ("cer", lambda text: text.replace(" ", "_"))]:
        tokens = [list(map(tokenize, texts)) for texts in cleaned]
        expected = cells(run_sclite(tmp_path, ids, *tokens))
        assert len(expected) == 1 + 12 + 4
        assert cells((tmp_path / f"out/sclite_{rate}_dev.txt").read_text()) == expected
        _, _, total, *_, errors, _ = cells(run_sclite(tmp_path, ids, *tokens, report="rsum"))[-4]
        assert result[rate] == int(errors) / int(total)
    assert (tmp_path / "out/wer_dev.txt").read_text().startswith(f"%WER {100 * result['wer']:.2f} ")


@needs_sclite
def test_ties_fall_as_in_sclite(tmp_path):
    rng = random.Random(1)
    references, hypotheses = ([rng.choices("abcd", k=rng.randint(1, 12)) for _ in range(2000)] for _ in "rh")
    paths = run_sclite(tmp_path, [f"s-{n}" for n in range(2000)], references, hypotheses, report="sgml")
    lines = re.findall(r"<PATH .*>\n(.*)", paths)
    expected = ["".join(step[0] for step in line.split(":")).replace("C", "=") for line in lines]
    assert list(map(align_weighted, references, hypotheses, strict=True)) == expected


@needs_sclite
def test_small_sets_round_and_mark_wordless_speakers_as_sclite_does(tmp_path):
    rng = random.Random(2)
    for _ in range(150):
        ids, *sides = perturbed(rng, rng.randint(2, 30), speakers=rng.randint(1, 8))
        tokens = [[text.upper().split() for text in side] for side in sides]
        table = format_speaker_table(ids, list(map(align_weighted, *tokens, strict=True)), "Words")
        ours, theirs = cells(table), cells(run_sclite(tmp_path, ids, *tokens))
        if "*" in table:  # sclite's own spread of Corr then disagrees with its rows
            shares = [float(row[3]) for row in ours[1:-4] if row[2] != "0"]
            assert float(ours[-3][3].rstrip("+")) == pytest.approx(sum(shares) / len(shares), abs=0.1)
            for row in ours[-3:] + theirs[-3:]:
                del row[3]
        assert ours == theirs


def test_the_cost_is_least_and_blocks_change_nothing(monkeypatch):
    rng = random.Random(3)
    pairs = [[rng.choices(range(5), k=rng.randint(0, 40)) for _ in "rh"] for _ in range(500)]
    alignments = [align_weighted(*pair) for pair in pairs]
    for pair, steps in zip(pairs, alignments, strict=True):
        cost = 4 * steps.count("S") + 3 * (steps.count("I") + steps.count("D"))
        assert cost == Levenshtein.distance(*pair, weights=(3, 3, 4))
        assert [len(steps) - steps.count(step) for step in "ID"] == list(map(len, pair))
    monkeypatch.setattr(sclite, "_BLOCK_ROWS", 4)
    assert [align_weighted(*pair) for pair in pairs] == alignments


def test_only_the_gigaspeech_normalizer_is_weighted():
    texts = ["a b c d e"], ["d e x y z"]  # five substitutions cost 20; three deletions and insertions, 18
    assert score_texts(*texts, "basic").word_errors == 5
    assert score_texts(*texts, "gigaspeech").word_errors == 6


def test_speakers():
    assert list(map(speaker_of, ["Ann_B-1-2", "POD1_S_2", "take1"])) == ["ann_b", "pod1", "(unknown)"]
