"""What every pretrained family gets from the shared code, shown on a toy one."""

import functools
import json
import shutil

import ml_dtypes
import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file, save_file

import deep_speech
from deep_speech import InputError
from deep_speech.audio.reading import read_audio
from deep_speech.core import registry
from deep_speech.core.bases import open_base, settled
from deep_speech.core.recipe import Base
from deep_speech.core.settings import changed
from deep_speech.inference.merging import write_self_contained
from deep_speech.inference.stored import StoredModel
from deep_speech.pipeline.dataset import TrainingData
from deep_speech.text.hub_tokenizer import HubTokenizer
from deep_speech.training import settling
from deep_speech.training.corpus import prepare_corpus
from deep_speech.training.identity import Identity
from seq2seq.pretrained.weights import BaseWeights
from tests.seq2seq.pretrained import toy_family
from tests.seq2seq.pretrained.toy_family import CLASSES, END, EVENTS, TOY, save_base
from tests.support import checkpoint, demo_rows, log_records, write_rows

CLIP = demo_rows("dev", 1)[0][0]


@pytest.fixture(scope="module", autouse=True)
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "entry_points", functools.cache(toy_family.with_toy))
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    save_base(folder / "base")
    write_rows(folder / "train.tsv", [(path, "Él, sí.") for path, _ in demo_rows("train", 8)])
    write_rows(folder / "dev.tsv", demo_rows("dev", 2))
    return folder


def train(home, name, changes=None, recipe="toy", **options):
    EVENTS.clear()
    data = {"train_data_dir": str(home / "train.tsv"), "eval_data_dir": str(home / "dev.tsv")}
    options = {"base_model": home / "base"} | options
    return deep_speech.fit(recipe, changes, model_dir=home / name, **data, **options).model_dir


@pytest.fixture(scope="module")
def tuned(home):
    """A run that named its base by a relative path, and what it asked of the family."""
    changes = {"run.evals_per_epoch": 2, "optimizer.warmup_share": 0.5}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        return train(home, "run", changes, base_model="base"), changes, list(EVENTS)


def test_only_trained_weights_are_stored_and_the_base_is_loaded_once(tuned):
    run, _, events = tuned
    stored = StoredModel.read(run)
    assert set(stored.weights) == {"encoder/kernel", "top/kernel"}
    assert {name.partition("/")[2] for name in checkpoint(run)[0]} == set(stored.weights)
    assert [event for event in events if event[0] in ("learned", "built")] == [
        ("learned", 8, 8),
        ("built", "float32"),
    ]
    assert stored.recipe.model.language == "found"
    assert [record["global_step"] for record in log_records(run, "evaluation")] == [2, 4]


def test_a_run_resumes_with_what_it_learned_and_with_its_base_moved(tuned, home):
    run, changes, _ = tuned
    shutil.copytree(run, home / "resumed")
    moved = shutil.copytree(home / "base", home / "elsewhere")
    model = StoredModel.read(train(home, "resumed", changes, base_model=moved, train_epochs=2)).recipe.model
    assert (model.language, model.base.name) == ("found", str(moved))
    assert checkpoint(home / "resumed")[1]["progress"]["step"] == 8
    assert "learned" not in [event[0] for event in EVENTS]

    text = deep_speech.load(home / "resumed").transcribe(CLIP)
    shutil.rmtree(moved)
    with pytest.raises(InputError, match=r"elsewhere, which is gone\. Say where it is now with --base_model"):
        deep_speech.load(home / "resumed")
    assert deep_speech.load(home / "resumed", base_model=home / "base").transcribe(CLIP) == text


def test_other_base_weights_are_refused_everywhere(tuned, home, tmp_path):
    run, changes, _ = tuned
    other = save_base(tmp_path / "other", seed=1)
    with pytest.raises(InputError, match="not those that this model was trained on"):
        deep_speech.load(run, base_model=other)
    with pytest.raises(InputError, match=r"another run, which differs in model\.base\.sha256"):
        train(home, "run", changes, base_model=other)
    with pytest.raises(InputError, match=r"were trained on .*base, not on .*other"):
        train(home, "never", base_model=other, init_from=run)
    with pytest.raises(InputError, match=r"were trained with model\.scale=1"):
        train(home, "never", {"model.scale": 2}, init_from=run)
    with pytest.raises(InputError, match="give it as --base_model"):
        train(home, "never", init_from=other)


def test_a_merged_folder_can_be_moved_and_computes_the_same(tuned, tmp_path):
    write_self_contained(StoredModel.read(tuned[0]), tmp_path / "merged")
    assert str(tmp_path) not in (tmp_path / "merged/recipe.json").read_text()
    moved = (tmp_path / "merged").rename(tmp_path / "moved")
    features = np.random.default_rng(0).standard_normal((1, 3, 80), np.float32)
    merged, original = (deep_speech.load(model, precision="float32").model for model in (moved, tuned[0]))
    assert not merged.weights
    np.testing.assert_allclose(merged(features), original(features), atol=1e-4)


def test_an_untuned_base_transcribes_and_long_audio_is_cut_to_fit(home, command):
    EVENTS.clear()
    recognizer = deep_speech.load(home / "base", language="de", precision="bfloat16")
    assert (recognizer.recipe.model.language, EVENTS) == ("de", [("built", "bfloat16")])
    recognizer = deep_speech.load(home / "base", precision="float32")
    status, output, _ = command("transcribe", f"--model={home / 'base'}", "--precision=float32", CLIP)
    assert (status, output) == (0, recognizer.transcribe(CLIP) + "\n")
    audio = np.resize(read_audio(CLIP, 16000), 35 * 16000)
    EVENTS.clear()
    recognizer.transcribe(audio)
    assert 1500 < max(frames for _, frames in EVENTS) < 3000  # taken whole, it would fill all 3,000


