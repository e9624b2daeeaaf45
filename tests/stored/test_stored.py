"""Folders that earlier releases wrote: tiny models after three epochs of the synthetic demo corpus.

Version 1 holds a DeepSpeech2, and version 2 a Conformer with subwords and global statistics.
"""

import json
import shutil
from pathlib import Path

import pytest

import deep_speech
from deep_speech.core.settings import from_plain
from deep_speech.corpora.demo import demo_manifests
from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.transcripts import read_transcripts
from tests.support import log_records

RUNS = sorted(Path(__file__).parent.glob("run-v*"))


@pytest.mark.parametrize("run", RUNS, ids=lambda path: path.name)
def test_the_model_still_gives_the_text_that_it_gave(command, run):
    assert command("evaluate", f"--model={run}", f"--manifest={demo_manifests()[1]}", "--out=now")[0] == 0
    then, now = (read_transcripts(folder / "hyp.trn") for folder in (run / "evaluation", Path("now")))
    # Another processor's rounding may flip a near tie.
    assert score_texts(list(then.values()), [now[name] for name in then]).cer < 0.01


@pytest.mark.parametrize("run", RUNS, ids=lambda path: path.name)
def test_the_run_still_resumes(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    recipe = from_plain(json.loads((folder / "run.json").read_text())["recipe"])
    result = deep_speech.fit(recipe, model_dir=folder, train_epochs=4)
    assert (log_records(folder, "start")[-1]["global_step"], result.global_step) == (126, 168)
    *_, before, after = log_records(folder, "evaluation")
    assert after["cer"] < before["cer"] + 0.05
