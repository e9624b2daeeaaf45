"""`report_data.json`: what a page needs to know about an evaluation, besides its two trn files."""

import json
from pathlib import Path
from typing import NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.core.files import write_text
from deep_speech.scoring.origins import Origin
from deep_speech.scoring.rates import Scores
from deep_speech.scoring.transcripts import pairing_id

NOTES = "report_data.json"
VERSION = 1


class Notes(NamedTuple):
    name: str  # of the set
    system: str = ""  # what was scored, where the folder does not tell
    normalizer: str = ""
    origins: dict[str, Origin] | None = None  # by the id that `read_transcripts` gives


def write_notes(scores: Scores, folder: Path, name: str, system: str) -> None:
    origins = dict(zip(scores.ids, scores.origins, strict=True)) if scores.origins else {}
    notes = Notes(name, system, scores.normalizer, origins)
    write_text(folder / NOTES, json.dumps({"format_version": VERSION, **notes._asdict()}) + "\n")


def read_notes(folder: Path) -> Notes:
    """Earlier releases left none, and their folders tell only the set's name."""
    if not (path := folder / NOTES).exists():
        names = sorted(file.stem.removeprefix("wer_") for file in folder.glob("wer_*.txt"))
        return Notes(", ".join(names) or folder.resolve().name)
    try:
        content = json.loads(path.read_bytes())
        if content.pop("format_version") > VERSION:
            raise InputError(f"{path} is from a later release. Upgrade deep-speech.")
        origins = {pairing_id(name): Origin(*row) for name, row in content["origins"].items()}
        return Notes(**content | {"origins": origins})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). Evaluate again, or remove it.") from error
