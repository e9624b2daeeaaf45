"""Train, evaluate and use speech recognisers: `fit`, `load` and `wer`."""

import importlib
from typing import TYPE_CHECKING, Any

from deep_speech.core.errors import InputError

if TYPE_CHECKING:
    from deep_speech.inference.cutting import utterances
    from deep_speech.inference.exporting import export_model
    from deep_speech.inference.formats import render
    from deep_speech.inference.loading import load
    from deep_speech.inference.tuning import tune
    from deep_speech.reports.checking import check
    from deep_speech.reports.page import report
    from deep_speech.scoring.comparison import compare
    from deep_speech.scoring.rates import wer, wer_interval
    from deep_speech.training.fitting import fit

__all__ = [
    "InputError",
    "check",
    "compare",
    "export_model",
    "fit",
    "load",
    "render",
    "report",
    "tune",
    "utterances",
    "wer",
    "wer_interval",
]

# Imported on first use, so that `--help` and scoring never wait for what training needs.
_HOMES = {
    "check": "reports.checking",
    "compare": "scoring.comparison",
    "export_model": "inference.exporting",
    "fit": "training.fitting",
    "load": "inference.loading",
    "render": "inference.formats",
    "report": "reports.page",
    "tune": "inference.tuning",
    "utterances": "inference.cutting",
    "wer": "scoring.rates",
    "wer_interval": "scoring.rates",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
