"""Checking a manifest's audio before any long work starts."""

import functools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from deep_speech.audio.reading import MAX_OVERSHOOT_SECONDS, span_seconds
from deep_speech.audio.sources import BadAudioError
from deep_speech.core.progress import progress_bar
from deep_speech.corpora.ids import sharing_ids
from deep_speech.corpora.manifest import Manifest, locate
from deep_speech.corpora.recordings import (
    Measure,
    Recording,
    check_in_process,
    check_recordings,
    measure_recording,
)
from deep_speech.text.columns import block_slices, blocks, factorized, mapped

Kind = Literal["missing", "unreadable", "span", "repeated_id", "transcript", "length"]
_Check = Callable[[list[str]], list[Recording]]

MAX_WORKERS = 8
FILES_PER_THREAD = 64  # at a time
FILES_PER_PROCESS = range(2000, 20_000)  # fewer would not repay its start
MISSING_ADVICE = (
    "Relative paths and $data_root start at the manifest's folder. "
    "If the audio is elsewhere, move the manifest there or write full paths."
)


@dataclass(frozen=True, slots=True)
class Problem:
    index: int  # the row's position in the manifest
    location: str
    reason: str
    kind: Kind


def audit(manifest: Manifest, decode: bool = False) -> tuple[Manifest, list[Problem]]:
    """Every row with the true duration of its span (NaN if it has a problem), and all the problems.

    Headers and ends are always checked. With `decode`, so is every sample, which takes longer.
    """
    codes, paths = factorized(manifest["path"])
    check, share = check_recordings, _share(len(paths), 1, FILES_PER_THREAD)
    if len(paths) >= 2 * FILES_PER_PROCESS.start:
        check, share = check_in_process, _share(len(paths), FILES_PER_PROCESS.start, FILES_PER_PROCESS.stop)
    return _audited(manifest, codes, *_check_all(paths, functools.partial(check, decode=decode), share))


def audit_with(manifest: Manifest, measure: Measure) -> tuple[Manifest, list[Problem]]:
    """`audit`, for a caller that has more to learn from each file. Several threads call `measure`."""

    def check(paths: list[str]) -> list[Recording]:
        return [measure_recording(path, measure) for path in paths]

    codes, paths = factorized(manifest["path"])
    return _audited(manifest, codes, *_check_all(paths, check, _share(len(paths), 1, FILES_PER_THREAD)))


def locations(manifest: Manifest, rows: np.ndarray) -> Iterator[str]:
    """Of the rows at these positions."""
    places = manifest[["source", "row"]]
    for block in block_slices(len(rows)):
        yield from map(locate, places.iloc[rows[block]].itertuples())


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
        spans = manifest["path"], manifest["start"].fillna(0.0), manifest["end"].fillna(math.inf)
        for path, start, end in zip(*spans, strict=True):
            folder, _, name = path.rpartition(os.sep)
            yield real_folder(folder), name, start, end

    in_b = Counter(keys(b))
    names = {name for _, name, _, _ in in_b}
    codes, paths = factorized(a["path"])
    is_alike = np.array(
        [path.rpartition(os.sep)[2] in names for part in blocks(paths) for path in part], bool
    )
    return sum(in_b.pop(key, 0) for key in keys(a.loc[is_alike[codes], ["path", "start", "end"]]))


def _workers() -> int:
    return min(os.cpu_count() or 1, MAX_WORKERS)


def _share(files: int, least: int, most: int) -> int:
    """Several shares for each worker, so that they finish together."""
    return min(max(-(-files // (4 * _workers())), least), most)


def _check_all(
    paths: pd.Series, check: _Check, share: int
) -> tuple[np.ndarray, dict[int, Recording], dict[str, str]]:
    """Each file's seconds; by position, the faulty files; and the paths that the disk spells otherwise."""
    seconds, faulty, spellings = np.empty(len(paths)), {}, {}

    def check_share(first: int) -> int:
        written = paths.iloc[first : first + share].tolist()
        for at, (path, recording) in enumerate(zip(written, check(written), strict=True), first):
            seconds[at] = recording.seconds
            if recording.fault:
                faulty[at] = recording
            if recording.path != path:
                spellings[path] = recording.path
        return first + len(written)

    pool = ThreadPoolExecutor(_workers())
    try:
        with progress_bar("Checking audio files", len(paths), in_bytes=False) as show:
            for done in pool.map(check_share, range(0, len(paths), share)):
                show(done)
        return seconds, faulty, spellings
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the rest


def _audited(
    manifest: Manifest,
    codes: np.ndarray,
    file_seconds: np.ndarray,
    faulty: dict[int, Recording],
    spellings: dict[str, str],
) -> tuple[Manifest, list[Problem]]:
    problems = list(_repeated_ids(manifest))
    seconds, starts, ends = file_seconds[codes], manifest["start"].to_numpy(), manifest["end"].to_numpy()
    durations = np.empty(len(manifest))
    for block in block_slices(len(manifest)):
        durations[block] = _plain_durations(seconds[block], starts[block], ends[block])
    others, paths = np.flatnonzero(np.isnan(durations)), manifest["path"].array
    for row, location in zip(map(int, others), locations(manifest, others), strict=True):
        if recording := faulty.get(codes[row]):
            problems.append(Problem(row, location, recording.fault, recording.kind))
            continue
        try:
            durations[row] = round(float(span_seconds(seconds[row], starts[row], ends[row])), 9)
        except BadAudioError as error:
            problems.append(Problem(row, location, f"{paths[row]} {error}.", "span"))
    problems.sort(key=lambda problem: problem.index)
    durations[[problem.index for problem in problems]] = math.nan
    audited = manifest.assign(duration=durations)
    if spellings:
        audited["path"] = mapped(lambda path: spellings.get(path, path), manifest["path"]).array
    return audited, problems


def _plain_durations(file_seconds: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`round(span_seconds(...), 9)` for many rows at once, and NaN for those that need a closer look."""
    begins, finishes = np.where(np.isnan(starts), 0, starts), np.fmin(ends, file_seconds)
    with np.errstate(over="ignore", invalid="ignore"):
        nanoseconds = (finishes - begins) * 1e9
        # So near a half, the product's own error decides the rounding. A run's identity rests on these.
        is_tie = np.abs(nanoseconds % 1 - 0.5) <= np.spacing(nanoseconds)
    is_inside = (begins >= 0) & (begins < finishes) & ~(ends > file_seconds + MAX_OVERSHOOT_SECONDS)
    return np.where(is_inside & ~is_tie & ~np.isnan(file_seconds), nanoseconds.round() / 1e9, math.nan)


def _repeated_ids(manifest: Manifest) -> Iterator[Problem]:
    rows = sharing_ids(manifest["id"])
    first_use: dict[str, str] = {}
    for row, name, location in zip(rows, manifest["id"].iloc[rows], locations(manifest, rows), strict=True):
        if name in first_use:
            reason = f"the id {name!r} repeats {first_use[name]}. Remove a row, or give it its own id."
            yield Problem(int(row), location, reason, "repeated_id")
        else:
            first_use[name] = location
