import math

import numpy as np
import soundfile

from deep_speech.audio.reading import span_seconds
from deep_speech.audio.sources import BadAudioError
from deep_speech.corpora.audit import Problem, audit, audit_with, describe_problems, overlap
from deep_speech.corpora.manifest import make_manifest, read_manifests


def manifest_of(*records):
    return make_manifest({"transcript": "hi", **record} for record in records)


def test_all_problems_are_found_together(tmp_path):
    good = tmp_path / "good.flac"
    soundfile.write(good, np.random.default_rng(0).uniform(-1, 1, 32000), 16000)
    (tmp_path / "cut.flac").write_bytes(good.read_bytes()[:-10])
    (tmp_path / "text.wav").write_text("hello")
    manifest = manifest_of(
        {"path": good, "duration": 99},
        {"path": good, "start": 0.5, "end": 2.1},
        {"path": tmp_path / "absent.wav"},
        {"path": tmp_path / "cut.flac"},
        {"path": tmp_path / "text.wav"},
        {"path": good, "start": 1, "end": 16000},
        {"path": good, "start": 1, "end": 1},
        {"path": good},
    )
    audited, problems = audit(manifest)
    np.testing.assert_array_equal(audited["duration"], [2, 1.5] + [np.nan] * 6)
    kinds = ["missing", "unreadable", "unreadable", "span", "span", "repeated_id"]
    assert [(problem.index, problem.kind) for problem in problems] == list(enumerate(kinds, start=2))
    assert problems[-1].location == "row 8" and "repeats row 1" in problems[-1].reason
    assert "$data_root start at the manifest's folder" in describe_problems(problems)
    assert manifest["duration"][0] == 99


def test_durations_equal_those_of_each_span_alone_to_the_last_bit(tmp_path):
    def alone(start, end):
        try:
            return round(span_seconds(300_007 / 44_100, start, end), 9)
        except BadAudioError:
            return math.nan

    random = np.random.default_rng(0)
    near_ties = (random.integers(0, 7e9, 300) + 0.5) / 1e9
    times = [*near_ties, *random.uniform(-1, 8, 300), *[0, math.nan, math.inf, 300_007 / 44_100] * 100]
    spans = random.choice(times, (3000, 2)).tolist()
    manifest = manifest_of(
        *({"path": tmp_path, "id": n, "start": a, "end": b} for n, (a, b) in enumerate(spans))
    )
    audited, _ = audit_with(manifest, lambda path: 300_007 / 44_100)
    np.testing.assert_array_equal(audited["duration"], [alone(*span) for span in spans])


def test_accents_match_however_they_are_composed(tmp_path):
    soundfile.write(tmp_path / "e\u0301.wav", np.zeros(8000), 8000)
    audited, problems = audit(manifest_of({"path": tmp_path / "é.wav"}))
    assert (problems, soundfile.info(audited["path"][0]).duration) == ([], 1)


def test_no_rows():
    audited, problems = audit(manifest_of())
    assert (len(audited), problems) == (0, [])


def test_a_rare_kind_is_not_crowded_out():
    problems = [Problem(n, f"row {n}", "gone", "missing") for n in range(100)]
    text = describe_problems([*problems, Problem(100, "row 100", "again", "repeated_id")], limit=3)
    assert text.splitlines()[:4] == [
        "  row 0: gone",
        "  row 1: gone",
        "  row 100: again",
        "  ... and 98 more (in all: 100 missing, 1 repeated id)",
    ]


def test_overlap_goes_by_audio_and_span(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    a = manifest_of({"path": tmp_path / "a.wav"}, {"path": tmp_path / "b.wav", "start": 1, "end": 2})
    b = manifest_of(
        {"path": tmp_path / "link/a.wav", "id": "other"},
        {"path": tmp_path / "b.wav", "start": 1, "end": 2},
        {"path": tmp_path / "b.wav", "start": 2, "end": 3},
    )
    assert overlap(a, b) == 2


def test_real_durations_equal_the_decoded_length(real_data):
    audited, problems = audit(read_manifests([real_data / "an4/dev.tsv"]))
    assert problems == []
    np.testing.assert_allclose(
        audited["duration"], [len(soundfile.read(p)[0]) / 16000 for p in audited["path"]]
    )
