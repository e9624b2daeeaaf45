"""The sections of a recipe that say what to learn from, how, and for how long."""

from dataclasses import dataclass
from typing import Annotated, Literal

from deep_speech.core.errors import InputError
from deep_speech.core.recipe.ranges import (
    Amount,
    Count,
    Fraction,
    PositiveAmount,
    PositiveCount,
    ProperFraction,
    Range,
)
from deep_speech.core.recipe.search import MAX_BEAM_SIZE


@dataclass(frozen=True)
class Optimizer:
    kind: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveAmount = 5e-4
    warmup_steps: Count = 0
    decay_share: Fraction = 0  # the rate falls linearly to zero over this last share of the run
    beta_1: ProperFraction = 0.9
    beta_2: ProperFraction = 0.999
    epsilon: PositiveAmount = 1e-8
    weight_decay: Amount = 0
    clip_norm: PositiveAmount | None = None
    average_decay: ProperFraction = 0  # above zero, a moving average of the weights is evaluated and kept


@dataclass(frozen=True)
class Data:
    train: tuple[str, ...] = ()
    eval: tuple[str, ...] = ()
    folder: str | None = None
    demo: bool = False
    init_from: str | None = None
    test: tuple[str, ...] = ()
    tokenizer: str | None = None  # without one, the recipe's `tokens` section says what to train
    lm: str | None = None
    noise: str | None = None


@dataclass(frozen=True)
class Run:
    """Where and for how long to train. These alone may change when a run resumes."""

    epochs: PositiveCount = 10
    epochs_between_evals: PositiveCount = 1
    wer_threshold: Annotated[float, Range(0, 10)] | None = None  # insertions can take a WER above 1
    max_minutes: PositiveAmount | None = None
    model_dir: str | None = None
    export_dir: str | None = None
    num_gpus: Annotated[int, Range(-1)] = -1
    threads_per_op: Count = 0  # 0 leaves it to TensorFlow
    piece_gigabytes: PositiveAmount | None = None
    checkpoint_minutes: Amount = 10

    def __post_init__(self) -> None:
        for folder in (self.model_dir, self.export_dir):
            if folder and "://" in folder:
                raise InputError(f"{folder} is a URL. Name a local folder.")


@dataclass(frozen=True)
class Validation:
    """How the dev set is decoded during training. A key left at None is as in `search`."""

    beam_size: Annotated[int, Range(1, MAX_BEAM_SIZE)] | None = None
    ctc_weight: Fraction | None = None
    lm_weight: Amount | None = None
    coverage_weight: Amount | None = None
    temperature: PositiveAmount | None = None
