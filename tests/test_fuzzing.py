"""A slice of benchmarks/fuzz_parsers.py."""

import importlib
from pathlib import Path

import pytest

CASES = 60
PARSERS = [
    "manifest",
    "transcripts",
    "vocabulary",
    "lm_text",
    "hotwords",
    "recipe",
    "set",
    "kaldi",
    "gigaspeech",
    "arpa",
    "checksums",
    "checkpoint",
    "imported_yaml",
    "model_folder",
    "run_file",
    "run_log",
    "audio_header",
]


@pytest.fixture
def fuzzer(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("fuzz_parsers")


@pytest.mark.filterwarnings("ignore")  # the libraries remark on damaged input
@pytest.mark.parametrize("parser", PARSERS)
def test_a_damaged_file_is_read_or_refused(fuzzer, parser, tmp_path):
    outcomes, findings = fuzzer.fuzz(parser, CASES, 0, tmp_path)
    assert (findings, outcomes["read"] + outcomes["refused"]) == ([], CASES)


def test_the_fuzzer_finds_a_careless_parser(fuzzer, monkeypatch, tmp_path):
    assert list(fuzzer.TARGETS) == PARSERS
    careless = fuzzer.TARGETS["checksums"]._replace(read=lambda path: path.read_text("utf-8"))
    monkeypatch.setitem(fuzzer.TARGETS, "careless", careless)
    _, findings = fuzzer.fuzz("careless", CASES, 0, tmp_path)
    assert {finding.where.split()[0] for finding in findings} == {"UnicodeDecodeError"}
