"""Finding the search's weights that give a dev set its fewest errors."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import logging
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from typing import IO, TYPE_CHECKING, NamedTuple, cast

import numpy as np

from deep_speech.audio.pauses import Part
from deep_speech.core.errors import InputError
from deep_speech.core.files import one_or_several
from deep_speech.core.progress import progress_bar
from deep_speech.core.recipe import Search
from deep_speech.corpora.manifest import Manifest
from deep_speech.ctc.decoding import CtcModel, ctc_hypotheses
from deep_speech.inference.batches import batching_for, checked, parts_for, run_in_batches
from deep_speech.inference.evaluation import decode_manifest, read_for_scoring, require_words
from deep_speech.pipeline.padding import pad
from deep_speech.pipeline.utterances import AudioSpans
from deep_speech.scoring.rates import Scores, score_texts
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.words import judging_rate
from deep_speech.words.ngram import NgramModel

if TYPE_CHECKING:
    from deep_speech.inference.recognizer import Recognizer

logger = logging.getLogger(__name__)

# The values that each key may take. They are coarse, as finer steps would only fit the dev set's noise.
LADDERS: Mapping[str, Sequence[float]] = {
    "lm_weight": (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2, 2.5, 3),
    "word_bonus": (-3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8),
    "unknown_penalty": (0, 0.25, 0.5, 1, 2, 4, 8),
    "ctc_weight": (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
}
STRIDES = (2, 1)
NOTHING_TO_TUNE = (
    "There is no weight to tune. Name a language model with --lm, and leave its weights out of --set."
)

Decoder = Callable[[Search], list[str]]  # gives each row's text
Cost = Callable[[Search], tuple[float, ...]]


class Tuning(NamedTuple):
    search: Search
    weights: dict[str, float]  # the keys of `search` that were tuned
    scores: Scores
    scores_before: Scores
    trials: int


def tune(
    recognizer: Recognizer,
    manifest: str | os.PathLike | Sequence[str | os.PathLike],
    fixed: Collection[str] = (),
    normalizer: str | None = None,
    batch_size: int | None = None,
) -> Tuning:
    """The weights that give a dev manifest, or several, the lowest WER. The recogniser is left as it is.

    In a script without spaces it is the CER. `fixed` names keys that keep their values, such as `word_bonus`.
    """
    paths = one_or_several(manifest)
    rows = read_dev_set(paths, normalizer or recognizer.recipe.tokens.normalizer)
    return tune_on(recognizer, rows, fixed, normalizer, batch_size)


def read_dev_set(paths: Sequence[str | os.PathLike], normalizer: str) -> Manifest:
    get_normalizer(normalizer)  # a misspelt name need not wait for the audio
    manifest = read_for_scoring(paths)
    require_words(manifest, normalizer, "--manifest", "tune on")
    return manifest


def tune_on(
    recognizer: Recognizer,
    manifest: Manifest,
    fixed: Collection[str] = (),
    normalizer: str | None = None,
    batch_size: int | None = None,
) -> Tuning:
    """Starts from the recogniser's own search, on an audited manifest. `fixed` keys keep their values."""
    recipe, references = recognizer.recipe, manifest["transcript"].tolist()
    if not (keys := [key for key in _tunable(recognizer) if key not in fixed]):
        raise InputError(NOTHING_TO_TUNE)
    rate = judging_rate(references)
    with _decoder(recognizer, manifest, batch_size) as decode:

        @cache
        def trial(search: Search) -> Scores:
            scores = score_texts(references, decode(search), normalizer or recipe.tokens.normalizer)
            weights = ", ".join(f"{key} {getattr(search, key):g}" for key in keys)
            logger.info(f"{weights}: WER {scores.wer:.2%}, CER {scores.cer:.2%}")
            return scores

        def cost(search: Search) -> tuple[float, ...]:
            scores = trial(search)
            return (scores.cer, scores.wer) if rate == "cer" else (scores.wer, scores.cer)

        best = descend(recipe.search, keys, cost)
    # The CER leads across level stretches, but a letter's gain is no reason to leave the model's own weights.
    if cost(best)[0] >= cost(recipe.search)[0]:
        best = recipe.search
    weights = {key: getattr(best, key) for key in keys}
    return Tuning(best, weights, trial(best), trial(recipe.search), trial.cache_info().currsize)


