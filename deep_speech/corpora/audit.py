"""Checking a manifest's audio before any long work starts."""

import functools
import math
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple

from deep_speech.audio.reading import audio_seconds, check_samples, span_seconds
from deep_speech.audio.sources import BadAudioError
from deep_speech.core.errors import InputError
from deep_speech.core.progress import progress_bar
from deep_speech.corpora.manifest import Manifest, locate

Kind = Literal["missing", "unreadable", "span", "repeated_id", "transcript", "length"]
Measure = Callable[[str], float]  # the seconds in a file; raises InputError if it is unreadable

FILES_PER_TASK = 64
MAX_THREADS = 8
MISSING_ADVICE = (
    "Relative paths and $data_root start at the manifest's folder. "
    "If the audio is elsewhere, move the manifest there or write full paths."
)


@dataclass(frozen=True)
class Problem:
    index: int  # the row's position in the manifest
    location: str
    reason: str
    kind: Kind


class _Recording(NamedTuple):
    path: str
    seconds: float
    fault: tuple[str, Kind] | None = None


def audit(manifest: Manifest, decode: bool = False) -> tuple[Manifest, list[Problem]]:
    """Every row with the true duration of its span (NaN if it has a problem), and all the problems.

    Headers and ends are always checked. With `decode`, so is every sample, which takes longer.
    """
    return audit_with(manifest, _decoded_seconds if decode else audio_seconds)


def audit_with(manifest: Manifest, measure: Measure) -> tuple[Manifest, list[Problem]]:
    """`audit`, for a caller that has more to learn from each file. Several threads call `measure`."""
    paths = manifest["path"].tolist()
    recordings = _measure_all(list(dict.fromkeys(paths)), measure)
    faults = list(_repeated_ids(manifest))
    durations = []
    spans = zip(paths, manifest["start"].tolist(), manifest["end"].tolist(), strict=True)
    for index, (path, start, end) in enumerate(spans):
        recording = recordings[path]
        durations.append(math.nan)
        if recording.fault:
            faults.append((index, *recording.fault))
            continue
        try:
            durations[index] = round(span_seconds(recording.seconds, start, end), 9)
        except BadAudioError as error:
            faults.append((index, f"{path} {error}.", "span"))
    faults.sort()
    rows = manifest.iloc[[index for index, _, _ in faults]].itertuples()
    problems = []
    for (index, reason, kind), row in zip(faults, rows, strict=True):
        problems.append(Problem(index, locate(row), reason, kind))
        durations[index] = math.nan
    audited = manifest.assign(path=[recordings[path].path for path in paths], duration=durations)
    return audited.astype(manifest.dtypes), problems


def describe_problems(problems: Sequence[Problem], limit: int = 20) -> str:
    """One line a problem. Past `limit`, each kind is still shown, so that all can be mended at once."""
    seen: Counter[str] = Counter()
    turns = []
    for problem in problems:
        turns.append(seen[problem.kind])
        seen[problem.kind] += 1
    shown = sorted(sorted(range(len(problems)), key=turns.__getitem__)[:limit])
    lines = [f"  {problems[at].location}: {problems[at].reason}" for at in shown]
    if len(problems) > limit:
        totals = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in seen.items())
        lines.append(f"  ... and {len(problems) - limit} more (in all: {totals})")
    if seen["missing"]:
        lines.append(MISSING_ADVICE)
    return "\n".join(lines)


def overlap(a: Manifest, b: Manifest) -> int:
    """How many rows of `b` have the same audio and span as a row of `a`."""
    real_folder = functools.cache(os.path.realpath)

    def keys(manifest: Manifest) -> Iterator[tuple[str, str, float, float]]:
        starts, ends = manifest["start"].fillna(0.0).tolist(), manifest["end"].fillna(math.inf).tolist()
        for path, start, end in zip(manifest["path"].tolist(), starts, ends, strict=True):
            folder, _, name = path.rpartition(os.sep)
            yield real_folder(folder), name, start, end

    in_a = set(keys(a))
    return sum(key in in_a for key in keys(b))


def _repeated_ids(manifest: Manifest) -> Iterator[tuple[int, str, Kind]]:
    ids = manifest["id"].reset_index(drop=True)
    sharing = ids.index[ids.duplicated(keep=False)]
    first_use: dict[str, str] = {}
    for index, row in zip(sharing, manifest.iloc[sharing].itertuples(), strict=True):
        if row.id in first_use:
            reason = f"the id {row.id!r} repeats {first_use[row.id]}. Remove a row, or give it its own id."
            yield index, reason, "repeated_id"
        else:
            first_use[row.id] = locate(row)


def _measure_all(paths: list[str], measure: Measure) -> dict[str, _Recording]:
    tasks = [paths[at : at + FILES_PER_TASK] for at in range(0, len(paths), FILES_PER_TASK)]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))
    recordings: list[_Recording] = []
    try:
        with progress_bar("Checking audio files", len(paths), in_bytes=False) as show:
            for measured in pool.map(lambda task: [_measure(path, measure) for path in task], tasks):
                recordings += measured
                show(len(recordings))
        return dict(zip(paths, recordings, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the rest


def _decoded_seconds(path: str) -> float:
    check_samples(path)
    return audio_seconds(path)


def _measure(written: str, measure: Measure) -> _Recording:
    # macOS decomposes the accents in file names, while editors compose those in a manifest.
    spellings = (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written))
    path = next(filter(os.path.exists, spellings), None)
    if path is None:
        return _Recording(written, math.nan, (f"{written} does not exist.", "missing"))
    try:
        return _Recording(path, measure(path))
    except InputError as error:
        return _Recording(path, math.nan, (str(error), "unreadable"))
