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
    """A mask of the dev rows, and a sentence that says what was held out.

    Rows without a duration count for nothing. They are masked, as a copy of the rest could take gigabytes.
    """
    is_usable = manifest["duration"].notna().to_numpy()
    # Whole milliseconds, since a sum of floats depends on the order of the rows.
    lengths = (manifest["duration"].to_numpy()[is_usable] * 1000).round().astype(np.int64)
    target = min(DEV_SHARE * lengths.sum(), MAX_DEV_SECONDS * 1000)

    # Some corpora fill the column with the utterance id, which says nothing about who speaks.
    held = None
    if (manifest["speaker"] != manifest["id"]).to_numpy()[is_usable].any():
        unit, (groups, names) = "speakers", _groups(manifest["speaker"], is_usable)
        if (names != "").all() and MIN_SPEAKERS <= len(names) < len(lengths):
            held = _choose(groups, names, lengths, target, seed)
    if held is None or not target / 2 <= lengths[held].sum() <= target * 2:
        unit, (groups, names) = "recordings", _recordings(manifest, is_usable)
        if np.count_nonzero(np.bincount(groups, lengths)) < 2:
            raise InputError(
                "A dev set cannot be held out from fewer than two recordings. "
                "Add recordings, or name a dev manifest with --eval_data_dir."
            )
        held = _choose(groups, names, lengths, target, seed)

    dev_ms, is_dev = lengths[held].sum(), np.zeros(len(manifest), bool)
    is_dev[is_usable] = held
    return is_dev, (
        f"Held out {len(np.unique(groups[held])):,} of {len(names):,} {unit} as the dev set: "
        f"{held.sum():,} of {len(held):,} utterances, {dev_ms / 60_000:.1f} min, "
        f"{dev_ms / lengths.sum():.1%} of the audio."
    )


def _groups(column: pd.Series, is_usable: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """Each usable row's group, and the groups' values."""
    codes, values = factorized(column)
    groups, present = pd.factorize(codes[is_usable])
    return groups, values.take(present)


def _recordings(manifest: Manifest, is_usable: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """A recording goes by its first id, which unlike its path survives a move of the corpus."""
    groups, paths = _groups(manifest["path"], is_usable)
    with_unusable = np.full(len(manifest), len(paths))
    with_unusable[is_usable] = groups
    rows = pa.table({"group": with_unusable, "id": pa.array(manifest["id"])})
    firsts = rows.group_by("group", use_threads=False).aggregate([("id", "min")]).sort_by("group")
    return groups, firsts["id_min"][: len(paths)].to_pandas()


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
