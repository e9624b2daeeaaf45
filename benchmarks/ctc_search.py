"""CTC beam search with an n-gram LM, beside pyctcdecode, on the same log-probabilities and one thread.

The network runs once, and --cache keeps its output for next time. The model must spell in characters,
with the blank last, as DeepSpeech2 and wav2vec2 do.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

import deep_speech
from deep_speech.corpora.manifest import read_manifests

PEERS = Path(__file__).resolve().parent / "peers"


def write_log_probabilities(model: str, manifest: Path, cache: Path) -> None:
    """Each row's [frames, classes] under its number, and `symbols`, in which marks are empty."""
    recognizer = deep_speech.load(model)
    from deep_speech.audio.reading import read_audio
    from deep_speech.pipeline.padding import pad

    arrays = {}
    for row, path in enumerate(read_manifests([manifest])["path"]):
        features = recognizer.features(*pad([read_audio(path, recognizer.sample_rate)]))
        log_probs, lengths = recognizer.model.log_probabilities(*features)
        arrays[str(row)] = log_probs.numpy()[0, : int(lengths[0])]
    symbols = [recognizer.tokenizer.decode([label]) for label in range(recognizer.tokenizer.size)]
    with cache.open("wb") as file:
        np.savez(file, symbols=symbols, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer_python", type=Path, required=True, help="a Python with pyctcdecode==0.5.0 and kenlm==0.3.0"
    )
    parser.add_argument("--model", help="needed unless --cache exists")
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--lm", type=Path, required=True, help="an ARPA file in lower case")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--beams", type=int, nargs="+", default=[8, 32, 100])
    parser.add_argument("--ours", default="{}", help="JSON with keys of the search, in place of the defaults")
    parser.add_argument("--peers", default="{}", help="JSON with arguments of pyctcdecode's build_ctcdecoder")
    options = parser.parse_args()

    references = read_manifests([options.manifest])["transcript"].tolist()
    systems = {
        "ours": [sys.executable, PEERS / "our_ctc_search.py", options.ours],
        "pyctcdecode": [options.peer_python.absolute(), PEERS / "pyctcdecode_search.py", options.peers],
    }
    with tempfile.TemporaryDirectory() as folder:
        cache = (options.cache or Path(folder, "log_probabilities.npz")).absolute()
        if not cache.exists():
            write_log_probabilities(options.model, options.manifest, cache)
        print(
            "| System | Beam | WER | Search (CPU s) | Loading the LM (CPU s) | Peak GB |\n" + "|---" * 6 + "|"
        )
        for name, command in systems.items():
            result = measure([*command, cache, options.lm.absolute(), json.dumps(options.beams)])
            for beam, (texts, seconds) in zip(options.beams, result["searches"], strict=True):
                figures = f"{seconds:.2f} | {result['load_seconds']:.2f} | {result['peak_gigabytes']:.2f}"
                print(
                    f"| {name} | {beam} | {deep_speech.wer(references, texts):.2%} | {figures} |", flush=True
                )


if __name__ == "__main__":
    main()
