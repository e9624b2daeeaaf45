"""The Transformer family for LibriSpeech. A batch is the published budget times its GPUs and accumulation."""

from dataclasses import replace

from deep_speech.core.recipe import Optimizer, Recipe, Run, Tokens
from deep_speech.core.settings import changed
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.recipes import inputs
from seq2seq.recipes.searches import LIBRISPEECH_SEARCH, LIBRISPEECH_VALIDATION

CONFORMER_SMALL = Recipe(
    name="conformer_small",
    model=Seq2SeqConfig(),
    seed=7775,
    features=inputs.LIBRISPEECH_FEATURES,
    tokens=Tokens(kind="unigram", size=5000, layout="separate", longest_piece=10),
    augmentation=inputs.LIBRISPEECH_MASKS,
    batching=inputs.dynamic_batches(900),
    optimizer=Optimizer(
        learning_rate=1e-3,
        schedule="noam",
        warmup_steps=25_000,
        beta_2=0.98,
        epsilon=1e-9,
        clip_norm=5,
        average_epochs=10,
    ),
    search=LIBRISPEECH_SEARCH,
    validation=LIBRISPEECH_VALIDATION,
    run=Run(epochs=110, epochs_between_evals=10),
)

_WIDE = {"width": 512, "decoder_layers": 6, "feed_forward": 2048, "decoder_feed_forward": 2048}

TRANSFORMER = replace(
    CONFORMER_SMALL,
    name="transformer",
    model=Seq2SeqConfig(
        encoder="transformer",
        mixer="absolute",
        convolutions=(Convolution(64, 5), Convolution(64, 5), Convolution(64, 1, 1, shortcut=True)),
        **_WIDE,  # type: ignore[arg-type]
    ),
    seed=74443,
    batching=inputs.dynamic_batches(600, joined=4),
    run=Run(epochs=100, epochs_between_evals=10, checkpoint_minutes=30),
)

BAYESSPEECH = changed(
    replace(TRANSFORMER, name="bayesspeech", batching=inputs.dynamic_batches(600)),
    {"model.bayesian": True, "model.dropout": 0, "run.epochs": 30},
)

_LARGE = changed(
    replace(CONFORMER_SMALL, seed=3407, features=inputs.LARGE_FEATURES),
    {
        "model": _WIDE | {"heads": 8, "label_smoothing": 0.1},
        "optimizer": {"learning_rate": 8e-4, "weight_decay": 0.01, "decay_vectors": True},
        "run.epochs": 120,
    },
)

CONFORMER_LARGE = changed(
    replace(
        _LARGE,
        name="conformer_large",
        augmentation=inputs.LATE_LIBRISPEECH_MASKS,
        batching=inputs.dynamic_batches(150, joined=4, cap=256),
    ),
    {"model.mixer": "rotary", "optimizer.warmup_steps": 50_000},
)

BRANCHFORMER_LARGE = changed(
    replace(_LARGE, name="branchformer_large", batching=inputs.dynamic_batches(500, joined=4)),
    {"model.encoder": "branchformer", "model.encoder_layers": 18, "optimizer.warmup_steps": 30_000},
)

HYPERCONFORMER_8M = replace(
    CONFORMER_SMALL,
    name="hyperconformer_8m",
    model=Seq2SeqConfig(
        mixer="hyper", heads=8, encoder_layers=10, feed_forward=576, decoder_feed_forward=576
    ),
    batching=inputs.dynamic_batches(600),
)

HYPERCONFORMER_22M = changed(
    HYPERCONFORMER_8M,
    {
        "name": "hyperconformer_22m",
        "model": {"width": 256, "feed_forward": 1024, "decoder_feed_forward": 1024},
    },
)

HYPERBRANCHFORMER_13M = changed(
    replace(HYPERCONFORMER_8M, name="hyperbranchformer_13m", batching=inputs.dynamic_batches(600, joined=3)),
    {
        "model": {"encoder": "branchformer", "decoder_feed_forward": 2048, "label_smoothing": 0.1},
        "run.epochs_between_evals": 30,
    },
)

HYPERBRANCHFORMER_25M = changed(HYPERBRANCHFORMER_13M, {"name": "hyperbranchformer_25m", "model.width": 256})
