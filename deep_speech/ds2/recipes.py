"""The DeepSpeech2 recipes."""

from deep_speech.core.recipe import Augmentation, Batching, Features, Optimizer, Recipe, Run, Tokens
from deep_speech.ds2.config import Convolution, Ds2Config

# The reference system: every default is its own.
DS2 = Recipe(name="ds2", model=Ds2Config())

DS2_FAST = Recipe(
    name="ds2_fast",
    model=Ds2Config(
        convolutions=(Convolution(16, (5, 5), (2, 2)), Convolution(32, (5, 5), (2, 2))),
        rnn_hidden_size=192,
        rnn_hidden_layers=3,
        batch_norm_momentum=0.95,
        dropout=0.05,
        residual=True,
        blank_bias=3,
    ),
    features=Features(kind="log_mel", window_ms=25, mel_bands=64),
    tokens=Tokens(alphabet="data"),
    augmentation=Augmentation(
        time_stretch=0.15,
        stretch_per="batch",
        frequency_warp=0.08,
        frequency_masks=2,
        frequency_mask_bands=10,
        time_masks_per_second=0.75,
        time_mask_frames=12,
        ramp_steps=1500,
    ),
    batching=Batching(size=16, bucket_batches=2),
    optimizer=Optimizer(
        kind="muon",
        learning_rate=1.3e-2,
        warmup_steps=20,
        hold_steps=150,
        decay_share=0.5,
        beta_1=0.8,
        beta_2=0.95,
        weight_decay=0.05,
        muon_filters=True,
        clip_norm=5,
        average_decay=0.995,
    ),
    run=Run(epochs=100, threads_per_op=1, kept_features_gigabytes=1),
)
