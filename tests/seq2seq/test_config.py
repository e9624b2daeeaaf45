"""What follows from an attention model's settings, without building it."""

import numpy as np
import pytest

from deep_speech.core import registry
from deep_speech.core.bases import settled
from deep_speech.core.errors import InputError
from deep_speech.core.settings import changed
from seq2seq.recipes.crdnn import CRDNN_1000, CRDNN_5000
from seq2seq.recipes.fast import SEQ2SEQ_FAST


@pytest.mark.parametrize(
    ("changes", "mend"),
    [
        ({"model.ctc_weight": 0}, {"search.ctc_weight": 0}),
        ({"model.ctc_epochs": 0}, {"search.ctc_weight": 0}),
        (
            {"model.ctc_weight": 0, "search.ctc_weight": 0, "validation.ctc_weight": 1},
            {"validation.ctc_weight": 0},
        ),
        ({"model.ctc_weight": 1}, {"model.decoder": "none"}),
    ],
)
def test_a_search_may_not_weigh_what_is_never_trained(changes, mend):
    ((key, value),) = mend.items()
    with pytest.raises(InputError, match=f"--set={key}={value}"):
        settled(changed(SEQ2SEQ_FAST, changes))
    settled(changed(SEQ2SEQ_FAST, changes | mend))


def test_only_a_search_with_a_stale_ctc_head_is_warned_of(caplog):
    for name in ("crdnn_1000", "crdnn_1000_sligru", "conformer_small", "gigaspeech_conformer"):
        settled(registry.lookup("recipe", name))
    settled(changed(CRDNN_5000, {"run.epochs": 40}))
    assert not caplog.text
    settled(changed(SEQ2SEQ_FAST, {"model.ctc_epochs": 5}))
    assert "only 5 of 100 epochs" in caplog.text


def test_a_decoder_learns_what_ctc_cannot_align_but_not_another_recordings_text():
    why = SEQ2SEQ_FAST.model.why_untrainable
    assert why(100, [1] * 50) is None  # 25 output frames
    assert "51 tokens are far too many" in why(100, [1] * 51)


@pytest.mark.parametrize("recipe", [SEQ2SEQ_FAST, CRDNN_1000], ids=lambda recipe: recipe.name)
def test_long_utterances_count_for_the_square_of_their_length(recipe):
    counted = recipe.model.padded_seconds(np.array([3.0, 20, 4000, 8000]))
    assert counted[:2].tolist() == [3, 20]
    assert counted[3] / counted[2] == pytest.approx(4, rel=0.01)
