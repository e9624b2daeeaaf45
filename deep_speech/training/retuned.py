"""A run that began before its recipe was retuned goes on with the values that it began with."""

import logging
from dataclasses import replace

from deep_speech.core import settings
from deep_speech.training.identity import Identity

logger = logging.getLogger(__name__)

# Of `ds2_fast`, in 0.1.0 and now. No run of 0.1.0 can have had other values of the new keys.
_NEW_KEYS = {
    "optimizer.hold_steps": (None, 150),
    "optimizer.muon_filters": (False, True),
    "augmentation.stretch_per": ("utterance", "batch"),
}
_RETUNED = _NEW_KEYS | {"model.dropout": (0.1, 0.05)}


def as_begun(identity: Identity) -> Identity:
    """That of a stored run which the same command started, if there is one and only its tuning differs."""
    runs, ours = list(identity.candidates()), identity.facts()
    if any(not identity.differences(other, in_search=False) for _, other in runs):
        return identity
    for folder, other in runs:
        theirs = other.facts()
        earlier = {key: pair[0] for key, pair in _RETUNED.items() if (theirs.get(key), ours.get(key)) == pair}
        if _NEW_KEYS.keys() <= earlier.keys() and {*identity.differences(other, False)} == earlier.keys():
            logger.info(
                f"The run in {folder} keeps its values of {', '.join(earlier)}. "
                "For other values, name a new --model_dir."
            )
            # Kept features would round otherwise than those that it has learned from.
            changes = earlier | {"run.kept_features_gigabytes": 0}
            return replace(identity, recipe=settings.changed(identity.recipe, changes))
    return identity
