"""The published search settings: a `Search` for testing, and what differs in validation."""

from dataclasses import replace

from deep_speech.core.recipe import Search, Validation

CRDNN_1000_SEARCH = Search(
    beam_size=80,
    lm_weight=0.5,
    coverage_weight=1.5,
    length_normalization=True,
    temperature=1.25,
    lm_temperature=1.25,
    end_threshold=1.5,
    attention_shift=240,
)
CRDNN_1000_VALIDATION = Validation(lm_weight=0, coverage_weight=0)

CRDNN_5000_SEARCH = replace(
    CRDNN_1000_SEARCH,
    beam_size=40,
    ctc_weight=0.4,
    ctc_candidates=2,
    ctc_window=200,
    lm_weight=0.8,
    temperature=1,
    lm_temperature=1,
    attention_shift=300,
)
CRDNN_5000_VALIDATION = Validation(beam_size=20, ctc_weight=0, lm_weight=0)

LIBRISPEECH_SEARCH = Search(
    beam_size=66,
    ctc_weight=0.4,
    lm_weight=0.6,
    length_normalization=True,
    temperature=1.15,
    lm_temperature=1.15,
)
LIBRISPEECH_VALIDATION = Validation(beam_size=10, lm_weight=0, temperature=1)

GIGASPEECH_SEARCH = Search(beam_size=20, rules="gigaspeech", ctc_weight=0.2, ctc_candidates=1.5)
