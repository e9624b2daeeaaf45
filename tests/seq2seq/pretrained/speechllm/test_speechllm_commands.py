import numpy as np
import pytest

import deep_speech
from deep_speech.audio.features import extract
from deep_speech.audio.reading import read_audio
from deep_speech.core.model import Batch, Span
from deep_speech.core.settings import changed
from deep_speech.core.tensors import assign_all
from deep_speech.inference.merging import write_self_contained
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.padding import pad
from tests.support import context, data_flags, demo_rows, last_json


def test_a_model_trained_from_the_cache_hears_audio_alike(command, bases, tmp_path):
    rows = [(path, text) for (path, _), text in zip(demo_rows("train", 3), ["Ab, c", "é", "d"], strict=True)]
    data = data_flags(tmp_path, rows[:2], rows[2:])
    extracting = ["extract_features", "--feats_cache_dir=cache"]
    training = ["train", "--recipe=speechllm_ssl_feats", f"--base_model={bases / 'tied'}", *data]
    training += ["--feats_cache_dir=cache", "--train_epochs=1", "--model_dir=run", "--precision=float32"]
    extracting += ["--set=precision=float32"]

    _, output, _ = command(*extracting, "--manifest=train.tsv", f"--ssl_model={bases / 'encoder'}")
    assert last_json(output)["added"] == 2
    status, _, errors = command(*training)
    assert status == 2 and f"lacks the features of 1 utterances, such as {rows[2][0]}" in errors
    _, output, _ = command(*extracting, "--manifest=train.tsv,dev.tsv")
    assert last_json(output)["added"] == 1
    status, _, errors = command(*training)
    assert status == 0, errors

    stored = StoredModel.read("run")
    assert {name.split(".")[0] for name in stored.weights} == {"llm", "projector", "model/markers"}
    assert all(values.any() for name, values in stored.weights.items() if name.endswith("/up"))
    recipe = changed(stored.recipe, {"data.feature_cache": "cache"})
    cache = recipe.model.feature_cache(recipe)
    cached = recipe.model.build(cache.size, stored.tokenizer, "float32", seed=None)
    assign_all({weight.path: weight for weight in cached.weights}, stored.weights, "run")
    (tmp_path / "whole").mkdir()
    write_self_contained(stored, tmp_path / "whole")
    online = deep_speech.load((tmp_path / "whole").rename("moved"), precision="float32")
    assert online.recipe.model.ssl.name == str(tmp_path / "moved" / "ssl")

    tokens = pad([np.array(stored.tokenizer.encode(text), np.int32) for _, text in rows])
    frames = pad([cache.read(Span(path, None, None)) for path, _ in rows])
    waveforms = extract(*pad([read_audio(path, 16000) for path, _ in rows]), recipe.features)
    expected = float(cached.loss(Batch(*frames, *tokens), context()).total)
    assert float(online.model.loss(Batch(*waveforms, *tokens), context()).total) == pytest.approx(
        expected, 1e-5
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--recipe=speechllm_ssl_feats"], "name their folder with --feats_cache_dir"),
        (["--recipe=speechllm_ssl_feats", "--feats_cache_dir=."], "holds no cache.hdf5"),
        (["--recipe=speechllm_ssl_feats", "--set=model.train_encoder=true"], "cannot be trained on cached"),
        (["--recipe=speechllm_e2e", "--ssl_model={bases}/tied"], "is a llama model, which is not supported"),
        (["--recipe=speechllm_e2e", "--ssl_model="], "Name it with --base_model or --ssl_model"),
        (["--recipe=speechllm_e2e", "--ssl_model={bases}/encoder", "--feats_cache_dir=."], "does not apply"),
    ],
)
def test_refusals(command, bases, tmp_path, flags, message):
    flags = [flag.format(bases=bases) for flag in flags]
    status, _, errors = command(
        "train", f"--base_model={bases / 'tied'}", *data_flags(tmp_path, 2, 1), *flags
    )
    assert status == 2 and message in errors
