"""Where utterances came from, and so which of them tend to go wrong together."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from deep_speech.corpora.manifest import Manifest

# Fewer groups say too little about their own spread, and five could never differ at the 5% level.
MIN_GROUPS = 8
UTTERANCES = "utterances"


class Origin(NamedTuple):
    speaker: str = ""
    path: str = ""
    start: float | None = None
    end: float | None = None
    duration: float | None = None


class Groups(NamedTuple):
    """What is drawn as a whole when a set is resampled."""

    unit: str = UTTERANCES
    labels: Sequence[str] = ()  # for each utterance; empty if each stands alone

    def totals(self, counts: Iterable[int]) -> Iterable[int]:
        """Each group's sum of its utterances' counts, always in the same order."""
        if not self.labels:
            return counts
        sums: Counter[str] = Counter()
        for label, count in zip(self.labels, counts, strict=True):
            sums[label] += count
        return sums.values()


def origins_of(manifest: Manifest) -> list[Origin]:
    times = (
        [None if math.isnan(seconds) else seconds for seconds in manifest[name].tolist()]
        for name in ("start", "end", "duration")
    )
    return list(map(Origin, manifest["speaker"].tolist(), manifest["path"].tolist(), *times, strict=True))


def choose_groups(origins: Sequence[Origin]) -> Groups:
    """Speakers, else recordings, else utterances: the first that is known throughout and has enough."""
    for unit, field in (("speakers", "speaker"), ("recordings", "path")):
        labels = [getattr(origin, field) for origin in origins]
        if all(labels) and MIN_GROUPS <= len(set(labels)) < len(labels):
            return Groups(unit, labels)
    return Groups()
