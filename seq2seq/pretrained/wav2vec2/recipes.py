"""Fine-tuning wav2vec2, HuBERT or WavLM with CTC, and using a CTC checkpoint as it is."""

from dataclasses import replace

from deep_speech.core.recipe import Augmentation, Base, Batching, Features, Optimizer, Recipe, Run, Tokens
from seq2seq.pretrained.wav2vec2.config import Wav2Vec2Config

WAV2VEC2_CTC = Recipe(
    name="wav2vec2_ctc",
    model=Wav2Vec2Config(),
    features=Features(kind="waveform"),
    tokens=Tokens(alphabet="data", labels="verbatim"),
    augmentation=Augmentation(speeds=(0.9, 1, 1.1)),
    batching=Batching(size=8, seconds=60, sortagrad=False, bucket_batches=4, max_utterance_seconds=40),
    # The output layer may start from nothing, so it learns much faster than the encoder.
    optimizer=Optimizer(
        learning_rate=1e-3,
        encoder_learning_rate=5e-5,
        warmup_share=0.05,
        decay_share=0.6,
        beta_2=0.98,
        clip_norm=1,
    ),
    run=Run(epochs=30, patience=8),
)


def untuned(base: Base) -> Recipe:
    return replace(WAV2VEC2_CTC, model=Wav2Vec2Config(base, fine_tuned=False))
