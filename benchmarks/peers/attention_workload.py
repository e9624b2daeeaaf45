"""What the peers of an attention model's training step share: its sizes, and the random batch."""

from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    parameters: int
    bands: int
    classes: int
    tokens_per_second: float

    def random_batch(self, batch: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
        """Features [batch, frames, bands], and tokens [batch, tokens] that leave out the special classes."""
        rng = np.random.default_rng(0)
        features = rng.standard_normal((batch, 100 * seconds, self.bands), dtype=np.float32)
        return features, rng.integers(3, self.classes, size=(batch, round(self.tokens_per_second * seconds)))


WORKLOADS = {
    "crdnn_1000": Workload(119_881_514, bands=40, classes=1000, tokens_per_second=4),
    "conformer_small": Workload(13_327_296, bands=80, classes=5000, tokens_per_second=40 / 12),
}
