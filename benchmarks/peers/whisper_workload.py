"""What the Whisper step peers share: the model, its adapters and the random batch."""

import numpy as np

MODEL, RANK, PARAMETERS = "openai/whisper-tiny", 16, 1_081_344
BANDS, TEXT_CLASSES, TOKENS_PER_SECOND = 80, 50_000, 4


def random_batch(batch: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    """Features [batch, frames, bands], and tokens [batch, tokens] without special ones."""
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (batch, 100 * seconds, BANDS)).astype(np.float32)
    return features, rng.integers(TEXT_CLASSES, size=(batch, TOKENS_PER_SECOND * seconds))
