import base64
import io
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile

from deep_speech.corpora.demo import demo_manifests
from deep_speech.reports.charts import draw
from deep_speech.reports.findings import Findings, Step
from deep_speech.reports.history import read_history
from deep_speech.reports.page import report
from deep_speech.scoring.origins import Origin
from deep_speech.scoring.rates import score_texts
from deep_speech.scoring.report import write_reports
from tests.support import last_json

STORED_RUN = Path(__file__).parents[1] / "stored/run-v1"
MARKUP = '<script>alert(1)</script>"onclick="x-->{{7*7}}&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def clips(self):
        encoded = [each["src"].removeprefix("data:audio/mpeg;base64,") for each in self.all("audio")]
        return [soundfile.read(io.BytesIO(base64.b64decode(each))) for each in encoded]


def scored(folder, references, hypotheses, origins=(), ids=None, name="dev"):
    write_reports(score_texts(references, hypotheses, "none", ids, origins), folder, name, name)
    return folder


def test_findings_are_those_counted_by_hand():
    origins = [
        Origin(who, duration=seconds) for who, seconds in [("ann", 1.5), ("bob", 5), ("ann", 4), ("bob", 1)]
    ]
    references, hypotheses = ["a b", "a b c d", "e f g h", "i"], ["x b", "x b", "e f g h y", "i"]
    findings = Findings(score_texts(references, hypotheses, origins=origins))
    assert [(each.name, each.rate, each.errors) for each in findings.by_source().slices] == [
        ("bob", 3 / 5, {"S": 1, "D": 2, "I": 0}),
        ("ann", 2 / 6, {"S": 1, "D": 0, "I": 1}),
    ]
    assert [(each.name, each.rate) for each in findings.by_length("words").slices] == [
        ("1–2 s", 1 / 3),
        ("4–6 s", 4 / 8),
    ]
    assert findings.confusions()["S"] == [(Step("S", "a", "x"), 2)]
    assert [each.id for each in findings.worst()] == ["utt-2", "utt-1", "utt-3"]


def test_users_text_stays_text_and_nothing_is_fetched(tmp_path):
    origins = [Origin(MARKUP), Origin(MARKUP), Origin("other")]
    references, hypotheses = (
        [f"{MARKUP} a {MARKUP}", "שלום עולם", "b"],
        [f"{MARKUP} a c", f"שלום עולם {MARKUP}", "b"],
    )
    scores = score_texts(references, hypotheses, "none", ["<img/src=x>", "u2", "u3"], origins)
    write_reports(scores, tmp_path, "<u>dev", MARKUP)
    page = Page(report(tmp_path))
    assert page.text.count(MARKUP) >= 8 and "<img/src=x>" in page.text
    assert not (page.all("script") or page.all("img") or page.all("u") or page.all("link"))
    assert not {"onclick", "src", "href"} & {name for _, attributes in page.elements for name in attributes}
    assert [each["dir"] for each in page.all("p") if each.get("class") == "alignment"] == ["auto"] * 2


def test_the_player_holds_the_rows_own_span_and_lost_audio_stops_nothing(tmp_path, caplog):
    time = np.arange(8000 * 40) / 8000
    soundfile.write(
        tmp_path / "talk.wav", 0.5 * np.sin(2 * np.pi * np.where(time < 2, 300, 900) * time), 8000
    )
    talk = str(tmp_path / "talk.wav")
    origins = [Origin("", talk, 0.5, 1.5), Origin("", str(tmp_path / "gone.wav")), Origin("", talk, 2)]
    folder = scored(tmp_path / "scores", ["a b c", "a b", "a"], ["", "", ""], origins)
    page = Page(report(folder))
    for (samples, rate), seconds, pitch in zip(page.clips(), (1, 30), (300, 900), strict=True):
        assert len(samples) / rate == pytest.approx(seconds, abs=0.15)
        assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(pitch, abs=2)
    assert "audio missing" in page.text and "the first 30 s" in page.text and "gone.wav" in caplog.text
    assert str(tmp_path) not in (folder / "report.html").read_text("utf-8")
    assert not Page(report(folder, audio=False)).all("audio")


def test_the_size_is_bounded(tmp_path):
    references = [f"w{n} a b" for n in range(3000)] + ["right " * 3000 + "wrong " * 3000, "x" * 100_000]
    hypotheses = [f"v{n} a" for n in range(3000)] + ["right " * 3000, "y z w " * 10]
    origins = [Origin(f"speaker{n // 2}") for n in range(len(references))]
    path = report(scored(tmp_path, references, hypotheses, origins))
    assert path.stat().st_size < 100_000
    assert "the worst 12 of 1,501" in Page(path).text and "right wrong" in Page(path).text


