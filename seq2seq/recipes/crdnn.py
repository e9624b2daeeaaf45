"""The CRDNN recipes for LibriSpeech."""

from dataclasses import replace

from deep_speech.core.recipe import Optimizer, Recipe, Run, Tokens
from deep_speech.core.settings import changed
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.recipes import searches
from seq2seq.recipes.inputs import CRDNN_BATCHING, CRDNN_FEATURES, WAVEFORM_CHAIN

CRDNN_1000 = Recipe(
    name="crdnn_1000",
    model=Seq2SeqConfig(
        encoder="crdnn",
        decoder="gru",
        convolutions=(Convolution(128, stride=1), Convolution(256, stride=1)),
        encoder_layers=4,
        width=512,
        dropout=0.15,
        front_end_dropout=0.15,
        ctc_weight=0.5,
        ctc_epochs=5,
        label_smoothing=0.1,
        loss_average="token",
    ),
    seed=2602,
    features=CRDNN_FEATURES,
    tokens=Tokens(kind="unigram", size=1000, layout="shared", longest_piece=10),
    augmentation=WAVEFORM_CHAIN,
    batching=CRDNN_BATCHING,
    optimizer=Optimizer(kind="adadelta", learning_rate=1, schedule="newbob", beta_2=0.95, clip_norm=5),
    search=searches.CRDNN_1000_SEARCH,
    validation=searches.CRDNN_1000_VALIDATION,
    run=Run(epochs=15, checkpoint_minutes=15),
)

CRDNN_1000_SLIGRU = changed(
    CRDNN_1000,
    {"name": "crdnn_1000_sligru", "model": {"rnn_type": "sligru", "ctc_epochs": None}, "batching.size": 24},
)

CRDNN_5000 = changed(
    replace(CRDNN_1000, search=searches.CRDNN_5000_SEARCH, validation=searches.CRDNN_5000_VALIDATION),
    {
        "name": "crdnn_5000",
        "seed": 1986,
        "model": {
            "convolutions": [{"channels": 64, "stride": 1}, {"channels": 128, "stride": 1}],
            "rnn_projection": True,
            "dense_blocks": 1,
            "width": 1024,
            "embedding_size": 1024,
            "ctc_epochs": None,
        },
        "tokens": {"size": 5000, "layout": "separate"},
        "run": {"epochs": 25, "checkpoint_minutes": 25},
    },
)
