"""Checks of long recordings, made by joining the utterances of a manifest.

  python benchmarks/long_audio.py accuracy --model=openai/whisper-base --manifest=dev.tsv
  python benchmarks/long_audio.py scaling --model=runs/mine --manifest=dev.tsv
  python benchmarks/long_audio.py aligning --model=facebook/wav2vec2-base-960h --manifest=dev.tsv

accuracy: WER joined and one by one, words inside their own utterance, and how well confidence finds errors.
scaling: the whole `transcribe` process, or with --verb=align that one, on the recording and on ten copies.
aligning: a text with an intro and a paragraph missing and one never read, and the manifest cut from it.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from measure import measure
from rapidfuzz.distance import Levenshtein

import deep_speech
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.rates import score_texts
from deep_speech.text.normalizers import get_normalizer

RATE = 16000


class Corpus(NamedTuple):
    clips: list[np.ndarray]
    texts: list[str]
    edges: np.ndarray  # seconds between the clips, once joined


def accuracy(corpus: Corpus, options: argparse.Namespace) -> dict[str, Any]:
    recognizer = deep_speech.load(options.model, language=options.language)
    name = recognizer.recipe.tokens.normalizer
    normalize = get_normalizer(name)
    joined = recognizer.transcribe_timed(np.concatenate(corpus.clips), RATE)
    heard = [(part, word) for word in joined.words for part in normalize(word.word).split()]
    truth = [
        (part, row)
        for row, text in enumerate(corpus.texts)
        for word in text.split()
        for part in normalize(word).split()
    ]
    inside, is_right = [], np.zeros(len(heard), bool)
    for step in Levenshtein.opcodes([part for part, _ in truth], [part for part, _ in heard]):
        is_right[step.dest_start : step.dest_end] = step.tag == "equal"
        pairs = zip(
            truth[step.src_start : step.src_end], heard[step.dest_start : step.dest_end], strict=False
        )
        inside += [
            corpus.edges[row] <= w.start and w.end <= corpus.edges[row + 1] for (_, row), (_, w) in pairs
        ]
    confidences = np.array([word.confidence for _, word in heard])
    order = np.sign(confidences[is_right][:, None] - confidences[~is_right])
    figures = {
        "normalizer": name,
        "wer_joined": score_texts([" ".join(corpus.texts)], [joined.text], name).wer,
        "inside_own_utterance": np.mean(inside),
        "confidence_auc": (order.mean() + 1) / 2,
    }
    print(json.dumps(figures), file=sys.stderr)
    apart = [best.text for (best,) in recognizer.decode_each(corpus.clips)]
    return figures | {"wer_one_by_one": score_texts(corpus.texts, apart, name).wer}


def scaling(corpus: Corpus, options: argparse.Namespace) -> dict[str, Any]:
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            path = Path(folder, f"{copies}.wav")
            with soundfile.SoundFile(path, "w", RATE, 1) as file:
                for clip in corpus.clips * copies:
                    file.write(clip)
            path.with_suffix(".txt").write_text("\n".join(corpus.texts * copies), encoding="utf-8")
            language = [f"--language={options.language}"] if options.language else []
            model = os.path.abspath(options.model) if os.path.exists(options.model) else options.model
            before = sum(os.times()[2:4])
            run = measure(
                [
                    sys.executable,
                    "-m",
                    "deep_speech",
                    options.verb,
                    f"--model={model}",
                    "--format=json",
                    *language,
                    path,
                ]
            )
            runs.append(
                {"words": len(run["words"]), "cpu_seconds": sum(os.times()[2:4]) - before}
                | {key: run[key] for key in ("process_seconds", "peak_gigabytes")}
            )
    once, tenfold = runs
    return {"once": once, "tenfold": tenfold, "ratios": {key: tenfold[key] / once[key] for key in once}}


def aligning(corpus: Corpus, options: argparse.Namespace) -> dict[str, Any]:
    count = len(corpus.texts)
    rows = [row for row in range(3, count) if not count // 3 <= row < count // 3 + 2]
    words = [(word, row) for row in rows for word in corpus.texts[row].split()]
    unread = [(word, None) for word in reversed(" ".join(corpus.texts[:3]).split())]
    place = next(index for index, (_, row) in enumerate(words) if row >= 2 * count // 3)
    words[place:place] = unread
    recognizer = deep_speech.load(options.model, language=options.language)
    alignment = recognizer.align(np.concatenate(corpus.clips), " ".join(word for word, _ in words), RATE)
    steps = Levenshtein.opcodes([word for word, _ in words], [word.word for word in alignment.words])
    inside = [
        row is not None and corpus.edges[row] <= word.start and word.end <= corpus.edges[row + 1]
        for step in steps
        for (_, row), word in zip(
            words[step.src_start : step.src_end],
            alignment.words[step.dest_start : step.dest_end],
            strict=False,
        )
    ]
    cut = deep_speech.utterances(alignment)
    # LibriSpeech's clips begin and end in silence, so a margin may reach a little into the next.
    touched = [range(*np.searchsorted(corpus.edges, [start + 0.3, end - 0.3])) for _, start, end in cut]
    spoken = [" ".join(corpus.texts[span.start - 1 : span.stop]) for span in touched]
    untranscribed = [not {span.start - 1, *span} <= set(rows) for span in touched]
    return {
        "words_timed": len(alignment.words) / (len(words) - len(unread)),
        "inside_own_utterance": np.mean(inside),
        "mismatches": len(alignment.mismatches),
        "utterances": len(cut),
        "words_in_manifest": sum(len(row.text.split()) for row in cut) / (len(words) - len(unread)),
        "mislabelled": sum(
            bad or row.text not in text for row, text, bad in zip(cut, spoken, untranscribed, strict=True)
        ),
    }


def main() -> None:
    checks = {check.__name__: check for check in (accuracy, scaling, aligning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--model", required=True)
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--language")
    parser.add_argument("--utterances", type=int, help="use only the first so many")
    parser.add_argument("--verb", choices=["transcribe", "align"], default="transcribe")
    options = parser.parse_args()
    manifest = read_manifests([options.manifest])[: options.utterances]
    clips = list(map(AudioSpans(manifest, RATE).read, range(len(manifest))))
    corpus = Corpus(clips, manifest["transcript"].tolist(), np.cumsum([0, *map(len, clips)]) / RATE)
    figures = checks[options.check](corpus, options)
    print(json.dumps({"model": options.model, "minutes": corpus.edges[-1] / 60} | figures))


if __name__ == "__main__":
    main()
