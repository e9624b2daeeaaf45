"""Greedy transcription with a pretrained model, beside transformers and, for Whisper, faster-whisper.

Every system gets the same samples, sorted by length. Loading the model is not timed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure
from peers.transcription_workload import SAMPLE_RATE
from steps import PEERS

import deep_speech
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline.utterances import AudioSpans

LONGEST_SECONDS = 30  # the peers would cut or drop the rest


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--model", default="openai/whisper-tiny", help="a hub name or an absolute path")
    parser.add_argument("--utterances", type=int, default=32, help="taken evenly from the manifest")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16], help="the peers' batch sizes")
    parser.add_argument("--precisions", nargs="+", default=["auto"], help="transformers': bfloat16, float32")
    return parser.parse_args()


def choose_utterances(manifest: Path, count: int) -> tuple[list[np.ndarray], list[str]]:
    rows = read_manifests([manifest])
    spans = AudioSpans(rows, SAMPLE_RATE)
    chosen = np.unique(np.linspace(0, len(rows) - 1, count).astype(int))
    pairs = [(spans.read(row), rows["transcript"].iloc[row]) for row in chosen]
    pairs = [pair for pair in pairs if len(pair[0]) <= LONGEST_SECONDS * SAMPLE_RATE]
    pairs.sort(key=lambda pair: len(pair[0]))
    return [clip for clip, _ in pairs], [text for _, text in pairs]


def convert_for_faster_whisper(python: Path, model: Path | str, scratch: Path) -> Path:
    converted = scratch / "converted"
    converter = [
        python.with_name("ct2-transformers-converter"),
        f"--model={model}",
        f"--output_dir={converted}",
    ]
    files = ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
    subprocess.run([*converter, *files], check=True, capture_output=True)
    return converted


def list_commands(options: argparse.Namespace, scratch: Path) -> dict[str, list]:
    python, model = options.peer_python.absolute(), f"--model={options.model}"
    peers = {
        f"transformers, {precision}": ["transformers_transcription.py", model, f"--precision={precision}"]
        for precision in options.precisions
    }
    if "whisper" in options.model.lower():
        if not options.model.endswith(".en"):  # which spares transformers a pass; the others detect it
            peers = {name: [*command, "--language=en"] for name, command in peers.items()}
        converted = convert_for_faster_whisper(python, options.model, scratch)
        peers["faster-whisper, int8"] = ["faster_whisper_transcription.py", f"--model={converted}"]
    return {"ours": [sys.executable, PEERS / "our_transcription.py", model]} | {
        f"{name}, batch {batch}": [python, PEERS / script, *flags, f"--batch={batch}"]
        for name, (script, *flags) in peers.items()
        for batch in options.batches
    }


def main() -> None:
    options = read_options()
    clips, references = choose_utterances(options.manifest, options.utterances)
    audio_seconds = sum(map(len, clips)) / SAMPLE_RATE
    print(f"{len(clips)} utterances, {audio_seconds:.0f} s\n")
    print("| System | Times real time | Time against ours | CPU (s) | WER | Peak GB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        audio, seconds = Path(folder, "audio.npz"), []
        np.savez(audio, *clips)
        for name, command in list_commands(options, Path(folder)).items():
            result = measure([*command, f"--audio={audio}"])
            seconds.append(result["seconds"])
            wer = deep_speech.wer(references, result["texts"], normalizer="whisper")
            speed = f"{audio_seconds / seconds[-1]:.1f} | {seconds[-1] / seconds[0]:.2f}x"
            figures = f"{result['cpu_seconds']:.1f} | {wer:.2%} | {result['peak_gigabytes']:.2f}"
            print(f"| {name} | {speed} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
