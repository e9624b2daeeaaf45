"""The search that --lm or --hotwords get where the model's own would waste them."""

from typing import Any

from deep_speech.core.recipe import Recipe
from deep_speech.inference.stored import StoredLm, StoredModel

# A decoder has a language model of its own, and each of its hypotheses costs far more.
CTC_BEAM, CTC_NEURAL_BEAM, DECODER_BEAM = 32, 16, 5
CTC_WEIGHTS = {"lm_weight": 0.5, "word_bonus": 1.5}
DECODER_WEIGHTS = {"lm_weight": 0.2}


def search_defaults(recipe: Recipe, lm: StoredLm | None, has_hotwords: bool) -> dict[str, Any]:
    """Changes to `recipe`, for the user's own to override. `lm` is one that the user has named."""
    ctc_only = recipe.model.ctc_only
    defaults: dict[str, Any] = {}
    if lm and not recipe.search.lm_weight:
        defaults |= CTC_WEIGHTS if ctc_only else DECODER_WEIGHTS
    if (lm or has_hotwords) and recipe.search.beam_size == 1:
        ctc_beam = CTC_NEURAL_BEAM if isinstance(lm, StoredModel) else CTC_BEAM
        defaults["beam_size"] = ctc_beam if ctc_only else DECODER_BEAM
    return {f"search.{key}": value for key, value in defaults.items()}
