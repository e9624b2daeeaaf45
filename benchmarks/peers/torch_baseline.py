"""A tuned PyTorch recogniser, trained until its dev WER reaches a threshold or its minutes are over.

Two convolutions and three bidirectional GRUs (2.2 M parameters) on log-mel features held in memory,
with time stretch, masking and Muon. It shares no code with the toolkit. The manifests are
tab-separated, with `wav_filename` and `transcript` columns, and the audio is 16 kHz mono.
"""

import argparse
import csv
import itertools
import json
import math
import random
import sys
import time
from pathlib import Path
from typing import NamedTuple

import soundfile
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch_muon import Muon

SYMBOLS = "abcdefghijklmnopqrstuvwxyz' "
BLANK = len(SYMBOLS)
SAMPLE_RATE, FFT_SIZE, WINDOW, STRIDE, BANDS = 16_000, 512, 400, 160, 64
UNITS, LAYERS, DROPOUT = 192, 3, 0.1
BATCH_SIZE, EPOCHS = 16, 30
LEARNING_RATE, WARMUP_STEPS, WEIGHT_DECAY, CLIP_NORM = 4e-3, 50, 0.1, 5.0
STRETCH = (0.85, 1.15)
MASKS, MASK_BANDS, MASK_FRAMES = 2, 10, 12


class Utterance(NamedTuple):
    features: Tensor  # [frames, bands]
    labels: Tensor  # [characters]
    words: list[str]


