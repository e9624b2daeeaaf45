"""The audio of a manifest's rows."""

import numpy as np

from deep_speech.audio.reading import read_audio
from deep_speech.core.model import Span
from deep_speech.corpora.manifest import Manifest

NO_AUDIO = np.zeros(0, np.float32)


class AudioSpans:
    def __init__(self, manifest: Manifest, sample_rate: int) -> None:
        self._paths = manifest["path"].array
        self._spans = manifest["start"].to_numpy(), manifest["end"].to_numpy()
        self._sample_rate = sample_rate

    def span(self, row: int) -> Span:
        start, end = (None if np.isnan(times[row]) else float(times[row]) for times in self._spans)
        return Span(str(self._paths[row]), start, end)

    def read(self, row: int) -> np.ndarray:
        path, start, end = self.span(row)
        return read_audio(path, self._sample_rate, start, end)
