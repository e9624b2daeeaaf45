"""The languages of a training set's recordings, by the base model alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import tensorflow as tf

from deep_speech.audio.features import extract
from deep_speech.core.recipe import Recipe, TrainingSample
from deep_speech.pipeline.padding import pad
from seq2seq.pretrained.whisper.config import WhisperConfig
from seq2seq.pretrained.whisper.model import Whisper


def detect_languages(recipe: Recipe, sample: TrainingSample) -> Iterator[str]:
    config = replace(cast(WhisperConfig, recipe.model), trained="nothing", context="short")
    codes = {token: code for code, token in config.checkpoint.specials.languages.items()}
    with tf.device("CPU"):  # a GPU's memory is kept for training
        model = Whisper(config, sample.tokenizer, "float32", seed=None)
        for samples in sample.recordings:
            audio, counts = map(tf.constant, pad([samples]))
            features = extract(audio, counts, recipe.features, None)
            yield codes[int(model.detect(model.encode(*features))[0])]
