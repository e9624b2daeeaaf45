"""The sections of a recipe that say what to learn from, how, and for how long."""

from dataclasses import asdict, dataclass, replace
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
from deep_speech.core.recipe.search import MAX_BEAM_SIZE, Search


@dataclass(frozen=True)
class Optimizer:
    kind: Literal["adam", "muon", "adadelta", "sgd"] = "adam"
    learning_rate: PositiveAmount = 5e-4  # the peak
    # After the warm-up: "linear" holds the rate, "noam" lowers it as 1 / sqrt(step), "newbob" lowers it
    # whenever an evaluation gains too little on the one before, and "epoch_linear" lowers it evenly from one
    # epoch to the next, to `final_learning_rate` in the last.
    schedule: Literal["linear", "noam", "newbob", "epoch_linear"] = "linear"
    final_learning_rate: Amount = 0
    warmup_steps: Count = 0
    hold_steps: PositiveCount | None = None  # after this many, the rate falls as 1 / sqrt(step)
    warmup_share: Fraction = 0  # the rate rises from zero over this first share of the run
    decay_share: Fraction = 0  # the rate falls linearly to zero over this last share of the run
    newbob_factor: Fraction = 0.8
    newbob_threshold: Fraction = 0.0025  # the least relative gain
    newbob_patience: Count = 0  # evaluations that may fall short before one lowers the rate
    encoder_learning_rate: PositiveAmount | None = None  # the peak for the weights of the encoder
    encoder_schedule: Literal["same", "newbob"] = "same"
    beta_1: ProperFraction = 0.9
    beta_2: ProperFraction = 0.999  # also Adadelta's rho
    epsilon: PositiveAmount = 1e-8
    weight_decay: Amount = 0  # decoupled, so with it Adam is AdamW
    decay_vectors: bool = False  # biases and normalisation scales decay too, as in PyTorch
    muon_filters: bool = False  # Muon also takes the hidden convolutions' filters, a column for each channel
    clip_norm: PositiveAmount | None = None
    average_decay: ProperFraction = 0  # above zero, a moving average of the weights is evaluated and kept
    average_epochs: Annotated[int, Range(0, 100)] = 0  # the run ends by trying the mean of this many epochs
    average_by: Literal["accuracy", "last"] = "accuracy"  # a model without a decoder takes the last

    def __post_init__(self) -> None:
        if self.schedule == "noam" and not self.warmup_steps:
            raise InputError("The noam schedule needs optimizer.warmup_steps, the step of its peak rate.")
        if self.encoder_schedule != "same" and not self.encoder_learning_rate:
            raise InputError("optimizer.encoder_schedule needs optimizer.encoder_learning_rate.")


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
    feature_cache: str | None = None


@dataclass(frozen=True)
class Run:
    """Where and for how long to train. These alone may change when a run resumes."""

    epochs: PositiveCount = 10
    epochs_between_evals: PositiveCount = 1
    evals_per_epoch: PositiveCount = 1  # counts only where every epoch is evaluated
    wer_threshold: Annotated[float, Range(0, 10)] | None = None  # insertions can take a WER above 1
    max_minutes: PositiveAmount | None = None
    patience: Count | None = None  # stop once more evaluations than this in a row have not beaten the best
    model_dir: str | None = None
    export_dir: str | None = None
    num_gpus: Annotated[int, Range(-1)] = -1
    threads_per_op: Count = 0  # 0 leaves it to TensorFlow
    piece_gigabytes: PositiveAmount | None = None
    kept_features_gigabytes: Amount = 0  # a training set whose features fit in this is read only once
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

    def applied_to(self, search: Search) -> Search:
        return replace(search, **{key: value for key, value in asdict(self).items() if value is not None})
