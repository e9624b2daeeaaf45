"""The language models. docs/language-models.md describes them."""

from dataclasses import replace

from deep_speech.core.recipe import Batching, Optimizer, Recipe, Run, Tokens
from seq2seq.lm.config import RecurrentLmConfig, TransformerLmConfig

_ADAM = Optimizer(beta_2=0.98, epsilon=1e-9, clip_norm=5)
# A bucket that no shard fills, so that sentences of all lengths meet.
_MIXED = Batching(sortagrad=False, bucket_batches=100_000)

RNN_LM = Recipe(
    name="rnn_lm",
    model=RecurrentLmConfig(),
    seed=2223,
    tokens=Tokens(kind="unigram", size=1000, longest_piece=10),
    batching=replace(_MIXED, size=80),
    optimizer=replace(_ADAM, learning_rate=1e-3, schedule="newbob"),
    run=Run(epochs=20),
)

_WARMUP = 250_000

TRANSFORMER_LM = Recipe(
    name="transformer_lm",
    model=TransformerLmConfig(),
    seed=2223,
    tokens=Tokens(kind="unigram", size=5000, layout="separate", longest_piece=10),
    batching=replace(_MIXED, size=16, joined=8),
    # The classic Noam schedule with a factor of 10, by its peak.
    optimizer=replace(
        _ADAM, learning_rate=10 / (768 * _WARMUP) ** 0.5, schedule="noam", warmup_steps=_WARMUP
    ),
    run=Run(epochs=20),
)

GIGASPEECH_LSTM_LM = Recipe(
    name="gigaspeech_lstm_lm",
    model=RecurrentLmConfig(embedding_size=2024, rnn_size=2024, dense_size=None),
    tokens=Tokens(kind="unigram", size=5000, layout="espnet", normalizer="gigaspeech"),
    # 256 sentences of up to 150 tokens, and fewer of longer ones.
    batching=Batching(size=256, elements=256 * 150 * 5000, sortagrad=False),
    optimizer=Optimizer(kind="sgd", learning_rate=0.1, clip_norm=5),
    run=Run(epochs=40, patience=3),
)

LM_FAST = Recipe(
    name="lm_fast",
    model=RecurrentLmConfig(embedding_size=64, layers=1, rnn_size=256, dense_size=None, dropout=0.3),
    tokens=Tokens(alphabet="data"),
    batching=Batching(size=32, sortagrad=False, bucket_batches=8),
    optimizer=Optimizer(
        kind="muon",
        learning_rate=1e-2,
        warmup_steps=10,
        beta_2=0.98,
        weight_decay=0.1,
        clip_norm=1,
        average_decay=0.99,
    ),
    run=Run(epochs=30, patience=2, threads_per_op=1),
)
