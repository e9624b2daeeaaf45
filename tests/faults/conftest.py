import functools
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from deep_speech.audio.reading import read_audio
from deep_speech.core.bases import settled
from deep_speech.core.settings import changed
from deep_speech.inference import loading
from deep_speech.training.options import resolve_recipe
from deep_speech.training.recognition import Recognition
from deep_speech.training.step import TrainingStep
from tests.faults.families import training, write_recipes
from tests.inference.exports.tiny import random_model
from tests.support import demo_rows, write_rows

WORDS = ["go", "up", "no", "it's", "für", "we", "an", "to", "nan", "null"]


@pytest.fixture(scope="session")
def recipes(tmp_path_factory):
    write_recipes(folder := tmp_path_factory.mktemp("recipes"))
    return folder


@pytest.fixture(scope="session")
def rows(tmp_path_factory):
    """A hundred (path, transcript) pairs. No two are alike in length or text, and the paths have accents."""
    folder = tmp_path_factory.mktemp("clips") / "mes données"
    folder.mkdir()
    speech = np.concatenate([read_audio(path, 16000) for path, _ in demo_rows("train", 6)])
    texts = [f"{first} {second}" for first in WORDS for second in WORDS]
    paths = [folder / f"prise n°{row}.wav" for row in range(len(texts))]
    for row, path in enumerate(paths):
        soundfile.write(path, speech[3000 + 500 * row :][: 10_000 + 61 * row], 16000)
    return list(zip(paths, texts, strict=True))


@pytest.fixture(scope="session")
def model_of(recipes, tmp_path_factory):
    """From a family to a model folder with random weights, which hears something different in each clip."""

    @functools.cache
    def write(family):
        recipe = resolve_recipe(recipes / f"{family}.yaml", {}, {})
        search = {"beam_size": 2, "max_length_ratio": 0.1, "min_length_ratio": 0.05}  # short, and never empty
        model = random_model(settled(changed(recipe, {"search": search})), subwords=family == "gru")
        model.write(folder := tmp_path_factory.mktemp(family))
        return folder

    return write


@pytest.fixture(scope="session")
def _started():
    return {}


@pytest.fixture
def recognizers(_started, monkeypatch):
    """By folder. A verb reuses the network that an earlier one traced, with the search of its own flags."""
    start = loading.start_recognizer

    def start_once(stored, source, precision="auto"):
        if str(source) not in _started:
            _started[str(source)] = start(stored, source, "float32")
        _started[str(source)].recipe = stored.recipe
        return _started[str(source)]

    monkeypatch.setattr(loading, "start_recognizer", start_once)
    return loading.load


class _FirstStep(BaseException):
    pass


@pytest.fixture
def before_step_1(command, recipes, monkeypatch, capsys, tmp_path):
    """Runs `train` into the folder `run`, up to its first step, whose one batch holds every usable row."""
    found, build = SimpleNamespace(), Recognition.build

    def building(task, precision):
        found.stored, found.build = task.stored({}, None), lambda: build(task, precision)
        return build(task, precision)

    def stepping(step, rounds, *others):
        found.pieces = [piece for pieces in rounds for piece in pieces]
        raise _FirstStep

    def run(family, train, dev, *changes):
        manifests = (
            write_rows(tmp_path / name, rows) for name, rows in (("train.tsv", train), ("dev.tsv", dev))
        )
        whole = ("batching.size=999", "batching.seconds=null")
        with pytest.raises(_FirstStep):
            pytest.fail(command(*training(family, recipes, *manifests, "run", *whole, *changes))[2])
        found.errors, found.skipped = (
            capsys.readouterr().err,
            (tmp_path / "run/skipped.txt").read_text("utf-8"),
        )
        found.labels = [
            found.stored.tokenizer.decode(tokens[:count].tolist()).strip()
            for piece in found.pieces
            for tokens, count in zip(piece.tokens.numpy(), piece.token_lengths.numpy(), strict=True)
        ]
        return found

    monkeypatch.setattr(Recognition, "build", building)
    monkeypatch.setattr(TrainingStep, "__call__", stepping)
    return run
