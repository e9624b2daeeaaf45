"""What the CRDNN step peers share: the size of `crdnn_1000`, and the random batch."""

import numpy as np

PARAMETERS = 119_881_514
BANDS, CLASSES = 40, 1000
TOKENS_PER_SECOND = 4


def random_batch(batch: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    """Features [batch, frames, bands], and tokens [batch, tokens] that leave out the special class 0."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((batch, 100 * seconds, BANDS), dtype=np.float32)
    return features, rng.integers(1, CLASSES, size=(batch, TOKENS_PER_SECOND * seconds))
