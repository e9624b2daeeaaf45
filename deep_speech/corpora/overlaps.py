"""What two sets have in common, which makes a score on one flatter a model trained on the other.

The rows are a survey's: audited, with the `identity` of their audio and their normalised `text`.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

import pandas as pd

from deep_speech.corpora.manifest import Manifest

SLACK_SECONDS = 0.1  # neighbouring segments often share a little padding
OVERLAPS = {
    "audio": "the same audio",
    "span": "a span that overlaps",
    "recording": "another part of the same recording",
    "speaker": "the same speaker",
    "text": "the same text",
}


def find_overlaps(first: Manifest, second: Manifest) -> dict[str, list[int]]:
    """By the keys of OVERLAPS, the rows of `second` that share that with `first`. Empty ones are left out."""
    same_audio = pd.Series(
        pd.MultiIndex.from_frame(_spans(second)).isin(pd.MultiIndex.from_frame(_spans(first)))
    )
    same_recording = second["identity"].isin(first["identity"]) & ~same_audio
    crossing = _crossing(first, second) & same_recording
    masks = {
        "audio": same_audio,
        "span": crossing,
        "recording": same_recording & ~crossing,
        "speaker": second["speaker"].isin(set(first["speaker"]) - {""}),
        "text": second["text"].isin(set(first["text"]) - {""}),
    }
    return {kind: second["row"][mask].tolist() for kind, mask in masks.items() if mask.any()}


def sharing_audio(rows: Manifest) -> pd.Series:
    """Which rows have exactly the audio of another among them."""
    return _spans(rows).duplicated(keep=False)


def _spans(rows: Manifest) -> pd.DataFrame:
    start = rows["start"].fillna(0.0)
    return pd.DataFrame({"audio": rows["identity"], "start": start, "end": start + rows["duration"]}).round(3)


def _crossing(first: Manifest, second: Manifest) -> pd.Series:
    shared = _spans(first[first["identity"].isin(second["identity"])]).sort_values("start")
    starts, ends = defaultdict(list), defaultdict(list)
    for audio, start, end in shared.itertuples(index=False):
        starts[audio].append(start)
        ends[audio].append(end)
    reached = {audio: list(accumulate(times, max)) for audio, times in ends.items()}

    def crosses(audio: str, start: float, end: float) -> bool:
        begun = bisect_left(starts.get(audio, ()), end - SLACK_SECONDS)
        return begun > 0 and reached[audio][begun - 1] > start + SLACK_SECONDS

    return pd.Series([crosses(*span) for span in _spans(second).itertuples(index=False)], dtype=bool)
