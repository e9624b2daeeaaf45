"""`seq2seq_fast` as a SpeechBrain recipe, trained until its dev WER reaches a threshold.

It has that recipe's sizes, batches, augmentation, losses, optimisers and moving average, and its validation:
a beam of one under the decoder and CTC. The first weights, the split of attention's matrices for Muon and
the window of the features are SpeechBrain's own.
"""

import argparse
import itertools
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import speechbrain as sb
import torch
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.dataio.dataloader import make_dataloader
from speechbrain.decoders import S2STransformerBeamSearcher
from speechbrain.decoders.scorer import CTCScorer, LengthScorer, ScorerBuilder
from speechbrain.nnet import losses
from speechbrain.utils.data_utils import batch_pad_right
from speechbrain.utils.metric_stats import ErrorRateStats
from speechbrain_conformer import BLANK, END, START, Sizes, make_conformer
from speechbrain_data import SYMBOLS, make_dataset, make_features
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel
from torch_muon import Muon

SIZES = Sizes(
    bands=64,
    classes=len(SYMBOLS),
    channels=(16, 32),
    front_end_dropout=0,
    width=128,
    layers=(3, 1),
    feed_forward=256,
    kernel_size=15,
    attention="RoPEMHA",
)
BATCH_SIZE, BUCKET_BATCHES, DEV_BATCH_SIZE, MOST_EPOCHS = 16, 2, 32, 20  # the decay would begin after 50
CTC_WEIGHT, SMOOTHING, LENGTH_BONUS = 0.5, 0.1, 0.5
LEARNING_RATE, WARMUP_STEPS, BETAS, WEIGHT_DECAY, CLIP_NORM = 1.3e-2, 20, (0.8, 0.95), 0.05, 5
QUINTICS = [(7.942, -22.287, 15.824), (3.588, -2.584, 0.489), (2.660, -1.913, 0.419)]
AVERAGE_DECAY, AVERAGE_WARMUP = 0.995, 9
STRETCH, WARP, RAMP_STEPS = 0.15, 0.08, 1500
BAND_MASKS, MASK_BANDS, MASKS_PER_FRAME, MASK_FRAMES = 2, 10, 0.0075, 12