def mel_filters() -> Tensor:
    """Triangles evenly spaced on the mel scale: [FFT bins, bands]."""
    mels = torch.log1p(torch.linspace(0, SAMPLE_RATE / 2, FFT_SIZE // 2 + 1) / 700)
    spacing = mels[-1] / (BANDS + 1)
    return (1 - (mels[:, None] / spacing - torch.arange(1, BANDS + 1)).abs()).clamp(min=0)


def load_batches(manifest: Path) -> list[list[Utterance]]:
    """The manifest's utterances, cut into batches from the shortest to the longest."""
    filters, window = mel_filters(), torch.hann_window(WINDOW)
    with manifest.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    utterances = []
    for row in rows:
        samples, rate = soundfile.read(manifest.parent / row["wav_filename"], dtype="float32")
        if rate != SAMPLE_RATE or samples.ndim != 1:
            sys.exit(f"{row['wav_filename']} is not 16 kHz mono.")
        spectrum = torch.stft(
            torch.from_numpy(samples), FFT_SIZE, STRIDE, WINDOW, window, return_complex=True
        )
        features = (spectrum.abs().square().T @ filters + 1e-10).log()
        features = (features - features.mean(0)) / (features.std(0) + 1e-5)
        words = row["transcript"].lower().split()
        labels = torch.tensor([SYMBOLS.index(symbol) for symbol in " ".join(words)], dtype=torch.long)
        utterances.append(Utterance(features, labels, words))
    utterances.sort(key=lambda utterance: len(utterance.features))
    return [utterances[start : start + BATCH_SIZE] for start in range(0, len(utterances), BATCH_SIZE)]


def augment(features: Tensor) -> Tensor:
    frames = round(len(features) * random.uniform(*STRETCH))
    features = functional.interpolate(features.T[None], size=frames, mode="linear")[0].T
    for axis, widest in [(1, MASK_BANDS), (0, min(MASK_FRAMES, frames))] * MASKS:
        width = random.randint(0, widest)
        features.narrow(axis, random.randint(0, features.shape[axis] - width), width).zero_()
    return features


class Recogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for inputs, outputs in [(1, 16), (16, 32)]:
            convolution = nn.Conv2d(inputs, outputs, 5, stride=2, padding=2, bias=False)
            self.convolutions.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU6()])
        widths = [32 * BANDS // 4] + [2 * UNITS] * (LAYERS - 1)
        self.grus = nn.ModuleList(nn.GRU(width, UNITS, bidirectional=True) for width in widths)
        self.norms = nn.ModuleList(nn.BatchNorm1d(2 * UNITS) for _ in widths)
        self.output = nn.Linear(2 * UNITS, BLANK + 1)

    def forward(self, utterances: list[Tensor]) -> tuple[Tensor, list[int]]:
        """Log-probabilities [frames / 4, batch, classes] in float32, and each utterance's length."""
        # Sorted batches hold little padding, so the sequences are not packed.
        hidden = self.convolutions(pad_sequence(utterances, batch_first=True)[:, None])
        hidden = hidden.permute(2, 0, 3, 1).flatten(2)  # [frames / 4, batch, bands / 4 * channels]
        for gru, norm in zip(self.grus, self.norms, strict=True):
            hidden = functional.dropout(gru(hidden)[0], DROPOUT, self.training)
            hidden = norm(hidden.flatten(0, 1)).view_as(hidden)
        return self.output(hidden).float().log_softmax(-1), [-(-len(one) // 4) for one in utterances]


def make_optimizers(model: Recogniser, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    matrices = [weight for weight in model.grus.parameters() if weight.ndim == 2]
    others = [weight for weight in model.parameters() if all(weight is not matrix for matrix in matrices)]
    return [
        Muon(matrices, LEARNING_RATE, WEIGHT_DECAY, dtype),
        torch.optim.Adam(others, LEARNING_RATE, fused=True),
    ]


def learning_rate(step: int, share_done: float) -> float:
    """Warms up, holds, and falls to zero over the second half."""
    return LEARNING_RATE * min((step + 1) / WARMUP_STEPS, 1, 2 * (1 - share_done))


def train_step(
    model: Recogniser,
    optimizers: list[torch.optim.Optimizer],
    batch: list[Utterance],
    rate: float,
    bfloat16: bool,
) -> None:
    features = [augment(utterance.features) for utterance in batch]
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        log_probs, lengths = model(features)
    labels = [utterance.labels for utterance in batch]
    loss = functional.ctc_loss(
        log_probs, torch.cat(labels), lengths, list(map(len, labels)), BLANK, "sum", zero_infinity=True
    ) / len(batch)
    model.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()


@torch.no_grad()
def greedy_rates(model: Recogniser, batches: list[list[Utterance]], bfloat16: bool) -> dict[str, float]:
    """The WER, and the CER, in which a space between words is a character."""
    pairs = []
    for batch in batches:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            log_probs, lengths = model([utterance.features for utterance in batch])
        for utterance, path, length in zip(batch, log_probs.argmax(-1).T, lengths, strict=True):
            labels = path[:length].unique_consecutive().tolist()
            text = "".join(SYMBOLS[label] for label in labels if label != BLANK)
            pairs.append((utterance.words, text.split()))
    return {
        name: sum(Levenshtein.distance(items(said), items(heard)) for said, heard in pairs)
        / sum(len(items(said)) for said, _ in pairs)
        for name, items in (("wer", list), ("cer", " ".join))
    }


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--dev", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wer_threshold", type=float, default=-math.inf)
    parser.add_argument("--max_minutes", type=float, help=f"in place of {EPOCHS} epochs; loading counts")
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    return parser.parse_args()


def main() -> None:
    options, started = read_options(), time.perf_counter()
    random.seed(options.seed)
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)  # as TensorFlow does; they are slow
    bfloat16 = options.precision == "bfloat16"
    train, dev = load_batches(options.train), load_batches(options.dev)
    model = Recogniser()
    optimizers = make_optimizers(model, getattr(torch, options.precision))
    print(f"{sum(weight.numel() for weight in model.parameters()):,} parameters", file=sys.stderr)
    loaded, step, evaluations = time.perf_counter(), 0, []

    def share_done() -> float:
        """By the clock, the last evaluation comes on top of the minutes."""
        if options.max_minutes is None:
            return step / (EPOCHS * len(train))
        return (time.perf_counter() - loaded) / max(started + 60 * options.max_minutes - loaded, 1e-9)

    while True:
        model.train()
        for batch in itertools.takewhile(lambda _: share_done() < 1, train):
            train_step(model, optimizers, batch, learning_rate(step, min(share_done(), 1)), bfloat16)
            step += 1
        rates = greedy_rates(model.eval(), dev, bfloat16)
        evaluations.append(rates | {"epoch": step / len(train), "seconds": time.perf_counter() - started})
        print(json.dumps(evaluations[-1]), file=sys.stderr)
        if (reached := rates["wer"] <= options.wer_threshold) or share_done() >= 1:
            break
        random.shuffle(train)
    history = {"evaluations": evaluations, "loading_seconds": loaded - started}
    print(json.dumps(evaluations[-1] | {"reached": reached} | history))


if __name__ == "__main__":
    main()
