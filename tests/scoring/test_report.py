import random
import re
import shutil
import subprocess

import pytest
from nltk.metrics.distance import edit_distance

from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.report import format_report, write_reports
from deep_speech.scoring.transcripts import read_transcripts

RULE = "=" * 80 + "\n"


@pytest.fixture
def scores():
    ids = ["ann-1", "ann-2", "bob-take 1 (old)", "bob-2"]
    references = ["We rode home late.", "?", "good night", "yes"]
    return score_texts(references, ["we road home", "oh", None, "yes"], ids=ids)


def test_layout(scores):
    totals, legend, *blocks = format_report(scores).split(RULE)
    assert totals.splitlines() == [
        "%WER 71.43 [ 5 / 7, 1 ins, 3 del, 1 sub ] [PARTIAL]",
        "%SER 75.00 [ 3 / 4 ]",
        "Scored 4 sentences, 1 not present in hyp.",
        "95% interval of the WER: {:.2f} to {:.2f}, resampling utterances.".format(
            *(100 * end for end in scores.wer_interval)
        ),
    ]
    assert legend.startswith("ALIGNMENTS\n\n")
    assert blocks[0].splitlines() == [
        "ann-1, %WER 50.00 [ 2 / 4, 0 ins, 1 del, 1 sub ]",
        "we ; rode ; home ;  late",
        "=  ;  S   ;  =   ;   D  ",
        "we ; road ; home ; <eps>",
    ]
    assert blocks[1] == "ann-2, %WER 100.00 [ 1 / 0, 1 ins, 0 del, 0 sub ]\n<eps>\n  I  \n  oh \n"
    assert len(blocks) == 4


def test_rows_spell_both_texts_and_totals_equal_nltks():
    rng = random.Random(0)
    pairs = [[rng.choices(["a", "to", "seventy"], k=rng.randint(1, 9)) for _ in "rh"] for _ in range(200)]
    scores = score_texts([" ".join(pair[0]) for pair in pairs], [" ".join(pair[1]) for pair in pairs])
    totals, _, *blocks = format_report(scores).split(RULE)

    assert f"[ {sum(edit_distance(*pair) for pair in pairs)} / {scores.words}," in totals
    assert "PARTIAL" not in totals
    for pair, block in zip(pairs, blocks, strict=True):
        top, middle, bottom = (row.split(" ; ") for row in block.splitlines()[1:])
        assert list(map(len, top)) == list(map(len, middle)) == list(map(len, bottom))
        assert [[cell.strip() for cell in row if "<eps>" not in cell] for row in (top, bottom)] == pair


def test_trn_files_read_back(scores, tmp_path):
    write_reports(scores, tmp_path / "new", "dev")
    written = {path.name for path in (tmp_path / "new").iterdir()}
    assert written == {"ref.trn", "hyp.trn", "wer_dev.txt", "report_data.json"}
    assert (tmp_path / "new/hyp.trn").read_text() == (
        "we road home (ann-1)\noh (ann-2)\n(bob-take%201%20%28old%29)\nyes (bob-2)\n"
    )
    assert tuple(read_transcripts(tmp_path / "new/ref.trn").values()) == scores.references


@pytest.mark.skipif(not shutil.which("sctk"), reason="sclite comes with Debian's sctk package")
def test_sclite_reads_the_trn_files_and_counts_the_same(scores, tmp_path):
    write_reports(scores, tmp_path, "dev")
    command = ["sctk", "sclite", "-r", "ref.trn", "trn", "-h", "hyp.trn", "trn", "-i", "rm"]
    table = subprocess.check_output([*command, "-o", "rsum", "stdout"], cwd=tmp_path, text=True)
    sums = re.findall(r"\d+", re.search(r"\| Sum .*", table)[0])
    # Utterances, words, correct, substituted, deleted, inserted, errors, wrong utterances.
    assert list(map(int, sums)) == [4, 7, 3, 1, 3, 1, 5, 3]
