"""The inputs that rows of speed.py ask for by name. Each is made once, under a scratch folder.

This module is imported only in a process of its own, which keeps the one that measures small.
"""

import random
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from measure import run
from peers.transcription_workload import SAMPLE_RATE

import deep_speech
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.transcripts import format_trn

LONGEST_SECONDS = 30  # Whisper's peers would cut or drop the rest
SCORED_UTTERANCES, SPEAKERS = 20_000, 40
SUBSTITUTED, DELETED, INSERTED = 0.07, 0.015, 0.015


def choose_utterances(manifest: Path, count: int) -> tuple[list[np.ndarray], list[str]]:
    """Samples and transcripts, taken evenly from the manifest, from the shortest to the longest."""
    rows = read_manifests([manifest])
    spans = AudioSpans(rows, SAMPLE_RATE)
    chosen = np.unique(np.linspace(0, len(rows) - 1, count).astype(int))
    pairs = [(spans.read(row), rows["transcript"].iloc[row]) for row in chosen]
    pairs = [pair for pair in pairs if len(pair[0]) <= LONGEST_SECONDS * SAMPLE_RATE]
    pairs.sort(key=lambda pair: len(pair[0]))
    return [clip for clip, _ in pairs], [text for _, text in pairs]


def convert_for_faster_whisper(python: Path, model: Path | str, scratch: Path) -> Path:
    converted = scratch / "converted"
    converter = [python.with_name("ct2-transformers-converter"), f"--model={model}"]
    run(
        [
            *converter,
            f"--output_dir={converted}",
            "--copy_files",
            "tokenizer.json",
            "preprocessor_config.json",
        ]
    )
    return converted


def accuracy(options: Namespace, texts: list[str]) -> dict[str, float]:
    """Of a system's texts for `clips`."""
    samples, references = choose_utterances(options.librispeech_dev, options.utterances)
    wer = deep_speech.wer(references, texts, normalizer="whisper")
    return {"wer": wer, "audio_seconds": sum(map(len, samples)) / SAMPLE_RATE}


def clips(options: Namespace, scratch: Path) -> Path:
    np.savez(scratch / "clips.npz", *choose_utterances(options.librispeech_dev, options.utterances)[0])
    return scratch / "clips.npz"


def clip(options: Namespace, scratch: Path) -> Path:
    return read_manifests([options.librispeech_dev])["path"].iloc[0]


def converted_whisper(options: Namespace, scratch: Path) -> Path:
    return convert_for_faster_whisper(options.peer_python, "openai/whisper-tiny", scratch)


def log_probabilities(options: Namespace, scratch: Path) -> Path:
    """wav2vec2's [frames, classes] for each of `clips` under its number, and `symbols`, with marks empty."""
    recognizer, arrays = deep_speech.load("facebook/wav2vec2-base-960h"), {}
    for row, samples in enumerate(choose_utterances(options.librispeech_dev, options.utterances)[0]):
        log_probs, lengths = recognizer.model.log_probabilities(*recognizer.features(*pad([samples])))
        arrays[str(row)] = log_probs.numpy()[0, : int(lengths[0])]
    symbols = [recognizer.tokenizer.decode([label]) for label in range(recognizer.tokenizer.size)]
    np.savez(scratch / "log_probabilities.npz", symbols=symbols, **arrays)
    return scratch / "log_probabilities.npz"


def ngram(options: Namespace, scratch: Path) -> Path:
    flags = [f"--text={options.librispeech_train}", f"--out={scratch / 'lm.arpa'}"]
    run([sys.executable, "-m", "deep_speech", "train_lm", *flags])
    return scratch / "lm.arpa"


def transcripts(options: Namespace, scratch: Path) -> Path:
    """A folder of ref.trn, stretches of real text as long as dev utterances, and hyp.trn: 10% wrong."""
    dev, train = (
        [text.split() for text in read_manifests([manifest])["transcript"]]
        for manifest in (options.librispeech_dev, options.librispeech_train)
    )
    words, draws = [word for text in dev + train for word in text], random.Random(0)

    def heard(word: str) -> list[str]:
        other, shares = draws.choice(words), (SUBSTITUTED, DELETED, INSERTED)
        return draws.choices([[other], [], [word, other], [word]], [*shares, 1 - sum(shares)])[0]

    lengths = [len(text) for text in draws.choices(dev, k=SCORED_UTTERANCES)]
    references = [words[(first := draws.randrange(len(words) - size)) : first + size] for size in lengths]
    hypotheses = [[each for word in text for each in heard(word)] for text in references]
    ids = [f"s{number * SPEAKERS // len(lengths):02}-{number:05}" for number in range(len(lengths))]
    for name, texts in (("ref.trn", references), ("hyp.trn", hypotheses)):
        (scratch / name).write_text(format_trn(ids, map(" ".join, texts)), encoding="utf-8")
    return scratch
