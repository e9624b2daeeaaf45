"""The Whisper recipes: two for a user's own audio, and their published counterparts."""

from dataclasses import replace

from deep_speech.core.recipe import (
    Base,
    Batching,
    Features,
    Optimizer,
    Recipe,
    Run,
    Search,
    Tokens,
    Validation,
)
from seq2seq.pretrained.whisper.config import WhisperConfig

_OWN_AUDIO = WhisperConfig(trained="decoder", training_context="short", suppress=False)

WHISPER = Recipe(
    name="whisper",
    model=_OWN_AUDIO,
    features=Features(kind="whisper", window_ms=25, normalization="none"),
    tokens=Tokens(labels="verbatim"),
    batching=Batching(size=16, sortagrad=False, bucket_batches=4),
    optimizer=Optimizer(
        learning_rate=5e-5, warmup_share=0.1, decay_share=0.9, beta_2=0.98, weight_decay=0.01, clip_norm=1
    ),
    search=Search(length_normalization=True),
    run=Run(epochs=4, patience=1),
)
WHISPER_LORA = replace(
    WHISPER,
    name="whisper_lora",
    model=replace(_OWN_AUDIO, trained="lora"),
    optimizer=replace(WHISPER.optimizer, learning_rate=1e-3),
)

_PUBLISHED = WhisperConfig(Base("openai/whisper-medium.en"), "decoder", language="en", leading_space=False)

WHISPER_LIBRISPEECH = replace(
    WHISPER,
    name="whisper_librispeech",
    model=_PUBLISHED,
    seed=1986,
    tokens=Tokens(normalizer="whisper"),
    batching=Batching(size=16, order="ascending"),
    optimizer=Optimizer(
        learning_rate=1e-5,
        schedule="noam",
        warmup_steps=500,
        weight_decay=0.01,
        decay_vectors=True,
        clip_norm=2,
    ),
    search=Search(beam_size=8, length_normalization=True, end_threshold=1.5),
    validation=Validation(beam_size=1),
    run=Run(epochs=1),
)
WHISPER_LORA_LIBRISPEECH = replace(
    WHISPER_LIBRISPEECH,
    name="whisper_lora_librispeech",
    model=replace(_PUBLISHED, base=Base("openai/whisper-small.en"), trained="lora", lora_alpha=1),
    batching=Batching(size=2, joined=8, order="ascending"),
    run=Run(epochs=1, checkpoint_minutes=1),
)


def untuned(base: Base) -> Recipe:
    """A checkpoint as it is."""
    return replace(WHISPER, model=WhisperConfig(base))
