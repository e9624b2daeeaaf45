"""The two GigaSpeech recipes."""

from deep_speech.core.recipe import Optimizer, Recipe, Run, Tokens
from deep_speech.core.settings import changed
from seq2seq.config import Convolution, Seq2SeqConfig
from seq2seq.recipes.inputs import GIGASPEECH_BATCHING, GIGASPEECH_FEATURES, GIGASPEECH_MASKS
from seq2seq.recipes.searches import GIGASPEECH_SEARCH

GIGASPEECH_CONFORMER = Recipe(
    name="gigaspeech_conformer",
    model=Seq2SeqConfig(
        conventions="espnet",
        convolutions=(Convolution(512), Convolution(512)),
        width=512,
        heads=8,
        decoder_layers=6,
        feed_forward=2048,
        decoder_feed_forward=2048,
        label_smoothing=0.1,
    ),
    features=GIGASPEECH_FEATURES,
    tokens=Tokens(kind="unigram", size=5000, layout="espnet", normalizer="gigaspeech"),
    augmentation=GIGASPEECH_MASKS,
    batching=GIGASPEECH_BATCHING,
    optimizer=Optimizer(
        learning_rate=1.5e-3, schedule="noam", warmup_steps=25_000, clip_norm=5, average_epochs=10
    ),
    search=GIGASPEECH_SEARCH,
    run=Run(epochs=20),
)

GIGASPEECH_E_BRANCHFORMER = changed(
    GIGASPEECH_CONFORMER,
    {
        "name": "gigaspeech_e_branchformer",
        "model": {
            "encoder": "e_branchformer",
            "encoder_layers": 17,
            "feed_forward": 1024,
            "encoder_layer_drop": 0.1,
            "decoder_layer_drop": 0.2,
        },
        "run.epochs": 30,
    },
)
