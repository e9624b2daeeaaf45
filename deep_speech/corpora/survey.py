"""What a manifest holds, and which of its rows deserve a look."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from deep_speech.audio.inspection import AudioFacts, inspect_audio
from deep_speech.core.recipe import Batching
from deep_speech.corpora.audit import Problem, audit_with
from deep_speech.corpora.manifest import Manifest
from deep_speech.corpora.overlaps import sharing_audio
from deep_speech.text.normalizers import get_normalizer
from deep_speech.text.vocabulary import Vocabulary

SILENT_PEAK = 0.001  # -60 dB
CLIPPED_SHARE = 0.01
MAX_CHARACTERS_PER_SECOND = 30  # about twice the pace of reading aloud
DURATION_TOLERANCE = 0.5  # seconds
QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}

_MAX_SECONDS = Batching().max_utterance_seconds
DOUBTS = {
    "no_words": "no words in the transcript",
    "too_long": f"longer than {_MAX_SECONDS:g} s, the default limit for training",
    "too_fast": f"over {MAX_CHARACTERS_PER_SECOND} characters a second, so the text may not be this audio's",
    "silent": "a silent file",
    "clipped": f"a file with over {CLIPPED_SHARE:.0%} of its samples at full scale",
    "wrong_duration": f"a stated duration that is off by over {DURATION_TOLERANCE} s",
    "repeated_audio": "the same audio as another row",
}


@dataclass(frozen=True)
class Survey:
    path: Path
    # The rows that passed the audit, with the normalised `text` and the fields of `AudioFacts` besides.
    usable: Manifest
    problems: list[Problem]
    doubts: dict[str, list[int]]  # rows of the file, by the keys of DOUBTS
    alphabet: dict[str, int]
    outside_vocabulary: dict[str, int]  # the first row of each character that the built-in one lacks

    def summary(self) -> dict[str, Any]:
        usable, durations = self.usable, self.usable["duration"]
        words = Counter(word for text in usable["text"] for word in text.split())
        quantiles = {name: round(durations.quantile(at), 3) for name, at in QUANTILES.items() if len(usable)}
        return {
            "manifest": str(self.path),
            "utterances": len(usable) + len(self.problems),
            "usable": len(usable),
            "hours": float(durations.sum()) / 3600,
            "speakers": len(set(usable["speaker"]) - {""}),
            "words": words.total(),
            "distinct_words": len(words),
            "durations": quantiles,
            "sample_rates": _tally(usable["rate"]),
            "channels": _tally(usable["channels"]),
            "alphabet": self.alphabet,
            "outside_vocabulary": self.outside_vocabulary,
            "unusable": [{"where": each.location, "reason": each.reason} for each in self.problems],
            "doubtful": self.doubts,
        }


def survey(path: Path, manifest: Manifest, normalizer: str, decode: bool) -> Survey:
    """Without `decode`, only headers and ends are read."""
    facts: dict[str, AudioFacts] = {}

    def measure(audio: str) -> float:
        facts[audio] = inspect_audio(audio, decode)
        return facts[audio].seconds

    manifest = manifest.assign(text=manifest["transcript"].map(get_normalizer(normalizer)))
    audited, problems = audit_with(manifest.assign(stated=manifest["duration"]), measure)
    usable = audited.dropna(subset="duration").reset_index(drop=True)
    usable = usable.join(pd.DataFrame([facts[audio] for audio in usable["path"]], columns=AudioFacts._fields))
    doubts = {kind: usable["row"][mask].tolist() for kind, mask in _doubts(usable) if mask.any()}

    alphabet: Counter[str] = Counter()
    first_rows: dict[str, int] = {}
    for row, text in zip(manifest["row"].tolist(), manifest["text"].tolist(), strict=True):
        alphabet.update(text)
        if len(alphabet) > len(first_rows):
            first_rows = dict.fromkeys(text, row) | first_rows
    outside = {each: first_rows[each] for each in sorted(alphabet.keys() - set(Vocabulary.english().symbols))}
    # A row's id may repeat and its audio be missing too, and it is still one row.
    once = list({problem.index: problem for problem in problems}.values())
    return Survey(path, usable, once, doubts, dict(sorted(alphabet.items())), outside)


def _doubts(rows: Manifest) -> Iterator[tuple[str, pd.Series]]:
    lengths = rows["text"].map(len).astype(int)
    yield "no_words", lengths == 0
    yield "too_long", rows["duration"] > _MAX_SECONDS
    yield "too_fast", lengths > MAX_CHARACTERS_PER_SECOND * rows["duration"]
    yield "silent", rows["peak"].astype(float) < SILENT_PEAK
    yield "clipped", rows["clipped_share"].astype(float) > CLIPPED_SHARE
    yield "wrong_duration", (rows["stated"] - rows["duration"]).abs() > DURATION_TOLERANCE
    yield "repeated_audio", sharing_audio(rows)


def _tally(column: pd.Series) -> dict[int, int]:
    return {int(value): int(count) for value, count in column.dropna().value_counts().items()}
