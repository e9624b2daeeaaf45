"""Times each feature as users call it: as a command, and from Python; on one clip, and on hours of audio.

A command's time runs from launch to exit. A call is timed in a process that has loaded the model and
transcribed one clip, as a program would that calls it often.
"""

import argparse
import os
import shlex
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from measure import measure

RATE = 16_000
CALL = """
import json, time, deep_speech
from pathlib import Path
model = {model!r}
recognizer = deep_speech.load(model)
recognizer.transcribe("clip.flac")
def texts(path):
    return [line.rpartition("(")[0] for line in lines(path)]
def lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()
started = time.perf_counter()
{call}
print(json.dumps({{"call_seconds": time.perf_counter() - started}}))
"""


class Case(NamedTuple):
    feature: str
    given: str  # what is in braces stands for an input's length
    command: str
    call: str = ""


def _evaluate(kind: str, flags: str, manner: str, call: str = "") -> Case:
    command = f"evaluate --model={{model}} --manifest={kind}.tsv --out={kind} {flags}"
    return Case("evaluate", f"{{{kind}}} of {kind} utterances{manner}", command, call)


def _one_by_one(kind: str) -> Case:
    call = f"for path in lines('{kind}.paths'): recognizer.transcribe(path)"
    return _evaluate(kind, "--batch_size=1", ", one at a time", call)


# The features that read what another wrote, which comes first below.
NEEDS = {"score": "evaluate", "report": "evaluate", "tune": "train_lm"}
CASES = [
    Case(
        "transcribe",
        "one clip of {clip}",
        "transcribe --model={model} clip.flac",
        "recognizer.transcribe('clip.flac')",
    ),
    Case(
        "transcribe",
        "one recording of {long}, with word times",
        "transcribe --model={model} --format=json --out=timed recording.flac",
        "recognizer.transcribe_timed('recording.flac')",
    ),
    Case(
        "align",
        "that recording",
        "align --model={model} --format=json --out=aligned recording.flac",
        "recognizer.align('recording.flac', ' '.join(lines('recording.txt')))",
    ),
    _evaluate("short", "", ""),
    _one_by_one("short"),
    _evaluate("long", "", ""),
    _one_by_one("long"),
    Case("train_lm", "their text, an n-gram LM", "train_lm --text=long.tsv --out=lm.arpa"),
    Case(
        "tune",
        "{dev} of them, with that LM",
        "tune --model={model} --lm=lm.arpa --manifest=dev.tsv --out=tuned",
        "deep_speech.tune(deep_speech.load(model, lm='lm.arpa'), 'dev.tsv')",
    ),
    Case(
        "score",
        "the long utterances",
        "score --ref=long/ref.trn --hyp=long/hyp.trn",
        "deep_speech.wer_interval(texts('long/ref.trn'), texts('long/hyp.trn'))",
    ),
    Case(
        "report", "the same", "report long --out=page.html", "deep_speech.report('long', out='called.html')"
    ),
    Case("check", "the same", "check long.tsv", "deep_speech.check(['long.tsv'])"),
    Case("prepare", "the same, as a folder", "prepare --source=folder --out=prepared"),
    Case(
        "export",
        "a SavedModel, with its check",
        "export --model={model} --out=exported",
        "deep_speech.export_model(model, 'called')",
    ),
]


def write_inputs(options: argparse.Namespace, folder: Path) -> dict[str, str]:
    """Returns their lengths. It runs in a process of its own, as this one's memory counts as every case's."""
    import numpy as np
    import soundfile

    from deep_speech.audio.reading import audio_seconds, read_audio
    from deep_speech.corpora.manifest import read_manifests

    def first_rows(name: str, manifest: Path, hours: float) -> list[tuple[Path, str]]:
        table = read_manifests([manifest])
        if table[["start", "end"]].notna().any(axis=None):
            raise SystemExit(f"{manifest} has spans. Give a manifest of whole files.")
        ends = np.cumsum([audio_seconds(path) for path in table["path"]])
        count = max(int(np.searchsorted(ends, 3600 * hours)), 1)
        rows = list(zip(map(Path, table["path"]), table["transcript"], strict=True))[:count]
        lines = ["wav_filename\ttranscript", *(f"{path}\t{text}" for path, text in rows)]
        (folder / f"{name}.tsv").write_text("\n".join(lines), encoding="utf-8")
        (folder / f"{name}.paths").write_text("\n".join(str(path) for path, _ in rows), encoding="utf-8")
        lengths[name] = f"{ends[count - 1] / 60:.0f} min"
        return rows

    lengths: dict[str, str] = {}
    clip = read_audio(first_rows("short", options.short, options.hours)[0][0], RATE)
    soundfile.write(folder / "clip.flac", clip, RATE)
    first_rows("dev", options.long, options.hours / 20)
    rows = first_rows("long", options.long, options.hours)
    (folder / "folder").mkdir()
    with soundfile.SoundFile(folder / "recording.flac", "w", RATE, 1) as recording:
        for number, (path, text) in enumerate(rows):
            recording.write(read_audio(path, RATE))
            (folder / "folder" / f"{number}{path.suffix}").write_bytes(path.read_bytes())
            (folder / "folder" / f"{number}.txt").write_text(text, encoding="utf-8")
    (folder / "recording.txt").write_text("\n".join(text for _, text in rows), encoding="utf-8")
    return lengths | {"clip": f"{len(clip) / RATE:.0f} s"}


def time_case(case: Case, model: str, folder: Path) -> str:
    """The cells of the command, and of the call."""
    os.environ["DEEP_SPEECH_CHECKS"] = tempfile.mkdtemp(dir=folder)  # so that no audio check is remembered
    words = [word.format(model=model) for word in shlex.split(case.command)]
    command = measure([sys.executable, "-m", "deep_speech", *words], folder)
    cells = f"{command['process_seconds']:.1f} s | {command['peak_gigabytes']:.2f} |"
    if not case.call:
        return f"{cells} |"
    os.environ["DEEP_SPEECH_CHECKS"] = tempfile.mkdtemp(dir=folder)
    program = CALL.format(model=model, call=case.call)
    return f"{cells} {measure([sys.executable, '-c', program], folder)['call_seconds']:.3g} s |"


def main() -> None:
    features = sorted({case.feature for case in CASES})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a folder, or a Hugging Face name")
    parser.add_argument("--short", type=Path, required=True, help="a manifest of short utterances")
    parser.add_argument("--long", type=Path, required=True, help="one of long utterances")
    parser.add_argument("--hours", type=float, default=2, help="at most, of each")
    parser.add_argument("--features", nargs="+", choices=features, default=features)
    options = parser.parse_args()
    chosen = {*options.features, *map(NEEDS.get, options.features)}
    model = str(Path(options.model).absolute()) if Path(options.model).exists() else options.model
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as pool:
            lengths = pool.submit(write_inputs, options, Path(scratch)).result()
        print("| Feature | Input | Command | Its peak GB | From Python |\n|---|---|---|---|---|")
        for case in (case for case in CASES if case.feature in chosen):
            cells = time_case(case, model, Path(scratch))
            print(f"| `{case.feature}` | {case.given.format_map(lengths)} | {cells}", flush=True)


if __name__ == "__main__":
    main()
