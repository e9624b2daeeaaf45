"""Whether a fine-tuned Whisper, once written back, gives our text in transformers and in faster-whisper."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import PEERS, measure
from speed_inputs import choose_utterances, convert_for_faster_whisper

import deep_speech


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with benchmarks/requirements.txt"
    )
    parser.add_argument("--model", type=Path, required=True, help="a run folder or a model folder")
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--utterances", type=int, default=32, help="taken evenly from the manifest")
    options = parser.parse_args()
    python, model = options.peer_python.absolute(), f"--model={options.model.absolute()}"
    clips, references = choose_utterances(options.manifest, options.utterances)

    with tempfile.TemporaryDirectory() as folder:
        audio, written = Path(folder, "audio.npz"), Path(folder, "written")
        np.savez(audio, *clips)
        export = [sys.executable, "-m", "deep_speech", "export", "--format=huggingface", f"--out={written}"]
        subprocess.run([*export, model], check=True, stdout=subprocess.DEVNULL)
        converted = convert_for_faster_whisper(python, written, Path(folder))
        commands = {
            "ours": [sys.executable, PEERS / "our_transcription.py", model],
            "transformers": [
                python,
                PEERS / "transformers_transcription.py",
                f"--model={written}",
                "--precision=float32",
            ],
            "faster-whisper, int8": [
                python,
                PEERS / "faster_whisper_transcription.py",
                f"--model={converted}",
            ],
        }
        print("| System | Texts equal to ours | WER |\n|---|---|---|")
        ours = None
        for name, command in commands.items():
            texts = [text.strip() for text in measure([*command, f"--audio={audio}", "--batch=8"])["texts"]]
            ours = ours or texts
            equal = sum(one == other for one, other in zip(ours, texts, strict=True))
            print(
                f"| {name} | {equal} of {len(texts)} | {deep_speech.wer(references, texts):.2%} |", flush=True
            )


if __name__ == "__main__":
    main()
