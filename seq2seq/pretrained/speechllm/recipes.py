"""The SpeechLLM recipes: two for a user's own audio, and their published counterparts."""

from dataclasses import replace

from deep_speech.core.recipe import Base, Batching, Features, Optimizer, Recipe, Run, Search, Tokens
from seq2seq.pretrained.speechllm.config import SpeechLlmConfig

_OWN_AUDIO = SpeechLlmConfig()
_FROM_THE_CACHE = Base("")

SPEECHLLM_E2E = Recipe(
    name="speechllm_e2e",
    model=_OWN_AUDIO,
    features=Features(kind="waveform"),
    tokens=Tokens(labels="verbatim"),
    batching=Batching(size=8, sortagrad=False, bucket_batches=8),
    optimizer=Optimizer(
        learning_rate=1e-3,
        encoder_learning_rate=2e-5,
        warmup_share=0.03,
        decay_share=0.7,
        beta_2=0.98,
        clip_norm=1,
    ),
    search=Search(length_normalization=True),
    run=Run(epochs=8, patience=3),
)
SPEECHLLM_SSL_FEATS = replace(
    SPEECHLLM_E2E, name="speechllm_ssl_feats", model=replace(_OWN_AUDIO, ssl=_FROM_THE_CACHE, cached=True)
)

_PUBLISHED = SpeechLlmConfig(
    base=Base("meta-llama/Llama-3.2-1B"),
    ssl=Base("microsoft/wavlm-large"),
    ssl_depth=1,
    memory_gigabytes=0,
    projector="plain",
    shorten=False,
    dropout=0,
    leading_space=False,
    lora_alpha=1,
)

SPEECHLLM_E2E_LIBRISPEECH = replace(
    SPEECHLLM_E2E,
    name="speechllm_e2e_librispeech",
    model=_PUBLISHED,
    seed=3407,
    tokens=Tokens(labels="verbatim", normalizer="none"),
    batching=Batching(size=256, seconds=400, buckets=200, joined=5, sortagrad=False),
    optimizer=Optimizer(
        learning_rate=5e-4,
        schedule="epoch_linear",
        final_learning_rate=1e-5,
        encoder_learning_rate=2e-5,
        encoder_schedule="newbob",
        newbob_patience=1,
        clip_norm=1,
    ),
    run=Run(epochs=1, checkpoint_minutes=15),
)
SPEECHLLM_SSL_FEATS_LIBRISPEECH = replace(
    SPEECHLLM_E2E_LIBRISPEECH,
    name="speechllm_ssl_feats_librispeech",
    model=replace(_PUBLISHED, ssl=_FROM_THE_CACHE, cached=True),
)
