import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import tensorflow as tf

import deep_speech
from deep_speech.core import registry
from deep_speech.core.recipe import Validation
from deep_speech.core.settings import changed, to_plain
from tests.support import demo_rows, write_rows

# Of the peers' own networks, front end and both output layers included.
PARAMETERS = {
    "crdnn_1000": 119_881_514,
    "crdnn_1000_sligru": 41_189_162,
    "crdnn_5000": 109_069_994,
    "transformer": 71_525_968,
    "bayesspeech": 71_525_968 + 37_794_816,
    "conformer_small": 13_327_296,
    "conformer_large": 105_978_032,
    "branchformer_large": 109_845_680,
    "hyperconformer_8m": 7_924_832,
    "hyperconformer_22m": 21_702_064,
    "hyperbranchformer_13m": 13_216_384,
    "hyperbranchformer_25m": 24_881_072,
    "gigaspeech_conformer": 116_146_960,
    "gigaspeech_e_branchformer": 148_923_152,
}
# A replica costs a trace. These sum statistics or share draws in ways that tests/faults does not reach.
ON_TWO_REPLICAS = ("crdnn_1000_sligru", "gigaspeech_conformer", "gigaspeech_e_branchformer")


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameter_counts_equal_the_published_networks(name):
    recipe = registry.lookup("recipe", name)
    classes = SimpleNamespace(size=recipe.tokens.size, blank=0, start=1, end=2)
    with tf.Graph().as_default():  # so that no variable gets any memory
        model = recipe.model.build(recipe.features.size, classes, "float32", None)
    assert sum(math.prod(weight.shape) for weight in model.trainable_weights) == PARAMETERS[name]


def shrunk(recipe):
    """Smaller and quicker to warm up. Features, tokens, blocks, losses and optimiser stay the recipe's."""
    sizes = {"width": 32, "heads": 2, "encoder_layers": 1, "decoder_layers": 1, "feed_forward": 32}
    sizes |= {"decoder_feed_forward": 32, "gating_size": 32, "kernel_size": 5, "rnn_size": 16}
    sizes |= {"embedding_size": 16, "decoder_size": 32, "location_reach": 5}
    sizes["convolutions"] = [block | {"channels": 4} for block in to_plain(recipe)["model"]["convolutions"]]
    changes = {"model": sizes, "precision": "float32", "tokens.size": 40, "search.beam_size": 2}
    changes["run"] = {"epochs": 400, "epochs_between_evals": 20, "wer_threshold": 0}
    if recipe.optimizer.schedule == "noam":
        changes["optimizer"] = {"warmup_steps": 20, "learning_rate": 0.02, "average_epochs": 0}
    if recipe.optimizer.schedule == "newbob":
        changes["optimizer"] = {"newbob_patience": 20, "epsilon": 1e-4}
    return changed(replace(recipe, validation=Validation()), changes)


@pytest.mark.parametrize("name", [*PARAMETERS, "seq2seq_fast"])
def test_a_shrunk_recipe_overfits_and_reloads(name, tmp_path, monkeypatch):
    if name not in ON_TWO_REPLICAS:
        listed = tf.config.list_logical_devices
        monkeypatch.setattr(tf.config, "list_logical_devices", lambda *kind: listed(*kind)[:1])
    rows = sorted(demo_rows("train", 30), key=lambda row: len(row[1]))[:3]
    manifest, folder = str(write_rows(tmp_path / "rows.tsv", rows)), str(tmp_path / "run")
    recipe = shrunk(registry.lookup("recipe", name))
    result = deep_speech.fit(recipe, train_data_dir=manifest, eval_data_dir=manifest, model_dir=folder)
    assert result.reached
    recognizer = deep_speech.load(folder)
    assert [recognizer.transcribe(path).lower() for path, _ in rows] == [text for _, text in rows]
