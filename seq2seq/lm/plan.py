"""Which sentences meet in which batch: a pure function of their lengths, the seed and the epoch."""

import itertools
from collections.abc import Iterator

import numpy as np

from deep_speech.core.recipe import Batching
from deep_speech.pipeline.plan import BatchPlan
from seq2seq.lm.token_file import TokenFile

SHARD_SENTENCES = 1 << 16


class TextPlan:
    """Plans one shard of the text at a time, so its memory does not grow with the text.

    Of n shards, each takes every nth sentence. It is thus a fair sample even of a sorted text.
    """

    def __init__(self, text: TokenFile, config: Batching, classes: int, seed: int) -> None:
        self._text, self._config, self._classes, self._seed = text, config, classes, seed
        self._shards = -(-len(text) // SHARD_SENTENCES)
        self._step_counts = [self._shard(index)[1].steps_per_epoch for index in range(self._shards)]
        self.steps_per_epoch = sum(self._step_counts)

    def steps(self, first_step: int) -> Iterator[list[np.ndarray]]:
        """Without end, the row numbers of the batches that join into each step."""
        first_epoch, done = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            for index in np.random.default_rng([self._seed, epoch]).permutation(self._shards).tolist():
                if done < self._step_counts[index]:
                    rows, plan = self._shard(index)
                    for batches in plan.steps(epoch, done):
                        yield [rows[batch] for batch in batches]
                done = max(done - self._step_counts[index], 0)

    def _shard(self, index: int) -> tuple[np.ndarray, BatchPlan]:
        rows = np.arange(index, len(self._text), self._shards)
        # Sentences of one length would otherwise meet in the text's order.
        np.random.default_rng([self._seed, index]).shuffle(rows)
        lengths = self._text.lengths(rows) + 1
        return rows, BatchPlan(lengths, self._config, self._seed + index, lengths * self._classes)