def test_cached_features_replace_the_audio_and_the_encoder_has_its_own_rate(home, tuned):
    rates = {"encoder_learning_rate": 0.001, "average_decay": 0.9}
    run = train(home, "cached", {"model.cached": True, "optimizer": rates}, batch_size=8, init_from=tuned[0])
    assert [event[1] for event in EVENTS if event[0] == "checked"] == [8, 2]
    assert len({event[1] for event in EVENTS if event[0] == "read"}) == 10
    assert {event[1] for event in EVENTS if event[0] == "heard"} == {120}
    # Adam's first step moves every weight by the rate.
    before, after = StoredModel.read(tuned[0]).weights, checkpoint(run)[0]
    moves = [
        np.abs(after[f"weight/{name}/kernel"] - before[f"{name}/kernel"]).max() for name in ("encoder", "top")
    ]
    assert moves == pytest.approx([0.001, 0.01], rel=1e-3)


def test_a_cached_dev_row_that_is_too_long_is_decoded_in_parts(home, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.full(70 * 16000, 0.1), 16000)
    dev = write_rows(tmp_path / "dev.tsv", [(tmp_path / "long.wav", "words")])
    train(home, "long", {"model.cached": True, "data.eval": [dev]}, batch_size=8)
    assert [event[1] for event in EVENTS if event[0] == "heard"] == [120 // 3]


def test_what_does_not_apply_is_refused_before_training(home):
    for flag in ("base_model", "ssl_model", "language", "feats_cache_dir"):
        with pytest.raises(InputError, match=f"--{flag} does not apply to ds2_fast"):
            deep_speech.fit("ds2_fast", demo=True, **{flag: "x"})
    with pytest.raises(InputError, match=r"the model hears at most 0\.2 s at once"):
        train(home, "never", {"model.longest": 0.2})
    with pytest.raises(InputError, match="uses its base model's tokenizer"):
        train(home, "never", tokenizer="x")
    assert not (home / "never").exists()


def test_text_never_becomes_a_special_token(home):
    tokenizer = HubTokenizer.of(open_base(Base(str(home / "base"))), END, END, CLASSES)
    text = "Él <|end|> <|0.00|> 日本"
    ids = tokenizer.encode(text)
    assert len(ids) == len(text.encode())
    assert tokenizer.decode([END, *ids, END + 1]) == text
    assert b"".join(tokenizer.spellings[index] for index in [END, *ids, END + 1]) == text.encode()


def test_shards_of_any_float_type_are_read_and_every_tensor_is_accounted_for(tmp_path):
    folder = save_base(tmp_path / "base")
    head = load_file(folder / "model.safetensors")["toy.head.weight"].astype(ml_dtypes.bfloat16)
    (folder / "model.safetensors").unlink()
    save_file({"toy.head.weight": head}, folder / "1.safetensors")
    save_file({"extra": np.full(2, 0.5, np.float16)}, folder / "2.safetensors")
    places = {"toy.head.weight": "1.safetensors", "extra": "2.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    weights = BaseWeights(open_base(Base(str(folder))), "toy.")
    np.testing.assert_array_equal(weights.take("head.weight", CLASSES, 80), head.astype(np.float32))
    with pytest.raises(InputError, match="no place for: extra"):
        weights.finish()
    with pytest.raises(InputError, match=r"lacks the weight head\.bias"):
        weights.take("head.bias", CLASSES)
    with pytest.raises(InputError, match=r"has the shape \(2,\), not \(3,\)"):
        weights.take("extra", 3)
    assert weights.take("extra", 2).tolist() == [0.5, 0.5]
    weights.finish()
    (folder / "2.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="git lfs pull"):
        BaseWeights(open_base(Base(str(folder))))


def test_scoring_an_average_leaves_the_weights_in_training_alone(home, tuned):
    run, changes, _ = tuned
    plain = checkpoint(run)[0]
    averaged = checkpoint(train(home, "averaged", changes | {"optimizer.average_decay": 0.9}))[0]
    assert not np.array_equal(averaged["average/top/kernel"], plain["weight/top/kernel"])
    np.testing.assert_array_equal(averaged["weight/top/kernel"], plain["weight/top/kernel"])


def test_labels_stay_as_written_and_no_clip_is_stretched_past_the_limit(home):
    rows = [(CLIP, "E\u0301l,  um: sí.")]
    seconds = soundfile.info(CLIP).duration
    data = {"train": str(write_rows(home / "one.tsv", rows)), "eval": str(home / "dev.tsv")}
    changes = {"model.base.name": home / "base", "augmentation.speeds": [0.5], "data": data}
    for longest, heard in ((2.5, 2), (1.5, 1)):
        recipe = settled(changed(TOY, changes | {"model.longest": longest * seconds}))
        corpus = prepare_corpus(recipe)
        ((batch,),) = next(TrainingData(corpus.train, corpus.tokenizer, recipe, 1, 1e9).steps(0)).rounds()
        assert int(batch.lengths[0]) == pytest.approx(100 * heard * seconds, abs=4)
    assert corpus.tokenizer.decode(batch.tokens[0, : batch.token_lengths[0]]) == "Él, um: sí."


def test_a_command_keeps_the_revision_that_its_run_began_with(tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "settled", lambda recipe: recipe)
    recipe = changed(TOY, {"model.base.name": "someone/model", "run.model_dir": tmp_path})
    assert settling.pinned(recipe).model.base.revision is None
    Identity(changed(recipe, {"model.base.revision": "first"}), "", None).write(tmp_path)
    assert settling.pinned(recipe).model.base.revision == "first"
