"""Writing a model in a form that can be shipped."""

import shutil
import tempfile
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.core.folder import RUN_CONTENTS, read_versioned, write_versioned
from deep_speech.inference.loading import load
from deep_speech.inference.stored import StoredModel

CONTENTS = "export.json"  # lists what an export wrote, which is all that a later one may replace


def check_destination(out: Path, *models: Path) -> None:
    """Lets training refuse a bad folder at its start, not at its end."""
    for model in models:
        inside_a_run = any(out.resolve().is_relative_to(model.resolve() / name) for name in RUN_CONTENTS)
        if inside_a_run or model.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"An export to {out} would replace what {model} holds. Give it a folder of its own."
            )
    if next(folder for folder in (out, *out.absolute().parents) if folder.exists()).is_file():
        raise InputError(f"{out} is a file, or lies under one. Name a new folder for the export.")
    ours = (
        {*read_versioned(out / CONTENTS, "files")["files"], CONTENTS} if (out / CONTENTS).exists() else set()
    )
    if foreign := sorted(_files(out) - ours):
        raise InputError(
            f"{out} holds {foreign[0]}, which is not part of an export. Name a new or empty folder."
        )


def export(model: Path, out: Path, kind: str = "saved_model") -> None:
    check_destination(out, model.expanduser())
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        draft = Path(scratch) / "export"
        if kind == "folder":
            StoredModel.read(model).write(draft)
        else:
            recognizer = load(model)
            from deep_speech.inference.saved_model import write_saved_model

            write_saved_model(recognizer, draft)
        write_versioned(draft / CONTENTS, files=sorted(_files(draft)))
        check_destination(out)
        if out.exists():
            shutil.rmtree(out)
        draft.rename(out)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
