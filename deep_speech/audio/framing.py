"""How many frames some audio gives. The checks before training need this without TensorFlow."""

from typing import Any

from deep_speech.core.recipe import Features


def frame_count(samples: Any, config: Features) -> Any:
    """The frames of that many samples, for an int, an array or a tensor. Below zero means none."""
    if config.kind == "waveform":
        return samples
    if config.kind == "whisper":  # every frame whose window touches the audio
        return -(-(samples + config.window // 2) // config.stride)
    return 1 + (samples if config.is_centred else samples - config.window) // config.stride
