"""Where an export may go, and putting it there whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.core.files import nearest_existing
from deep_speech.core.folder import RUN_CONTENTS, read_versioned, write_versioned

CONTENTS = "export.json"  # lists what an export wrote, which is all that a later one may replace


def check_destination(out: Path, *models: Path) -> None:
    """Lets training refuse a bad folder at its start, not at its end."""
    for model in models:
        inside_a_run = any(out.resolve().is_relative_to(model.resolve() / name) for name in RUN_CONTENTS)
        if inside_a_run or model.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"An export to {out} would replace what {model} holds. Give it a folder of its own."
            )
    if nearest_existing(out).is_file():
        raise InputError(f"{out} is a file, or lies under one. Name a new folder for the export.")
    ours = (
        {*read_versioned(out / CONTENTS, "files")["files"], CONTENTS} if (out / CONTENTS).exists() else set()
    )
    if foreign := next((name for name in _files(out) if name not in ours), None):
        raise InputError(
            f"{out} holds {foreign}, which is not part of an export. Name a new or empty folder."
        )


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """Yields a new path. The folder that the block makes there becomes `out`, if the block succeeds."""
    out = out.resolve()
    with tempfile.TemporaryDirectory(dir=nearest_existing(out.parent), prefix=f".{out.name}.") as scratch:
        draft, earlier = Path(scratch) / "draft", Path(scratch) / "earlier"
        yield draft
        write_versioned(draft / CONTENTS, files=sorted(_files(draft)))
        check_destination(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            if out.exists():
                out.rename(earlier)
            draft.rename(out)
        finally:
            if earlier.exists() and not out.exists():
                earlier.rename(out)


def _files(folder: Path) -> Iterator[str]:
    return (path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