def test_characters_give_the_cer(tmp_path):
    page = Page(report(scored(tmp_path, ["今天 天气很好"], ["今天 天汽很好"])))
    assert "Character error rate 16.67%" in page.text and "气 → 汽" in page.text
    page = Page(report(scored(tmp_path, ["we rode"], ["we rude"]), characters=True))
    assert "Character error rate 14.29%" in page.text and "o → u" in page.text


def test_a_perfect_score_has_no_lists_of_errors(tmp_path):
    page = Page(report(scored(tmp_path, ["a"], ["a"])))
    assert "0.00%" in page.text and "Worst" not in page.text


def test_chart_places_follow_the_axes():
    chart = draw({"wer": [(1, 0.8), (2, 0.4), (4, 0.2)]}, rule=0.3, mark=(4, 0.2), in_percent=True)
    assert (chart.lines["wer"], chart.rule, chart.mark) == ([(25, 0), (50, 50), (100, 75)], 62.5, (100, 75))
    assert (50, "40%") in chart.y_ticks
    assert draw({"loss": [(0, 100), (1, 10), (2, 1)]}).lines["loss"] == [(0, 0), (50, 50), (100, 100)]
    assert len(draw({"loss": [(n, 1) for n in range(10_000)]}).lines["loss"]) == 300


def test_an_earlier_releases_run_that_crashed_and_resumed(tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    start, *lines = (run / "log.jsonl").read_text().splitlines()
    again = {"event": "train", "global_step": 60, "seconds": 20, "epoch": 1.5, "loss_per_token": float("nan")}
    resumed = [
        "\0\0",
        json.dumps(json.loads(start) | {"global_step": 42}),
        json.dumps(again),
        '{"event": "tr',
    ]
    (run / "log.jsonl").write_text("\n".join([start, *lines, *resumed]))
    assert [each["global_step"] for each in read_history(run).of("train")] == [1, 42, 60]
    scored(run / "test_reports/other", ["a b c d"], ["a b c"], name="other")
    page = Page(report(run))
    assert "best 103.5%" in page.text and "other 25.00%" in page.text


def test_a_manifest_supplies_what_trn_files_lack(command):
    manifest = demo_manifests()[1]
    scored(Path("scores"), ["one"], ["two"], ids=["dev-000"])
    assert command("report", "scores", f"--manifest={manifest}", "--out=a.html")[:2] == (0, "a.html\n")
    assert len(Page("a.html").clips()) == 1 and "By duration" in Page("a.html").text


def test_refusals_change_nothing(command):
    scored(Path("scores"), ["a"], ["b"])
    (scored(Path("damaged"), ["a"], ["b"]) / "report_data.json").write_text("[]")
    Path("mine.html").write_text("mine")
    for arguments, message in [
        ([], "Name one folder"),
        (["gone"], "is not a folder"),
        (["."], "holds neither"),
        (["scores", "--out=mine.html"], "did not write it"),
        (["scores", "--out=scores/ref.trn"], "is a file"),
        (["scores", f"--manifest={demo_manifests()[1]}"], "Name the manifest that was evaluated"),
        (["damaged"], "is damaged"),
    ]:
        status, _, log = command("report", *arguments)
        assert status == 2 and message in log
    assert [path.read_text() for path in Path().rglob("*.html")] == ["mine"]


def test_a_run_and_its_evaluation_show_the_figures_that_they_printed(command, demo_run, demo_model):
    trained = last_json(demo_run[1].stdout)
    status, output, _ = command(
        "evaluate", f"--model={demo_model}", f"--manifest={demo_manifests()[1]}", "--out=dev"
    )
    assert status == 0
    run_page = Page(report(demo_model, "run.html"))
    for page, result in ((run_page, trained), (Page("dev/report.html"), last_json(output))):
        low, high = result["wer_interval"]
        assert f"{result['wer']:.2%} 95% interval {low:.1%} to {high:.1%}" in page.text
        assert len(page.all("audio")) == len(page.all("article")) and "By speaker" in page.text
    assert {each["class"] for each in run_page.all("polyline")} == {"loss", "wer", "cer"}
    assert f"best {trained['wer']:.1%}" in run_page.text
