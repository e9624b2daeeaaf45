"""Scoring the dev set during training. Each worker decodes its share, and all score the whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf

from deep_speech.core.model import Batch, FeatureCache, Model, TeacherForced
from deep_speech.core.recipe import Batching
from deep_speech.core.tensors import values_of
from deep_speech.core.tokenizer import Tokenizer
from deep_speech.corpora.manifest import Manifest
from deep_speech.inference.evaluation import decode_manifest, score_results
from deep_speech.inference.recognizer import Recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.inference.transcripts import Transcript, joined
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.plan import BatchPlan
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.rates import Scores
from deep_speech.text.normalizers import get_labeller
from deep_speech.training.task import OnProgress
from deep_speech.training.workers import ALONE, Workers

BATCHING = Batching(size=32, seconds=100)
Results = list[list[Transcript]]


class Validator:
    """Loads the weights as a user would, so it reports the WER that the user will get with this search."""

    def __init__(
        self, dev: Manifest, device: str, cache: FeatureCache | None = None, workers: Workers = ALONE
    ) -> None:
        self._dev, self._device, self._cache, self._workers = dev, device, cache, workers
        self._recognizer: Recognizer | None = None
        self._borrowed: Model | None = None

    def borrow(self, model: Model) -> None:
        """Decodes with the model that is being trained, as a second one would hold its base again."""
        self._borrowed = model

    def score(self, stored: StoredModel, on_progress: OnProgress) -> Scores:
        with self._loaded(stored) as recognizer:
            decode = partial(self._decode, recognizer, on_progress)
            return evaluate(recognizer, self._dev, decode, self._workers)

    def accuracy(self, stored: StoredModel, on_progress: OnProgress) -> float | None:
        """The share of tokens that a decoder predicts from the true ones before them. None without one."""
        with self._loaded(stored) as recognizer:
            if not isinstance(model := recognizer.model, TeacherForced):
                return None
            recipe, tokenizer = stored.recipe, stored.tokenizer
            # Nothing says where to cut the text of a long recording, and it may not fit in memory whole.
            longest = min(recipe.batching.max_utterance_seconds, recipe.model.longest_seconds or np.inf)
            rows = _share(self._dev[self._dev["duration"] <= longest], self._workers)
            texts = rows["transcript"].map(get_labeller(recipe.tokens))
            tokens = [np.array(tokenizer.encode(_spellable(text, tokenizer)), np.int32) for text in texts]
            correct = count = 0.0
            for batch, features, lengths in self._batches(recognizer, rows, on_progress):
                found = model.correct_tokens(Batch(features, lengths, *pad([tokens[row] for row in batch])))
                correct, count = correct + float(found.total), count + float(found.count)
        correct, count = map(sum, zip(*self._workers.gather((correct, count)), strict=True))
        return correct / count if count else None

    def _decode(self, recognizer: Recognizer, on_progress: OnProgress, rows: Manifest) -> Results:
        if self._cache is None:
            return decode_manifest(recognizer, rows, on_progress=on_progress)
        results: dict[int, list[Transcript]] = {}
        for batch, features, lengths in self._batches(recognizer, rows, on_progress):
            seconds = rows["duration"].iloc[batch].to_numpy()
            results |= dict(zip(batch, _decode_in_parts(recognizer, features, lengths, seconds), strict=True))
        return [results[row] for row in sorted(results)]

    def _batches(
        self, recognizer: Recognizer, rows: Manifest, on_progress: OnProgress
    ) -> Iterator[tuple[np.ndarray, tf.Tensor, tf.Tensor]]:
        """Row numbers, with their features and lengths."""
        audio = AudioSpans(rows, recognizer.sample_rate)
        batches = BatchPlan(rows["duration"].to_numpy(), BATCHING, seed=0).batches(epoch=0)
        for number, batch in enumerate(batches, start=1):
            if self._cache is None:
                features, lengths = recognizer.features(*pad([audio.read(row) for row in batch]))
            else:
                features, lengths = map(
                    tf.constant, pad([self._cache.read(audio.span(row)) for row in batch])
                )
            yield batch, features, lengths
            on_progress(number / len(batches))

    @contextmanager
    def _loaded(self, stored: StoredModel) -> Iterator[Recognizer]:
        """Built on first use, so that the first step does not wait for it."""
        recipe, borrowed = stored.recipe, self._borrowed
        with tf.device(self._device):
            if self._recognizer is None:
                recipe = replace(recipe, search=recipe.validation.applied_to(recipe.search))
                self._recognizer = Recognizer(
                    recipe, stored.tokenizer, stored.statistics, stored.lm, model=borrowed
                )
            # Without averaging, the weights to score are those that a borrowed model has already.
            is_averaged = recipe.optimizer.average_decay or recipe.optimizer.average_epochs
            own = (
                values_of({each.path: each for each in borrowed.weights})
                if borrowed and is_averaged
                else None
            )
            if own or not borrowed:
                self._recognizer.set_weights(stored.weights, "training")
            try:
                yield self._recognizer
            finally:
                if own:
                    self._recognizer.set_weights(own, "training")


def evaluate(
    recognizer: Recognizer, dev: Manifest, decode: Callable[[Manifest], Results], workers: Workers
) -> Scores:
    own = _share(dev, workers)
    results = zip(own["id"], decode(own) if len(own) else [], strict=True)
    shares = workers.gather({name: (best.text, bool(best.truncated)) for name, (best, *_) in results})
    found = {name: Transcript(text, None, cut) for share in shares for name, (text, cut) in share.items()}
    return score_results(recognizer, dev, [[found[name]] for name in dev["id"]], None)


def _share(rows: Manifest, workers: Workers) -> Manifest:
    """By id, as another worker's manifest may be in another order."""
    return rows.iloc[np.sort(rows["id"].to_numpy().argsort()[workers.rank :: workers.count])]


def _decode_in_parts(
    recognizer: Recognizer, features: tf.Tensor, lengths: tf.Tensor, seconds: np.ndarray
) -> Results:
    """Cached features show no pauses, so those that are too long for the model are cut evenly."""
    counts = np.maximum(np.ceil(seconds / (recognizer.recipe.model.longest_seconds or np.inf)), 1).astype(int)
    rows = zip(features.numpy(), lengths.numpy(), counts, strict=True)
    parts = [part for frames, length, count in rows for part in np.array_split(frames[:length], count)]
    features, lengths = map(tf.constant, pad(parts))
    found = iter(recognizer.decode_features(features, lengths, recognizer.recipe.search))
    return [joined([next(found) for _ in range(count)], 1) for count in counts]


def _spellable(text: str, tokenizer: Tokenizer) -> str:
    return text.translate(dict.fromkeys(map(ord, tokenizer.unknown(text))))
