"""Modelling text, as a task of the training loop."""

import itertools
import math
from collections.abc import Generator, Sequence

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, Trainable
from deep_speech.core.recipe import Batching, Recipe
from deep_speech.core.tensors import Arrays, assign_all
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.dataset import StepInput
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.pieces import pieces_of, split_step
from deep_speech.training.devices import Devices
from deep_speech.training.task import Evaluation, Figures, OnProgress, Task
from deep_speech.training.transfer import copy_weights
from seq2seq.layers.noise import Noise
from seq2seq.lm.network import LmNetwork
from seq2seq.lm.plan import TextPlan
from seq2seq.lm.text import Text
from seq2seq.lm.token_file import TokenFile

DEV_BATCHING = Batching(size=64, order="ascending")
_MAX_NATS = 700  # beyond this, an exponential is no longer a number that JSON can hold
_NO_TOKENS = np.zeros(0, np.int32)


class LanguageModelling(Task):
    ranked_by = ("loss", "perplexity")

    def __init__(self, recipe: Recipe, text: Text, start: StoredModel | None, devices: Devices) -> None:
        self._recipe, self._text, self._start, self._devices = recipe, text, start, devices
        train, dev, classes = text.train, text.dev, text.tokenizer.size
        self._piece_tokens = devices.piece_bytes / recipe.model.training_bytes_per_frame(0, classes)
        self._plan = TextPlan(train, recipe.batching, classes, recipe.seed)
        self._dev_plan = TextPlan(dev, DEV_BATCHING, classes, seed=0)
        self._dev_words = sum(len(sentence.split()) for sentence in text.dev_sentences())
        self.steps_per_epoch, self.dev_tokens = self._plan.steps_per_epoch, dev.token_count
        self.skipped = sum(text.train_left_out.values())
        self.sizes = {"train_sentences": len(train), "dev_sentences": len(dev)}
        self.description = (
            f"{len(train):,} training sentences ({train.token_count:,} tokens of {classes:,} classes) in "
            f"{self.steps_per_epoch:,} steps; {len(dev):,} dev sentences"
        )
        # In float32, as a search will use it.
        with tf.device(devices.names[0]):
            self._judged = judged = self._network("float32", seed=None)
        signature = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
        self._surprise = tf.function(
            lambda tokens, lengths: judged.surprise(tokens, lengths, Noise()), signature, autograph=False
        )

    def build(self, precision: str) -> Trainable:
        model = self._network(precision, self._recipe.seed)
        if self._start:
            copy_weights(self._start, model, self._text.tokenizer, str(self._recipe.data.init_from))
        return model

    def steps(self, first_step: int) -> Generator[StepInput]:
        train, replicas, own = self._text.train, self._devices.replicas, self._devices.own_replicas
        for batches in self._plan.steps(first_step):
            pieces = self._pieces(train, batches, replicas)
            stream = [self._batch(train.sentences(rows)) for rows in pieces_of(own, pieces, replicas)]
            mean_tokens = float(train.lengths(np.concatenate(batches)).mean())
            yield StepInput(iter(stream), len(pieces) // replicas, len(own), 0, mean_tokens)

    def evaluate(self, weights: Arrays, on_progress: OnProgress) -> Evaluation:
        dev, step_count = self._text.dev, self._dev_plan.steps_per_epoch
        workers, nats, tokens = self._devices.workers, 0.0, 0
        with tf.device(self._devices.names[0]):
            assign_all({weight.path: weight.value for weight in self._judged.weights}, weights, "training")
            own = itertools.islice(
                enumerate(self._dev_plan.steps(0)), workers.rank, step_count, workers.count
            )
            for step, batches in own:
                on_progress(step / step_count)
                for rows in self._pieces(dev, batches, replicas=1):
                    piece = self._batch(dev.sentences(rows))
                    total, count = self._surprise(piece.tokens, piece.token_lengths)
                    nats, tokens = nats + float(total), tokens + int(count)
        nats, tokens = map(sum, zip(*workers.gather((nats, tokens)), strict=True))
        figures = {
            "loss": nats / tokens,
            "perplexity": _perplexity(nats, tokens),
            "word_perplexity": _perplexity(nats, self._dev_words + len(dev)),
            "sentences": len(dev),
            "tokens": tokens,
            "words": self._dev_words,
            "dev_skipped": sum(self._text.dev_left_out.values()),
        }
        headline = "perplexity {perplexity:.4g} per token, {word_perplexity:.4g} per word"
        return Evaluation(figures, headline.format_map(figures))

    def stored(self, weights: Arrays, figures: Figures | None) -> StoredModel:
        return StoredModel(self._recipe, self._text.tokenizer, weights, figures)

    def _network(self, precision: str, seed: int | None) -> LmNetwork:
        network = self._recipe.model.build(0, self._text.tokenizer, precision, seed)
        assert isinstance(network, LmNetwork)
        return network

    def _pieces(self, text: TokenFile, batches: Sequence[np.ndarray], replicas: int) -> list[np.ndarray]:
        rows = np.concatenate(batches)
        places = np.split(np.arange(len(rows)), np.cumsum([len(batch) for batch in batches[:-1]], dtype=int))
        pieces = split_step(places, text.lengths(rows) + 1, self._piece_tokens, replicas)
        return [rows[piece] for piece in pieces]

    def _batch(self, sentences: list[np.ndarray]) -> Batch:
        # An idle replica still has to join in the sums, so it gets one row of length zero.
        tokens, lengths = pad(sentences or [_NO_TOKENS])
        features = np.zeros((len(tokens), 0, self._recipe.features.size), np.float32)
        return Batch(features, np.zeros_like(lengths), tokens, lengths)


def _perplexity(nats: float, count: int) -> float:
    return math.exp(min(nats / count, _MAX_NATS))
