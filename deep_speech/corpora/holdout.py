"""Setting a dev set aside when a corpus comes without one."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa

from deep_speech.core.errors import InputError
from deep_speech.corpora.manifest import Manifest
from deep_speech.text.columns import factorized

DEV_SHARE = 0.1
MAX_DEV_SECONDS = 5 * 3600
MIN_SPEAKERS = 5


def hold_out(manifest: Manifest, seed: int) -> tuple[np.ndarray, str]:
    """A mask of the dev rows, and a sentence that says what was held out. Needs durations."""
    # Whole milliseconds, since a sum of floats depends on the order of the rows.
    lengths = (manifest["duration"].fillna(0.0).to_numpy() * 1000).round().astype(np.int64)
    target = min(DEV_SHARE * lengths.sum(), MAX_DEV_SECONDS * 1000)

    # Some corpora fill the column with the utterance id, which says nothing about who speaks.
    speakers = manifest["speaker"]
    unit, (groups, names) = (
        "speakers",
        factorized(speakers[:0] if speakers.equals(manifest["id"]) else speakers),
    )
    has_speakers = (names != "").all() and MIN_SPEAKERS <= len(names) < len(manifest)
    held = _choose(groups, names, lengths, target, seed) if has_speakers else None
    if held is None or not target / 2 <= lengths[held].sum() <= target * 2:
        unit, (groups, names) = "recordings", _recordings(manifest)
        if np.count_nonzero(np.bincount(groups, lengths)) < 2:
            raise InputError(
                "A dev set cannot be held out from fewer than two recordings. "
                "Add recordings, or name a dev manifest with --eval_data_dir."
            )
        held = _choose(groups, names, lengths, target, seed)

    dev_ms = lengths[held].sum()
    return held, (
        f"Held out {len(np.unique(groups[held])):,} of {len(names):,} {unit} as the dev set: "
        f"{held.sum():,} of {len(manifest):,} utterances, {dev_ms / 60_000:.1f} min, "
        f"{dev_ms / lengths.sum():.1%} of the audio."
    )


def _recordings(manifest: Manifest) -> tuple[np.ndarray, pd.Series]:
    """A recording goes by its first id, which unlike its path survives a move of the corpus."""
    groups, _ = factorized(manifest["path"])
    rows = pa.table({"group": groups, "id": pa.array(manifest["id"])})
    firsts = rows.group_by("group", use_threads=False).aggregate([("id", "min")]).sort_by("group")
    return groups, firsts["id_min"].to_pandas()


def _choose(
    groups: np.ndarray, names: pd.Series, lengths: np.ndarray, target: float, seed: int
) -> np.ndarray:
    """A mask of whole groups, drawn in seeded order, whose total length is near the target."""
    sizes = np.bincount(groups, lengths)
    digests = (hashlib.sha256(f"{seed}:{name}".encode()).digest() for name in names)
    order = np.fromiter(digests, "S32", len(names)).argsort()
    order = order[sizes[order] > 0]
    chosen, total = [], 0.0
    for group in order:
        if total + sizes[group] / 2 <= target:  # taking it comes nearer than leaving it
            chosen.append(group)
            total += sizes[group]
    return np.isin(groups, chosen or order[sizes[order].argsort(kind="stable")[:1]])
