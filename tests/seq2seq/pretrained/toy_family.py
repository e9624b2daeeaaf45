"""The smallest pretrained family: a frozen layer from a checkpoint, and two trained ones for CTC."""

import json
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import ClassVar

import numpy as np
import tensorflow as tf
from safetensors.numpy import save_file

from deep_speech.core.bases import open_base
from deep_speech.core.model import Hypothesis, Loss
from deep_speech.core.recipe import Base, Batching, ModelConfig, Optimizer, Recipe, Run, Tokens
from deep_speech.ctc.loss import ctc_losses
from deep_speech.text.hub_tokenizer import HubTokenizer, byte_level_definition
from seq2seq.layers.basic import Dense
from seq2seq.layers.module import Scope
from seq2seq.pretrained.features import whisper_features
from seq2seq.pretrained.model import PretrainedModel
from seq2seq.pretrained.weights import BaseWeights, open_tensors, write_checkpoint

BANDS, CLASSES, END = 80, 258, 256
EVENTS = []  # what the shared code asked of the family


def save_base(folder, seed=0):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "toy", "num_mel_bins": BANDS}))
    alphabet = map(chr, [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)])
    vocabulary = dict(zip(alphabet, range(256), strict=True))
    definition = byte_level_definition(vocabulary, [], {"<|end|>": 256, "<|0.00|>": 257})
    definition["added_tokens"][1] |= {"special": False, "normalized": True}  # as Whisper's timestamps are
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    weight = np.random.default_rng(seed).standard_normal((CLASSES, BANDS), np.float32)
    save_file({"toy.head.weight": weight}, folder / "model.safetensors")
    return folder


class Cache:
    size = BANDS

    def check(self, spans):
        EVENTS.append(("checked", len(list(spans))))

    def read(self, span):
        EVENTS.append(("read", span.path))
        return np.ones((120, BANDS), np.float32)


@dataclass(frozen=True)
class ToyConfig(ModelConfig):
    family: ClassVar[str] = "toy"
    meaning_keys: ClassVar = ("scale",)
    decoding_keys: ClassVar = ("language",)

    base: Base = Base("")  # noqa: RUF009
    language: str | None = None
    scale: float = 1
    tuned: bool = True
    cached: bool = False
    longest: float = 30

    @property
    def longest_seconds(self):
        return self.longest

    def settle(self, recipe):
        return replace(recipe, features=whisper_features(open_base(self.base, ["toy"])))

    def tokenizer(self):
        return HubTokenizer.of(open_base(self.base), END, END, CLASSES)

    def learn_from(self, recipe, sample):
        EVENTS.append(("learned", len(sample.durations), len(list(sample.recordings))))
        return {} if self.language else {"language": "found"}

    def feature_cache(self, recipe):
        return Cache() if self.cached else None

    def write_merged(self, recipe, tokenizer, weights, folder):
        checkpoint = open_base(self.base)
        merged = (
            open_tensors(checkpoint)["toy.head.weight"]
            + weights["encoder/kernel"].T
            + weights["top/kernel"].T
        )
        write_checkpoint(checkpoint, folder / "base", {"toy.head.weight": merged})
        return replace(self, base=Base(str(folder / "base")), tuned=False), {}

    def build(self, feature_size, classes, precision, seed):
        EVENTS.append(("built", precision))
        return Toy(self, precision, seed)

    def why_untrainable(self, frames, tokens):
        return None

    def training_bytes_per_frame(self, feature_size, classes):
        return 10_000


class Toy(PretrainedModel):
    def __init__(self, config, precision, seed):
        scope = Scope.root(precision, seed)
        super().__init__(scope)
        self.head = Dense(replace(scope / "head", frozen=True), BANDS, CLASSES, bias=False)
        names = ("encoder", "top") * config.tuned
        self.added = [Dense(scope / name, BANDS, CLASSES, bias=False, start=0) for name in names]
        weights = BaseWeights(open_base(config.base), "toy.")
        weights.load(self.head.kernel, "head.weight")
        weights.finish()

    def call(self, features):
        return tf.add_n([layer(features) for layer in (self.head, *self.added)])

    def loss(self, batch, context):
        logits = tf.transpose(self(batch.features), [1, 0, 2])
        losses, _ = ctc_losses(logits, batch.lengths, batch.tokens, batch.token_lengths, END)
        return Loss(tf.reduce_sum(losses), tf.reduce_sum(tf.cast(batch.lengths > 0, tf.float32)))

    def hypotheses(self, features, lengths, search, lm=None):
        EVENTS.append(("heard", int(max(lengths))))
        best = np.argmax(self(features), -1)
        return [[Hypothesis(row[:length:20].tolist())] for row, length in zip(best, lengths, strict=True)]


TOY = Recipe(
    "toy",
    ToyConfig(),
    precision="float32",
    tokens=Tokens(labels="verbatim"),
    batching=Batching(size=2),
    optimizer=Optimizer(learning_rate=0.01),
    run=Run(epochs=1),
)


def untuned(base):
    return replace(TOY, model=ToyConfig(base, tuned=False))


def with_toy(group):
    """`importlib.metadata.entry_points`, as if a package had registered this family."""
    ours = {
        "deep_speech.family": "ToyConfig",
        "deep_speech.recipe": "TOY",
        "deep_speech.pretrained": "untuned",
    }
    added = [EntryPoint("toy", f"{__name__}:{ours[group]}", group)] if group in ours else []
    return EntryPoints([*entry_points(group=group), *added])
