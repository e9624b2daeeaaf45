"""The learning rate, and when to stop early: pure functions of the step and the evaluations so far."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from deep_speech.core.recipe import Optimizer


class Stage(NamedTuple):
    """Where a step lies in its run, as two shares."""

    training: float = 1  # of the training that is done after this step, start-up aside
    epochs: float = 0  # 0 in the first epoch, and 1 in the last


_WARM = Stage()


def learning_rate(
    config: Optimizer, step: int, progress: float, figures: Sequence[float] = (), stage: Stage = _WARM
) -> float:
    """The rate at `step` (from 0). `progress` is the share of the run that is done."""
    if config.schedule == "noam":
        ratio = (step + 1) / config.warmup_steps
        share = min(ratio, ratio**-0.5)
    else:
        share = min(1, (step + 1) / (config.warmup_steps + 1))
    if config.hold_steps:
        share *= min(1, config.hold_steps / (step + 1)) ** 0.5
    if config.warmup_share:
        share *= min(1, stage.training / config.warmup_share)
    if config.schedule == "epoch_linear":
        share *= 1 - stage.epochs * (1 - config.final_learning_rate / config.learning_rate)
    if config.schedule == "newbob":
        share *= config.newbob_factor ** _newbob_cuts(config, figures)
    decay = min(1, max(0, 1 - progress) / config.decay_share) if config.decay_share else 1
    return config.learning_rate * share * decay


def for_encoder(config: Optimizer) -> Optimizer:
    """The settings that give the encoder's rate."""
    peak = config.encoder_learning_rate or config.learning_rate
    return replace(
        config,
        learning_rate=peak,
        final_learning_rate=config.final_learning_rate * peak / config.learning_rate,
        schedule=config.schedule if config.encoder_schedule == "same" else config.encoder_schedule,
    )


def is_stalled(figures: Sequence[float], patience: int | None, ceiling: float = math.inf) -> bool:
    """Whether more than `patience` evaluations have followed the lowest one, which is below `ceiling`."""
    if patience is None or not figures or min(figures) >= ceiling:
        return False
    return len(figures) - 1 - figures.index(min(figures)) > patience


def _newbob_cuts(config: Optimizer, figures: Sequence[float]) -> int:
    """Each evaluation is compared with the one before, not with the best. A gain restores no patience."""
    gains = ((before - after) / before if before else 0 for before, after in itertools.pairwise(figures))
    return sum(gain < config.newbob_threshold for gain in gains) // (config.newbob_patience + 1)
