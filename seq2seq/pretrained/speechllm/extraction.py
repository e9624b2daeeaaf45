"""Running a frozen encoder outside the model, so that no utterance need be encoded twice."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from deep_speech.audio.pauses import cut_at_pauses
from deep_speech.audio.reading import read_audio
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.model import Span
from deep_speech.core.progress import progress_bar
from deep_speech.core.recipe import Recipe
from deep_speech.pipeline.padding import pad
from seq2seq.pretrained.speechllm.cache import Source, StoredFeatures

# A part is written when it reaches either, so this is the most that a kill can cost.
PART_BYTES, PART_SECONDS = 256e6, 60


class RememberedFeatures:
    """Implements `core.model.FeatureCache`. It encodes on demand, and keeps the first `limit` bytes."""

    def __init__(self, recipe: Recipe, source: Source, limit: float) -> None:
        self._recipe, self._source, self._room, self.size = recipe, source, limit, source.size
        self._kept: dict[Span, np.ndarray] = {}
        self._encode: Callable[[Span], np.ndarray] | None = None
        self._lock = threading.Lock()

    def check(self, spans: Iterable[Span]) -> None:
        """Nothing can be missing."""

    def read(self, span: Span) -> np.ndarray:
        with self._lock:
            if span in self._kept:
                return self._kept[span]
            self._encode = self._encode or start_encoder(self._recipe, self._source)
            frames = self._encode(span)
            if frames.nbytes <= self._room:
                self._kept[span], self._room = frames, self._room - frames.nbytes
            return frames


def extract(recipe: Recipe, cache: StoredFeatures, spans: Sequence[Span]) -> int:
    """Adds to the cache what it lacks, and says how many entries that was."""
    with cache.writing():
        if not (missing := cache.missing(spans)):
            return 0
        encode = start_encoder(recipe, cache.source)
        part: dict[Span, np.ndarray] = {}
        size, began = 0, time.monotonic()
        try:
            with progress_bar("Extracting features", len(missing), in_bytes=False) as show:
                for done, span in enumerate(missing, start=1):
                    part[span] = encode(span)
                    size += part[span].nbytes
                    if size >= PART_BYTES or time.monotonic() - began >= PART_SECONDS:
                        full, part, size, began = part, {}, 0, time.monotonic()
                        cache.add(full)
                    show(done)
        finally:
            if part:
                cache.add(part)
    return len(missing)


def start_encoder(recipe: Recipe, source: Source) -> Callable[[Span], np.ndarray]:
    """Gives a function from one utterance to its frames [T, D]. A long one is encoded in parts."""
    start_tensorflow()
    import tensorflow as tf

    from deep_speech.audio import features
    from deep_speech.inference.precision import decoding_precision
    from seq2seq.layers.module import Scope
    from seq2seq.pretrained.speechllm.speech import SpeechEncoder

    encoder = SpeechEncoder(
        Scope("encoder", decoding_precision(recipe, recipe.precision)), source, trained=False
    )
    rate = recipe.features.sample_rate

    @tf.function(
        input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.int32)], autograph=False
    )
    def run(audio: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        frames, lengths = encoder(*features.extract(audio, counts, recipe.features))
        return frames[0, : lengths[0]]

    def encode(span: Span) -> np.ndarray:
        parts = cut_at_pauses(
            read_audio(span.path, rate, span.start, span.end), rate, recipe.model.longest_seconds
        )
        return np.concatenate([run(*pad([part])).numpy() for part in parts])

    return encode
