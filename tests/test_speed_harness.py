"""benchmarks/speed.py and carry_over.py, on stand-ins that print their figures."""

import importlib
import json
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


def test_every_row_names_scripts_and_inputs_that_exist(benchmark_module):
    speed, inputs = benchmark_module("speed"), benchmark_module("speed_inputs")
    names = defaultdict(str)
    for row in speed.ROWS.values():
        assert not row.systems[0].is_peer
        for system in row.systems:
            command = speed.command_of(system, row.flags, names)
            assert all(word.is_file() for word in command if isinstance(word, Path))
    assert set(names) <= {"python", "precision", "repeat", *speed.PATHS, *vars(inputs)}


def test_a_failing_row_keeps_the_others_and_its_own_earlier_result(benchmark_module, monkeypatch, tmp_path):
    speed, rows, report = map(benchmark_module, ("speed", "speed_rows", "speed_report"))
    page, results = tmp_path / "page.md", tmp_path / "results.json"
    page.write_text(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n")
    monkeypatch.setattr(sys, "argv", ["speed.py", f"--results={results}", f"--page={page}"])

    def row(work, *seconds):
        commands = [f"""echo '{{{{"seconds": {each}}}}}'""" if each else "false" for each in seconds]
        return rows.Row(
            work, "seconds", list(map(rows.System, (rows.OURS, "slow", "quick"), commands, strict=False))
        )

    monkeypatch.setattr(speed, "ROWS", {"a": row("A & B", 2, 16, 6)})
    speed.main()
    monkeypatch.setattr(speed, "ROWS", {"a": row("A & B", None, 1, 1), "c": row("C", 4, None, 2)})
    with pytest.raises(SystemExit, match=r"a, c \(slow\)"):
        speed.main()

    assert {name: list(row["systems"]) for name, row in json.loads(results.read_text()).items()} == {
        "a": [rows.OURS, "slow", "quick"],
        "c": [rows.OURS, "quick"],
    }
    text = page.read_text(encoding="utf-8")
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "stale" not in text
    assert "| slow | 16 s | 8× |" in text
    labels = set(ElementTree.parse(tmp_path / report.CHART).getroot().itertext())
    assert {"A & B", "3× quick", "0.5× quick"} <= labels


def test_carry_over_takes_the_first_evaluation_at_the_baselines_last_cer(benchmark_module):
    def run(*cers, cores=1):
        evaluations = [{"seconds": 600 * number, "cer": cer} for number, cer in enumerate(cers, start=1)]
        return {"minutes": 40, "cores": cores, "processor": "any", "evaluations": evaluations}

    time_to_match, baseline = benchmark_module("carry_over").time_to_match, run(0.9, 0.5, 0.2, 0.3)
    assert time_to_match(run(0.4, 0.3, 0.35, 0.1), baseline) == "20.0 min (50% of its time)"
    assert time_to_match(run(0.4, 0.31), baseline) == "never"
    assert "no baseline" in time_to_match(run(0.1, cores=2), baseline)
