"""How many rare names a model finds with and without hotwords, and at what WER.

librispeech_names.txt is a model-chosen list of names from LibriSpeech dev-clean.
"""

import argparse
from collections import Counter
from pathlib import Path

import deep_speech
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.text.normalizers import get_normalizer


def names_in(text: str, names: list[str]) -> Counter:
    words = (word.removesuffix("'s") for word in get_normalizer("basic")(text).split())
    return Counter(word for word in words if word in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--names", type=Path, default=Path(__file__).with_name("librispeech_names.txt"))
    parser.add_argument("--normalizer", default="basic")
    parser.add_argument("--named_within", type=float, help="only utterances with a name, up to these seconds")
    options = parser.parse_args()

    names, rows = options.names.read_text("utf-8").split(), read_manifests([options.manifest])
    spans = AudioSpans(rows, 16000)
    pairs = [(spans.read(row), text) for row, text in enumerate(rows["transcript"])]
    if seconds := options.named_within:
        pairs = [
            (clip, text) for clip, text in pairs if len(clip) <= 16000 * seconds and names_in(text, names)
        ]
    clips, references = zip(*pairs, strict=True)
    spoken = [names_in(text, names) for text in references]

    print("| Search | Names found | Names invented | WER |\n|---|---|---|---|")
    for search, hotwords in (("the model's own", None), ("hotwords", names)):
        recognizer = deep_speech.load(options.model, hotwords=hotwords)
        texts = [best.text for (best,) in recognizer.decode_each(clips)]
        heard = [names_in(text, names) for text in texts]
        found = sum((one & other).total() for one, other in zip(spoken, heard, strict=True))
        total, invented = sum(map(Counter.total, spoken)), sum(map(Counter.total, heard)) - found
        wer = deep_speech.wer(references, texts, normalizer=options.normalizer)
        print(f"| {search} | {found} of {total} | {invented} | {wer:.2%} |", flush=True)


if __name__ == "__main__":
    main()
