"""An attention model whose CTC head is not trained to the end, so that its decoder must time the words."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Hypothesis, LanguageModel
from deep_speech.core.recipe import Search
from deep_speech.core.timing import Attention
from deep_speech.pipeline.padding import pad
from seq2seq.model import Seq2Seq


class AttendingSeq2Seq(Seq2Seq):
    """Implements `core.timing.Attending`."""

    def attention(
        self, features: tf.Tensor, lengths: tf.Tensor, tokens: Sequence[Sequence[int]]
    ) -> list[Attention]:
        texts, _ = pad([np.array([self.classes.start, *text, self.classes.end], np.int32) for text in tokens])
        memory, frames = self.traced_encode(features, lengths)
        scorer = self.decoder_scorer(memory, frames)
        state, looked, chosen = scorer.start(tf.size(frames), 1), [], []
        for step in range(max(map(len, tokens)) + 1):
            logits, state, weights = scorer.score(texts[:, step, None], tf.constant(step), state)
            looked.append(np.asarray(weights))
            chosen.append(tf.gather(tf.nn.log_softmax(logits[:, 0]), texts[:, step + 1], batch_dims=1))
        weights, logs = np.concatenate(looked, axis=1), np.stack(chosen, axis=1)  # [B, U + 1, T], [B, U + 1]
        return [
            Attention(weights[row, None, : len(text) + 1, : int(frames[row])], logs[row, : len(text)])
            for row, text in enumerate(tokens)
        ]

    def attended_hypotheses(
        self, features: tf.Tensor, lengths: tf.Tensor, search: Search, lm: LanguageModel | None = None
    ) -> tuple[list[list[Hypothesis]], list[Attention]]:
        found = self.hypotheses(features, lengths, search, lm)
        return found, self.attention(features, lengths, [best.tokens for best, *_ in found])
