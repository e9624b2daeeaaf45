"""Time and memory from the launch of `train` to its first step, on a corpus shaped like GigaSpeech XL.

    python benchmarks/large_manifest.py [--rows 2000 800000 8280000] [--cases characters given] [--clips]

The text is made-up words with Zipf's frequencies, and the recordings are hard links to a few files of noise.
Each case runs twice on each size: cold, and with what the first run remembered, as on a resume. The smallest
size gives the start-up. Times and memory include child processes. Linux only.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from deep_speech.corpora.recordings import SETTLED_SECONDS

TINY_ROWS, DEV_ROWS = 2000, 5715
SEGMENTS_PER_RECORDING, RECORDING_SECONDS = 218, 1300
LONGEST_SECONDS = 20
WORDS, WORDS_PER_SECOND = 300_000, 3
LINKS_PER_FILE = 50_000
HEADER = "wav_filename\twav_filesize\ttranscript\tid\tduration\tstart\tend\tspeaker\n"

# GigaSpeech's tokens and kind of batches, with a small network and step: the published ones take over 4 GB.
SMALL = {
    "model.width": 64,
    "model.heads": 2,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.convolutions": "[{channels: 8}, {channels: 8}]",
    "batching.elements": 2_000_000,
    "batching.joined": 1,
}
SUBWORDS = ["--recipe=gigaspeech_conformer", *(f"--set={key}={value}" for key, value in SMALL.items())]
CASES = {
    "characters": ["--recipe=ds2_fast", "--eval_data_dir=dev.tsv"],
    "held_out": ["--recipe=ds2_fast"],
    "given": [*SUBWORDS, "--eval_data_dir=dev.tsv", "--tokenizer=tokenizer"],
    "learned": [*SUBWORDS, "--eval_data_dir=dev.tsv"],
}
PROGRAM = [sys.executable, "-m", "deep_speech"]


def made_up_words(random: np.random.Generator) -> np.ndarray:
    """Frequent words are short, as in English, where a word and its space take 5.3 characters."""
    onsets, vowels = [*"BCDFGHJKLMNPRSTVWYZ", "TH", "SH", "ST", ""], [*"AEIOU", "EE", "OO", "EA"]
    words = dict.fromkeys(["UH", "UM"])
    while len(words) < WORDS:
        syllables = 1 + (len(words) > 250) + (len(words) > 8000)
        parts = (onsets[int(a * len(onsets))] + vowels[int(b * 8)] for a, b in random.random((syllables, 2)))
        words["".join(parts) + ("", "", "N", "R", "S", "LL", "D", "'S")[random.integers(8)]] = None
    ranked = list(words)
    return np.array(ranked[2:50] + ranked[:2] + ranked[50:], object)


def write_corpus(path: Path, rows: int, one_file_a_row: bool) -> None:
    """Segments as `prepare --corpus=gigaspeech` writes them, or else clips of their own."""
    random = np.random.default_rng(rows)
    words = made_up_words(np.random.default_rng(0))
    ranks = np.arange(WORDS)
    shares = np.cumsum(1 / (ranks + 2) / (1 + ranks / 3000))  # steeper among the rare words, as in real text
    shares /= shares[-1]
    originals: dict[tuple[float, int], Path] = {}

    def link(name: str, seconds: float, number: int) -> str:
        audio, key = path.parent / name, (seconds, number // LINKS_PER_FILE)
        audio.parent.mkdir(parents=True, exist_ok=True)
        if key in originals:
            os.link(originals[key], audio)
        else:
            soundfile.write(audio, random.integers(-2, 3, round(seconds * 16000), np.int16), 16000)
            originals[key] = audio
        return f"{name}\t{audio.stat().st_size}"

    with path.with_suffix(".partial").open("w") as file:
        file.write(HEADER)
        for number, recording in enumerate(random.permutation(-(-rows // SEGMENTS_PER_RECORDING))):
            count = min(SEGMENTS_PER_RECORDING, rows - number * SEGMENTS_PER_RECORDING)
            seconds = (0.8 + random.gamma(2.5, 1.42, count)).clip(max=LONGEST_SECONDS)
            seconds = seconds.round(0 if one_file_a_row else 2)
            ends = (seconds + 0.3).cumsum().round(2)
            lengths = np.ceil(seconds * WORDS_PER_SECOND * random.uniform(0.7, 1.2, count)).astype(int)
            said = iter(words[shares.searchsorted(random.random(lengths.sum()))].tolist())
            name = f"YOU{rows % 99_991:05d}{recording:05d}"
            stem = f"audio/{path.stem}/P{recording // 100:04d}/{name}"
            audio = "" if one_file_a_row else link(f"{stem}.flac", RECORDING_SECONDS, number)
            segments = zip(seconds.tolist(), ends.tolist(), lengths.tolist(), strict=True)
            for at, (duration, end, length) in enumerate(segments):
                text, segment = " ".join(itertools.islice(said, length)), f"{name}_S{at:07d}"
                span = f"{round(end - duration, 2)}\t{end}"
                if one_file_a_row:
                    audio, span = link(f"{stem}/{segment}.flac", duration, number * count), "\t"
                speaker = name if one_file_a_row else segment
                file.write(f"{audio}\t{text}\t{segment}\t{duration}\t{span}\t{speaker}\n")
    path.with_suffix(".partial").rename(path)


def resident_bytes(process: int, key: str = "VmRSS") -> int:
    """With its children, if it is the present amount."""
    total = 0
    with suppress(OSError, IndexError):  # it has just ended
        total = int(Path(f"/proc/{process}/status").read_text().split(f"{key}:")[1].split()[0]) * 1024
        for children in Path(f"/proc/{process}/task").glob("*/children") if key == "VmRSS" else ():
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def first_step(flags: list[str], folder: Path, checks: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=folder) as scratch, tempfile.TemporaryFile("w+") as errors:
        log, began, peak = Path(scratch, "run/log.jsonl"), time.monotonic(), 0
        command = [*PROGRAM, "train", *flags, f"--model_dir={log.parent}"]
        environment = os.environ | {"DEEP_SPEECH_CHECKS": checks}
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=errors) as process:
            while not (log.exists() and '"event": "train"' in log.read_text()):
                if process.poll() is not None:
                    errors.seek(0)
                    sys.exit(errors.read())
                peak = max(peak, resident_bytes(process.pid))
                time.sleep(0.2)
            seconds, peak = time.monotonic() - began, max(peak, resident_bytes(process.pid, "VmHWM"))
            ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
            process.kill()
    processor = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return {
        "seconds": round(seconds, 1),
        "processor_seconds": round(processor, 1),
        "gb": round(peak / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[TINY_ROWS, 800_000, 8_280_000])
    parser.add_argument("--cases", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--clips", action="store_true", help="one file a row, in place of segments")
    parser.add_argument("--cold_only", action="store_true")
    parser.add_argument("--folder", type=Path, help="keeps the corpus for the next time; it takes 2 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        names = {rows: f"{'clips' if options.clips else 'segments'}_{rows}.tsv" for rows in options.rows}
        for rows, name in [(DEV_ROWS, "dev.tsv"), (100_000, "text.tsv"), *names.items()]:
            if not (folder / name).exists():
                write_corpus(folder / name, rows, name.startswith("clips"))
        if "given" in options.cases and not (folder / "tokenizer").exists():
            learning = ["train_tokenizer", SUBWORDS[0], "--text=text.tsv", "--out=tokenizer"]
            subprocess.run([*PROGRAM, *learning], cwd=folder, check=True, capture_output=True)
        time.sleep(SETTLED_SECONDS)
        for case, (rows, name) in itertools.product(options.cases, names.items()):
            for state in ("cold", "remembered")[: 1 if options.cold_only else 2]:
                checks = f"{scratch}/{case}_{rows}"
                measured = first_step([*CASES[case], f"--train_data_dir={name}"], folder, checks)
                print(json.dumps({"case": case, "rows": rows, "state": state, **measured}), flush=True)


if __name__ == "__main__":
    main()
