import json

import pytest

from deep_speech.core import registry, settings
from deep_speech.core.errors import InputError
from deep_speech.ds2.recipes import DS2, DS2_FAST
from deep_speech.text.yaml_values import parse_changes
from deep_speech.training.options import OPTIONS, resolve_recipe


@pytest.mark.parametrize("name", registry.names("recipe"))
def test_a_recipe_survives_json(name):
    recipe = registry.lookup("recipe", name)
    assert settings.from_plain(json.loads(json.dumps(settings.to_plain(recipe)))) == recipe


def test_the_defaults_are_the_reference_systems():
    flat = settings.flatten(settings.to_plain(resolve_recipe(None, {}, {})))
    expected = {
        "batch_size": 128, "num_gpus": -1, "train_epochs": 10, "epochs_between_evals": 1, "seed": 1,
        "sample_rate": 16000, "window_ms": 20, "stride_ms": 10, "sortagrad": True, "rnn_hidden_size": 800,
        "rnn_hidden_layers": 5, "rnn_type": "gru", "is_bidirectional": True, "use_bias": True,
        "learning_rate": 5e-4, "wer_threshold": None,
    }  # fmt: skip
    assert {name: flat[OPTIONS[name].key] for name in expected} == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_set_beats_flags_which_beat_the_file_which_beats_its_parent(tmp_path, encoding):
    (tmp_path / "base.yaml").write_text("parent: ds2_fast\nseed: 5\noptimizer:\n  learning_rate: 5e-4\n")
    text = "parent: base.yaml\r\nmodel:\r\n  dropout: 0.3\r\n  rnn_hidden_size: 1\r\nbatching.size: 1\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    options = {"rnn_hidden_size": 2, "batch_size": 2, "rnn_type": "LSTM"}
    recipe = resolve_recipe(tmp_path / "mine.yaml", options, parse_changes(["batching.size=3"]))
    assert (recipe.name, recipe.seed, recipe.optimizer.learning_rate) == ("mine", 5, 5e-4)
    assert (recipe.model.dropout, recipe.model.rnn_hidden_size, recipe.batching.size) == (0.3, 2, 3)
    assert (recipe.model.rnn_type, recipe.augmentation) == ("lstm", DS2_FAST.augmentation)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("model:\n\xa0\xa0dropout:\xa00.3", "model.dropout", 0.3),
        ("model:\n  # dropout: 0.3\nseed: 010", "seed", 10),
        ("model.use_bias: No", "model.use_bias", False),
        ("run.model_dir: 2024-01-05", "run.model_dir", "2024-01-05"),
        ("run.model_dir: 1.10", "run.model_dir", "1.10"),
        ("search.hotwords: [007, no]", "search.hotwords", ("007", "no")),
        ("optimizer.warmup_steps: 25_000", "optimizer.warmup_steps", 25000),
    ],
)
def test_a_recipe_as_people_type_it(tmp_path, text, key, value):
    (tmp_path / "mine.yaml").write_text(f"parent: ds2\n{text}\n", "utf-8")
    assert settings.flatten(settings.to_plain(resolve_recipe(tmp_path / "mine.yaml", {}, {})))[key] == value


def test_keywords_take_manifests_as_the_flags_do():
    assert resolve_recipe(None, {"train_data_dir": "a.tsv,b.tsv"}, {}).data.train == ("a.tsv", "b.tsv")


def test_the_demo_has_defaults_that_flags_override():
    demo = resolve_recipe(None, {"demo": True}, {})
    assert (demo.name, demo.run.wer_threshold) == ("ds2_fast", 0.23)
    assert resolve_recipe("ds2", {"demo": True, "wer_threshold": 0}, {}).run.wer_threshold == 0


def test_a_threshold_evaluates_every_epoch_unless_told_otherwise():
    typed = [{}, {"wer_threshold": 0}, {"demo": True}, {"wer_threshold": 0.2, "epochs_between_evals": 3}]
    recipes = [resolve_recipe("conformer_small", options, {}) for options in typed]
    assert [recipe.run.epochs_between_evals for recipe in recipes] == [10, 1, 1, 3]


def test_a_typed_beam_size_serves_validation_too():
    recipe = resolve_recipe("conformer_small", {"beam_size": 1}, {})
    assert recipe.search.beam_size == recipe.validation.applied_to(recipe.search).beam_size == 1


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.dropot=0.1", "Did you mean 'model.dropout'"),
        ("learning_rate=0.1", "Did you mean 'optimizer.learning_rate'"),
        ("batching.size=many", "batching.size must be a whole number"),
        ("batching.size=2.5", "whole number"),
        ("batching.size=true", "whole number"),
        ("batching.size=0", "at least 1"),
        ("run.wer_threshold=23", "between 0 and 10"),
        ("optimizer.learning_rate=.nan", "must be a number"),
        ("model.rnn_type=gruu", "Did you mean 'gru'"),
        ("model.use_bias=3", "true or false"),
        ("model.convolutions=[{channels: 2}]", "lacks the key"),
        ("model.convolutions=[{channels: 2, kernel: 3, stride: [1, 1]}]", "a list of 2"),
        ("features.stride_ms=30", "may not exceed window_ms"),
        ("features.max_frequency=9000", "half the sample rate"),
        ("search.beam_size=100000", "between 1 and"),
        ("model=wide", "model is a section"),
        ("batching.size=1e300", "whole number"),
        ('run.model_dir="a\\0"', "must be text"),
        ("seed", "has no value"),
        ("seed=[", "not valid YAML"),
    ],
)
def test_a_bad_change_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        resolve_recipe(DS2, {}, parse_changes([assignment]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 2", "must name the recipe"),
        ("parent: mine.yaml", "its own ancestor"),
        ("parent: ds2_fats", "Did you mean 'ds2_fast'"),
        ("parent: ds2\nmodel:\n\tdropout: 0", "line 3, column 1.*spaces, not tabs"),
        ("parent: ds2\nmodel: &a {model: *a}", "over the limit"),
        ("parent: ds2\nseed: 1\nseed: 2", "duplicate key"),
        ("parent: ds2\nseed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_bad_recipe_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve_recipe(tmp_path / "mine.yaml", {}, {})
