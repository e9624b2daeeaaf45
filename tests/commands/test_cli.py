import inspect
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import deep_speech
from deep_speech.core import registry
from tests.support import demo_rows, last_json

ROOT = Path(__file__).parents[2]
SCRIPTS = [*ROOT.glob("deep_speech/[a-z]*.py"), ROOT / "data" / "download.py", ROOT / "data" / "prepare.py"]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_each_script_shows_its_help_without_slow_imports(script):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", script, "--help"], capture_output=True, text=True
    )
    assert process.stdout.startswith(f"deep-speech {script.stem}: ")
    assert not any(f" {module}\n" in process.stderr for module in ("tensorflow", "pandas", "numpy"))


def test_no_module_beside_the_scripts_hides_a_standard_one():
    assert not {path.stem for path in (ROOT / "deep_speech").iterdir()} & sys.stdlib_module_names - {
        "__main__"
    }


def test_each_public_name_is_there_and_no_submodule_can_take_its_place():
    assert not {path.stem for path in (ROOT / "deep_speech").iterdir()} & {*deep_speech.__all__}
    assert [getattr(deep_speech, name).__name__ for name in deep_speech.__all__] == deep_speech.__all__
    functions = filter(inspect.isfunction, (getattr(deep_speech, name) for name in deep_speech.__all__))
    assert all(inspect.signature(function).parameters for function in functions)


def test_the_overview_lists_every_verb(command):
    status, output, _ = command("--help")
    assert status == 0
    assert all(f"  {verb} " in output for verb in registry.names("verb"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "Did you mean 'train'"),
        (["train", "--batch_sise=3"], "batch_size"),
        (["train", "--batch_size=many"], "batch_size"),
        (["train", "data.tsv"], "takes only flags"),
        (["train", "--demo", "--train_data_dir=x.tsv"], "its own data"),
        (["train", "--train_data_dir=gone.tsv"], "gone.tsv"),
        (["train", "--demo", "--export_dir=."], "a folder of its own"),
        (["train", "--demo", "--model_dir=a", "--export_dir=a/best"], "a folder of its own"),
        (["train", "--demo", "--model_dir=gs://bucket/run"], "local folder"),
        (["evaluate", "--model=x"], "needs --manifest"),
        (["transcribe", "--model=gone", str(demo_rows("dev", 1)[0][0])], "gone is not a folder"),
        (["transcribe", "--model=gone"], "Name audio files"),
    ],
)
def test_bad_input_is_status_2_with_its_cause_and_leaves_nothing_behind(command, arguments, message):
    status, output, errors = command(*arguments)
    assert (status, output) == (2, "")
    assert message in errors
    assert not list(Path().iterdir())


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    shutil.copytree(
        ROOT / "deep_speech", tmp_path / "deep_speech", ignore=shutil.ignore_patterns("__pycache__")
    )
    expected = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_a_tilde_is_the_home_folder_or_else_part_of_a_name(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    for path in (tmp_path / "~notes.trn", home / "hyp.trn"):
        path.write_text("go left (a)\n")
    status, output, _ = command("score", "--ref=~notes.trn", "--hyp=~/hyp.trn")
    assert (status, last_json(output)["wer"]) == (0, 0)
    for verb, flag in (("train", "--train_data_dir="), ("check", ""), ("report", "")):
        status, _, errors = command(verb, f"{flag}~nobody-at-all/x")
        assert (status, "~nobody-at-all/x" in errors) == (2, True)


def test_every_path_is_expanded_by_user_path():
    sources = [path for package in ("deep_speech", "seq2seq") for path in (ROOT / package).rglob("*.py")]
    assert not [path for path in sources if ".expanduser()" in path.read_text("utf-8")]