def descend(start: Search, keys: Sequence[str], cost: Cost) -> Search:
    """Moves one key at a time along its ladder while that lowers the cost, by long strides and then short."""
    best = start
    for stride in STRIDES:
        before = None
        while best != before:
            before = best
            for key in keys:
                best = _along(best, key, stride, cost)
    return best


def _along(start: Search, key: str, stride: int, cost: Cost) -> Search:
    value, ladder, best = getattr(start, key), LADDERS[key], start
    for rungs in ([up for up in ladder if up > value], [down for down in ladder[::-1] if down < value]):
        for rung in rungs[stride - 1 :: stride]:
            further = replace(start, **{key: rung})  # type: ignore[arg-type]
            if cost(further) > cost(best):
                break
            if cost(further) < cost(best):  # a small dev set has level stretches, which are crossed
                best = further
        if best != start:
            break
    return best


def _tunable(recognizer: Recognizer) -> list[str]:
    is_joint = isinstance(recognizer.model, CtcModel) and not recognizer.recipe.model.ctc_only
    keys = ["lm_weight", "word_bonus"] if recognizer.lm else []
    return keys + ["unknown_penalty"] * isinstance(recognizer.lm, NgramModel) + ["ctc_weight"] * is_joint


@contextmanager
def _decoder(recognizer: Recognizer, manifest: Manifest, batch_size: int | None) -> Iterator[Decoder]:
    """A CTC model runs once. A decoder's scores depend on the hypotheses, so it runs for each search."""
    if not recognizer.recipe.model.ctc_only:
        yield lambda search: [
            best.text for (best,) in decode_manifest(recognizer, manifest, search, batch_size)
        ]
        return
    with tempfile.TemporaryFile() as file:
        yield _Posteriors(recognizer, manifest, batch_size, file).texts


class _Posteriors:
    """A dev set's CTC scores, in a file, since with thousands of classes they take gigabytes an hour."""

    def __init__(self, recognizer: Recognizer, manifest: Manifest, batch_size: int | None, file: IO) -> None:
        self._recognizer, self._file = recognizer, file
        self._lengths: list[np.ndarray] = []  # of each batch in the file
        self._places = count()
        rate, config = recognizer.sample_rate, recognizer.recipe.model
        audio = AudioSpans(manifest, rate)
        recordings = (parts_for(config, [audio.read(row)], rate) for row in range(len(manifest)))
        batching = batching_for(config, recognizer.recipe.search.beam_size, batch_size)
        self._rows: list[list[int]] = []  # the places of each row's parts
        with progress_bar("Running the network", len(manifest), in_bytes=False) as show:
            for outcome in run_in_batches(recordings, self._store, batching, rate, lambda seconds: None):
                self._rows.append([place for place in checked(outcome) if place is not None])
                show(len(self._rows))

    def texts(self, search: Search) -> list[str]:
        tokenizer, parts = self._recognizer.tokenizer, []
        self._file.seek(0)
        for lengths in self._lengths:
            found = ctc_hypotheses(np.load(self._file), lengths, tokenizer, search, self._recognizer.lm)
            parts += [tokenizer.decode(best.tokens) for best, *_ in found]
        return [" ".join(parts[place] for place in places) for places in self._rows]

    def _store(self, parts: list[Part]) -> list[int | None]:
        """Each part's place among those stored. One too short to hear has none."""
        features, lengths = map(np.asarray, self._recognizer.features(*pad([part.samples for part in parts])))
        if (heard := lengths > 0).any():
            model = cast(CtcModel, self._recognizer.model)
            log_probs, frames = model.log_probabilities(features[heard], lengths[heard])
            np.save(self._file, log_probs)
            self._lengths.append(frames)
        return [next(self._places) if is_heard else None for is_heard in heard]
