"""The features that a checkpoint was trained on, from its preprocessor's settings."""

from typing import Any

from deep_speech.core.bases import Checkpoint
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Features

WHISPER_SETTINGS = {"sampling_rate": 16000, "n_fft": 400, "hop_length": 160, "chunk_length": 30}


def whisper_features(checkpoint: Checkpoint) -> Features:
    stated = _preprocessor(checkpoint)
    for key, value in WHISPER_SETTINGS.items():
        if stated.get(key, value) != value:
            raise InputError(
                f"{checkpoint.base.name} is not supported: its preprocessor has {key} {stated[key]}, "
                f"where Whisper's has {value}."
            )
    bands = checkpoint.config.get("num_mel_bins", 80)
    return Features(kind="whisper", window_ms=25, mel_bands=bands, normalization="none")


def waveform_features(checkpoint: Checkpoint) -> Features:
    stated = _preprocessor(checkpoint)
    return Features(
        kind="waveform",
        sample_rate=stated.get("sampling_rate", 16000),
        normalization="utterance" if stated.get("do_normalize", True) else "none",
    )


def _preprocessor(checkpoint: Checkpoint) -> dict[str, Any]:
    """transformers 5 saves it inside the processor's file. Without either, its defaults hold."""
    nested = checkpoint.json("processor_config.json", {}).get("feature_extractor", {})
    return checkpoint.json("preprocessor_config.json", nested)
