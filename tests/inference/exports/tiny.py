"""Models of every family with random weights, so that each hears something different in each clip."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from deep_speech.audio.statistics import Statistics
from deep_speech.core.bases import settled
from deep_speech.core.recipe import Features, Recipe, Search, Tokens
from deep_speech.core.settings import changed
from deep_speech.inference.stored import StoredModel
from deep_speech.text.tokenizers import train_tokenizer
from seq2seq.lm.config import RecurrentLmConfig
from tests.seq2seq.small import CONFIG
from tests.support import demo_rows

LM = Recipe("lm", RecurrentLmConfig(0, 4, 1, 4, None))
FUSED = Search(beam_size=3, ctc_weight=0.3, lm_weight=0.5, length_normalization=True)
MELS = Features(kind="log_mel", mel_bands=12)


def attention_recipe(search=FUSED, features=MELS, **changes):
    config = replace(CONFIG, **{"encoder": "transformer", "mixer": "absolute", "decoder_layers": 1} | changes)
    return Recipe("tiny", config, features=features, search=search)


def pretrained_recipe(recipe, family, folder, changes=(), **bases):
    """`bases` gives the config's fields the names of the family's fixtures, which go into `folder`."""
    archive = Path(__file__).parents[2] / "seq2seq/pretrained" / family / "fixtures.tar.xz"
    shutil.unpack_archive(archive, folder, filter="data")
    names = {f"model.{key}.name": str(folder / name) for key, name in bases.items()}
    return settled(changed(recipe, names | dict(changes)))


def random_model(recipe, subwords=False):
    texts = [text for _, text in demo_rows("train", 100)]
    tokens = Tokens(kind="unigram", size=45, layout="separate") if subwords else Tokens()
    tokenizer = recipe.model.tokenizer() or train_tokenizer(texts, tokens)
    bands = recipe.features.size
    statistics = Statistics(np.full(bands, -9, np.float32), np.full(bands, 4, np.float32))
    return replace(
        _with_random_weights(recipe, tokenizer),
        statistics=statistics if recipe.features.normalization == "global" else None,
        lm=_with_random_weights(LM, tokenizer) if recipe.search.lm_weight else None,
    )


def _with_random_weights(recipe, tokenizer):
    model, random = (
        recipe.model.build(recipe.features.size, tokenizer, "float32", 1),
        np.random.default_rng(0),
    )
    weights = {
        weight.path: weight.numpy()
        + np.float32((weight.trainable and weight.ndim > 1) * random.normal(0, 0.3, weight.shape))
        for weight in model.weights
    }
    return StoredModel(recipe, tokenizer, weights)
