"""The size, WER and speed of a CTC model's LiteRT exports, in float32 and in int8, beside its checkpoint.

python benchmarks/litert_int8.py MODEL MANIFEST
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import deep_speech
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline.utterances import AudioSpans


def main(model: str, manifest_path: str) -> None:
    recognizer, manifest = deep_speech.load(model, precision="float32"), read_manifests([Path(manifest_path)])
    from deep_speech.inference.exports.litert import MODEL, open_litert

    spans = AudioSpans(manifest, recognizer.sample_rate)
    clips, references = [spans.read(row) for row in range(len(manifest))], list(manifest["transcript"])
    seconds = sum(map(len, clips)) / recognizer.sample_rate
    expected = [best.text for best, *_ in recognizer.decode_each(clips)]
    print(
        json.dumps(
            {"model": "checkpoint", "utterances": len(clips), "wer": deep_speech.wer(references, expected)}
        )
    )
    for name in ("float32", "int8"):
        with tempfile.TemporaryDirectory() as folder:
            check = deep_speech.export_model(model, folder, "litert", int8=name == "int8")
            hear, start = open_litert(Path(folder)), time.process_time()
            texts = [hear(samples)[0] for samples in clips]
            figures = {
                "model": name,
                "times_real_time": round(seconds / (time.process_time() - start)),
                "megabytes": round((Path(folder) / MODEL).stat().st_size / 1e6, 2),
                "wer": deep_speech.wer(references, texts),
                "same_text": sum(map(str.__eq__, texts, expected, strict=True)),
                "drift": check.drift,
            }
        print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
