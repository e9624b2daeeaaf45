"""What the SpeechLLM step peers share: the published form on SmolLM2-135M, and a random batch of features."""

import numpy as np

LLM, PROMPT = "HuggingFaceTB/SmolLM2-135M-Instruct", "Transcribe speech to text."
ENCODED, STACKED, RANK, ALPHA, LEARNING_RATE = 768, 5, 16, 1, 5e-4
FRAMES_PER_SECOND, TOKENS_PER_SECOND = 50, 3
PARAMETERS = 8_226_048


def random_batch(batch: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    """Cached features [B, T, D] and tokens [B, U]. All are equally long, so the peer wastes no padding."""
    random = np.random.default_rng(0)
    features = random.standard_normal((batch, FRAMES_PER_SECOND * seconds, ENCODED), dtype=np.float32)
    return features, random.integers(100, 40_000, size=(batch, TOKENS_PER_SECOND * seconds))
