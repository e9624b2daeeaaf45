"""A look over manifests before any training: what they hold, what they share, what may be wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from deep_speech.core.errors import InputError
from deep_speech.core.files import Location, one_or_several, user_path
from deep_speech.core.progress import percent_bar
from deep_speech.corpora.manifest import locate, read_manifests
from deep_speech.corpora.overlaps import find_overlaps
from deep_speech.corpora.survey import Survey, survey
from deep_speech.inference.evaluation import evaluate
from deep_speech.inference.loading import read_for_decoding, start_recognizer
from deep_speech.inference.stored import StoredModel
from deep_speech.scoring.rates import Scores
from deep_speech.scoring.suspects import rank_suspects
from deep_speech.text.normalizers import get_normalizer


class Overlap(NamedTuple):
    first: str
    second: str
    rows: dict[str, list[int]]  # of the second manifest, by what they share with the first


class SuspectRow(NamedTuple):
    manifest: str
    row: int
    id: str
    disagreement: float
    transcript: str  # normalised, as is what was heard
    heard: str
    fits: str | None  # where the transcript is that matches what was heard


@dataclass(frozen=True)
class Check:
    normalizer: str
    surveys: list[Survey]
    overlaps: list[Overlap]
    scores: Scores | None  # the model's, on all usable rows
    suspects: list[SuspectRow]

    @property
    def unusable(self) -> int:
        return sum(len(each.problems) for each in self.surveys)

    def summary(self) -> dict[str, Any]:
        """The closing line of JSON."""
        summary = {
            "normalizer": self.normalizer,
            "unusable": self.unusable,
            "sets": [each.summary() for each in self.surveys],
            "overlaps": [overlap._asdict() for overlap in self.overlaps],
        }
        if self.scores:
            summary |= {"model": self.scores.summary(), "suspects": [row._asdict() for row in self.suspects]}
        return summary


def check(
    manifests: Location | Sequence[Location],
    model: Location | None = None,
    changes: Mapping[str, Any] | None = None,
    normalizer: str | None = None,
    top: int = 20,
    decode: bool = True,
    **options: str | None,
) -> Check:
    """Surveys each manifest and compares each pair. With a model, lists the `top` most doubtful transcripts.

    `changes` and `options`, such as `language`, are those of `load`. Without `decode`, only the headers
    and ends of audio files are read.
    """
    names = one_or_several(manifests)
    paths = list(dict.fromkeys(user_path(name) for name in names))
    if not paths:
        raise InputError("Name the manifests to check, as in: deep-speech check train.tsv dev.tsv")
    if model and not decode:
        raise InputError("--model needs all the audio decoded. Leave out --nodecode.")
    if normalizer:
        get_normalizer(normalizer)
    tables = [read_manifests([path]) for path in paths]
    stored = read_for_decoding(model, None, changes, options) if model else None
    normalizer = normalizer or (stored.recipe.tokens.normalizer if stored else "basic")

    surveys = [survey(path, table, normalizer, decode) for path, table in zip(paths, tables, strict=True)]
    overlaps = [
        Overlap(str(first.path), str(second.path), find_overlaps(first.usable, second.usable))
        for first, second in combinations(surveys, 2)
    ]
    usable = [each.usable for each in surveys if len(each.usable)]
    if not (model and stored and usable):
        return Check(normalizer, surveys, overlaps, None, [])
    rows = pd.concat(usable, ignore_index=True)
    scores = _listen(stored, model, rows, normalizer)
    return Check(normalizer, surveys, overlaps, scores, _suspects(scores, rows, top))


def _listen(stored: StoredModel, source: Location, rows: pd.DataFrame, normalizer: str) -> Scores:
    recognizer = start_recognizer(stored, source)
    with percent_bar("Transcribing") as show:
        return evaluate(recognizer, rows, normalizer, on_progress=show)


def _suspects(scores: Scores, rows: pd.DataFrame, top: int) -> list[SuspectRow]:
    return [
        SuspectRow(
            manifest=rows["source"].iat[place],
            row=int(rows["row"].iat[place]),
            id=scores.ids[place],
            disagreement=round(disagreement, 4),
            transcript=scores.references[place],
            heard=scores.hypotheses[place],
            fits=None if fits is None else locate(rows.iloc[fits]),
        )
        for place, disagreement, fits in rank_suspects(scores.references, scores.hypotheses, top)
    ]
