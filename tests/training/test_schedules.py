from dataclasses import replace

import numpy as np
import pytest

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Optimizer
from deep_speech.training.schedules import Stage, for_encoder, is_stalled, learning_rate


def test_the_rate_warms_up_holds_and_decays():
    config = Optimizer(learning_rate=2, warmup_steps=3, decay_share=0.5)
    points = [(0, 0), (3, 0.1), (50, 0.5), (75, 0.75), (100, 1.2)]
    assert [learning_rate(config, *point) for point in points] == [0.5, 2, 2, 1, 0]
    assert learning_rate(Optimizer(), 0, 0.99) == 5e-4


@pytest.mark.parametrize("n", [1, 2, 3999, 4000, 4001, 10**6])
def test_noam_is_the_classic_formula_from_the_first_step(n):
    config = Optimizer(schedule="noam", learning_rate=(512 * 4000) ** -0.5, warmup_steps=4000)
    assert learning_rate(config, n - 1, 0.5) == pytest.approx(512**-0.5 * min(n**-0.5, n * 4000**-1.5))


def test_after_its_hold_the_rate_halves_with_four_times_the_steps():
    config = Optimizer(learning_rate=2, warmup_steps=3, hold_steps=100, decay_share=0.5)
    points = [(0, 0), (50, 0), (99, 0), (399, 0.5), (1599, 0.75)]
    assert [learning_rate(config, *point) for point in points] == [0.5, 2, 2, 1, 0.25]


def test_noam_needs_a_warm_up():
    with pytest.raises(InputError, match="warmup_steps"):
        Optimizer(schedule="noam")


@pytest.mark.parametrize("patience", [0, 1, 3])
def test_newbob_equals_a_counter_that_follows_the_evaluations(patience):
    config = Optimizer(schedule="newbob", learning_rate=1, newbob_patience=patience)
    figures = np.random.default_rng(patience).choice([0, 0.2, 0.2004, 0.3, 0.5], 60).tolist()
    rate, left = 1, patience
    for count in range(2, len(figures)):
        previous, current = figures[count - 2 : count]
        if previous == 0 or (previous - current) / previous < 0.0025:
            rate, left = (rate, left - 1) if left else (rate * 0.8, patience)
        assert learning_rate(config, 7, 0, figures[:count]) == pytest.approx(rate)
    assert rate < 0.5
    assert learning_rate(config, 7, 0, figures[:1]) == 1


def test_a_run_stalls_once_more_evaluations_than_its_patience_have_not_beaten_the_best():
    figures = [5, 3, 4, 3, 2, 2, 9, 8]
    assert [count for count in range(9) if is_stalled(figures[:count], 1)] == [4, 7, 8]
    assert not is_stalled(figures, None)


def test_patience_begins_with_the_first_figure_below_the_ceiling():
    figures = [1, 1, 1.2, 1, 0.9, 1, 1]
    assert [count for count in range(8) if is_stalled(figures[:count], 1, ceiling=1)] == [7]


def test_warm_up_takes_its_share_of_the_run():
    config = Optimizer(learning_rate=1, warmup_share=0.1)
    rates = [learning_rate(config, 0, 0, stage=Stage(training=share)) for share in (0.01, 0.05, 0.1, 0.9)]
    assert rates == pytest.approx([0.1, 0.5, 1, 1])


def test_the_rate_falls_by_epoch_and_the_encoder_may_follow_newbob():
    config = Optimizer(learning_rate=5e-4, schedule="epoch_linear", final_learning_rate=1e-5)
    rates = [learning_rate(config, 0, 0, stage=Stage(epochs=epoch / 4)) for epoch in range(5)]
    assert rates == pytest.approx([5e-4 - epoch * 4.9e-4 / 4 for epoch in range(5)])
    encoder = for_encoder(replace(config, encoder_learning_rate=2e-5, encoder_schedule="newbob"))
    assert learning_rate(encoder, 0, 0, [0.5, 0.5], Stage(epochs=1)) == pytest.approx(1.6e-5)
