"""Scoring the dev set during training."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, TeacherForced
from deep_speech.core.recipe import Batching
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.manifest import Manifest
from deep_speech.inference.evaluation import evaluate
from deep_speech.inference.recognizer import Recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.rates import Scores
from deep_speech.text.normalizers import get_normalizer
from deep_speech.training.task import OnProgress

ACCURACY_BATCHING = Batching(size=32, seconds=100)


class Validator:
    """Loads the weights as a user would, so it reports the WER that the user will get with this search."""

    def __init__(self, dev: Manifest, device: str) -> None:
        self._dev, self._device = dev, device
        self._recognizer: Recognizer | None = None

    def score(self, stored: StoredModel, on_progress: OnProgress) -> Scores:
        with tf.device(self._device):
            return evaluate(self._loaded(stored), self._dev, on_progress=on_progress)

    def accuracy(self, stored: StoredModel, on_progress: OnProgress) -> float | None:
        """The share of tokens that a decoder predicts from the true ones before them. None without one."""
        with tf.device(self._device):
            recognizer = self._loaded(stored)
            if not isinstance(model := recognizer.model, TeacherForced):
                return None
            recipe, tokenizer = stored.recipe, stored.tokenizer
            # Nothing says where to cut the text of a long recording, and it may not fit in memory whole.
            rows = self._dev[self._dev["duration"] <= recipe.batching.max_utterance_seconds]
            audio = AudioSpans(rows, recipe.features.sample_rate)
            texts = rows["transcript"].map(get_normalizer(recipe.tokens.normalizer))
            tokens = [np.array(tokenizer.encode(_spellable(text, tokenizer)), np.int32) for text in texts]
            batches = BatchPlan(rows["duration"].to_numpy(), ACCURACY_BATCHING, seed=0).batches(epoch=0)
            correct = count = 0.0
            for number, batch in enumerate(batches, start=1):
                features, lengths = recognizer.features(*pad([audio.read(row) for row in batch]))
                found = model.correct_tokens(Batch(features, lengths, *pad([tokens[row] for row in batch])))
                correct, count = correct + float(found.total), count + float(found.count)
                on_progress(number / len(batches))
        return correct / count if count else None

    def _loaded(self, stored: StoredModel) -> Recognizer:
        """Built on first use, so that the first step does not wait for it."""
        if self._recognizer is None:
            search = stored.recipe.validation.applied_to(stored.recipe.search)
            validated = replace(stored, recipe=replace(stored.recipe, search=search))
            self._recognizer = Recognizer.from_stored(validated, "training")
        else:
            self._recognizer.set_weights(stored.weights, "training")
        return self._recognizer


def _spellable(text: str, tokenizer: Tokenizer) -> str:
    return text.translate(dict.fromkeys(map(ord, tokenizer.unknown(text))))
