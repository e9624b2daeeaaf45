"""Train, evaluate and use speech recognisers: `fit`, `load` and `wer`."""

import importlib
from typing import TYPE_CHECKING, Any

from deep_speech.core.errors import InputError

if TYPE_CHECKING:
    from deep_speech.inference.cutting import utterances
    from deep_speech.inference.exporting import export_model
    from deep_speech.inference.formats import render
    from deep_speech.inference.loading import load
    from deep_speech.scoring.rates import wer
    from deep_speech.training.running import fit

__all__ = ["InputError", "export_model", "fit", "load", "render", "utterances", "wer"]

# Imported on first use, so that `--help` and scoring never wait for what training needs.
_HOMES = {
    "export_model": "inference.exporting",
    "fit": "training.running",
    "load": "inference.loading",
    "render": "inference.formats",
    "utterances": "inference.cutting",
    "wer": "scoring.rates",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