class Batches:
    """Of a sorted dataset: ascending at first, then shuffled, with neighbours exchanging utterances."""

    def __init__(self, utterances: int) -> None:
        self._utterances, self._epochs = utterances, itertools.count()

    def __iter__(self) -> Iterator[list[int]]:
        rows, is_shuffled = list(range(self._utterances)), next(self._epochs) > 0
        if is_shuffled:
            rows.sort(key=lambda row: (row // (BATCH_SIZE * BUCKET_BATCHES), random.random()))
        batches = [rows[first : first + BATCH_SIZE] for first in range(0, len(rows), BATCH_SIZE)]
        yield from random.sample(batches, len(batches)) if is_shuffled else batches


def augment(features: Tensor, step: int, stretch: float) -> Tensor:
    """[T, F] to [T', F]. SpeechBrain's augmenters have no stretch, no warp of this kind and no ramp."""
    frames, bands = features.shape
    stretched = round(frames * stretch)
    features = features[torch.linspace(0, frames - 1, stretched).round().long()]
    source = (torch.arange(bands) * (1 + random.uniform(-WARP, WARP))).clamp(max=bands - 1)
    features = features[:, source.long()].lerp(features[:, source.ceil().long()], source.frac())
    time_masks = int(MASKS_PER_FRAME * frames + random.random())
    for axis, widest in [(0, MASK_FRAMES)] * time_masks + [(1, MASK_BANDS)] * BAND_MASKS:
        width = random.randint(0, min(round(widest * min(1, (step + 1) / RAMP_STEPS)), features.shape[axis]))
        features.narrow(axis, random.randint(0, features.shape[axis] - width), width).zero_()
    return features


def move_average(averages: list[Tensor], weights: list[Tensor], updates: Tensor) -> None:
    share = max(1 - AVERAGE_DECAY, AVERAGE_WARMUP / (int(updates) + AVERAGE_WARMUP))
    torch._foreach_lerp_(averages, weights, share)


class Recipe(sb.Brain):
    def init_optimizers(self) -> None:
        weights = dict(self.modules.named_parameters())
        hidden = [
            weights.pop(name)
            for name, weight in list(weights.items())
            if name.startswith("body") and "tgt_module" not in name and weight.squeeze().ndim == 2
            if not name.endswith("convolution_module.conv.weight")  # depthwise
        ]
        groups = [
            {
                "params": [each for each in weights.values() if (each.ndim > 1) == decays],
                "weight_decay": decay,
            }
            for decays, decay in ((True, WEIGHT_DECAY), (False, 0))
        ]
        self.optimizers_dict = {
            "muon": Muon(hidden, LEARNING_RATE, WEIGHT_DECAY, self.hparams.dtype, BETAS[0], QUINTICS),
            "adam": torch.optim.AdamW(groups, LEARNING_RATE, BETAS, fused=True),
        }
        self.average = AveragedModel(self.modules, multi_avg_fn=move_average).eval()
        averaged = self.average.module
        self.search = S2STransformerBeamSearcher(
            [averaged.body, averaged.classifier],
            bos_index=START,
            eos_index=END,
            min_decode_ratio=0,
            max_decode_ratio=1,
            beam_size=1,
            using_eos_threshold=False,
            length_normalization=False,
            scorer=ScorerBuilder(
                {"ctc": CTC_WEIGHT, "length": LENGTH_BONUS},
                [CTCScorer(averaged.ctc, BLANK, END), LengthScorer(len(SYMBOLS))],
            ),
        )

    def compute_forward(self, batch: PaddedBatch, stage: sb.Stage) -> tuple | list:
        features, shares = self.hparams.features_of(*batch.audio)
        if stage != sb.Stage.TRAIN:
            model = self.average.module
            return self.search(model.body.encode(model.front_end(features), shares), shares)[0]
        lengths, model = (shares * features.shape[1]).round().long(), self.modules
        stretch = 1 + random.uniform(-STRETCH, STRETCH)
        features, shares = batch_pad_right(
            [
                augment(one[:length], self.optimizer_step, stretch)
                for one, length in zip(features, lengths, strict=True)
            ]
        )
        inputs = functional.pad(batch.tokens.data, (1, 0), value=START)
        memory, states = model.body(model.front_end(features), inputs, shares, pad_idx=BLANK)
        return (
            model.ctc(memory).float().log_softmax(-1),
            model.classifier(states).float().log_softmax(-1),
            shares,
        )

    def compute_objectives(self, predictions: tuple | list, batch: PaddedBatch, stage: sb.Stage) -> Tensor:
        if stage != sb.Stage.TRAIN:
            heard = ["".join(SYMBOLS[token] for token in tokens).split() for tokens in predictions]
            self.errors.append(batch.id, heard, [text.split() for text in batch.text])
            return torch.zeros(())
        (frames, steps, shares), (tokens, token_shares) = predictions, batch.tokens
        ends = (token_shares * tokens.shape[1]).round().long()[:, None]
        targets = functional.pad(tokens, (0, 1)).scatter(1, ends, END)
        ctc = losses.ctc_loss(frames, tokens, shares, token_shares, BLANK, "batchmean")
        attention = losses.kldiv_loss(steps, targets, label_smoothing=SMOOTHING, reduction="batchmean")
        return CTC_WEIGHT * ctc + (1 - CTC_WEIGHT) * attention

    def optimizers_step(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.modules.parameters(), CLIP_NORM)  # over both optimisers
        for optimizer in self.optimizers_dict.values():
            for group in optimizer.param_groups:
                group["lr"] = LEARNING_RATE * min(1, (self.optimizer_step + 1) / (WARMUP_STEPS + 1))
        super().optimizers_step()
        self.average.update_parameters(self.modules)

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        self.errors = ErrorRateStats()

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int | None = None) -> None:
        if stage == sb.Stage.TRAIN:
            self.loss = stage_loss
        else:
            wer = self.errors.summarize("WER") / 100
            self.result = {"reached": wer <= self.hparams.wer_threshold, "wer": wer, "epoch": epoch}
            print(json.dumps(self.result | {"loss": self.loss}), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--dev", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wer_threshold", type=float, default=0.23)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()

    random.seed(options.seed)
    torch.set_flush_denormal(True)  # as TensorFlow does; they are slow
    parts = make_conformer(100, SIZES, options.seed)
    print(f"{sum(weight.numel() for weight in parts.parameters()):,} parameters", file=sys.stderr)
    precision = {"bfloat16": "bf16", "float32": "fp32"}[options.precision]
    recipe = Recipe(
        dict(zip(("front_end", "body", "classifier", "ctc"), parts, strict=True)),
        hparams={
            "features_of": make_features(SIZES.bands),
            "wer_threshold": options.wer_threshold,
            "dtype": getattr(torch, options.precision),
        },
        run_opts={"device": "cpu", "precision": precision},
    )
    train, dev = make_dataset(options.train), make_dataset(options.dev)
    recipe.fit(
        itertools.takewhile(
            lambda epoch: epoch == 1 or not recipe.result["reached"], range(1, MOST_EPOCHS + 1)
        ),
        make_dataloader(train, batch_sampler=Batches(len(train))),
        make_dataloader(dev, batch_size=DEV_BATCH_SIZE),
        progressbar=False,
    )
    print(json.dumps(recipe.result))


if __name__ == "__main__":
    main()
