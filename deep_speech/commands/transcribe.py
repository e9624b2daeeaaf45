"""Turn audio files, or folders of them, into text.

Prints one line for each file, in the order given. With several files, a txt line is the path, a tab and
the text. A file that cannot be read is named, the others still get their text, and the status is 2.

  deep-speech transcribe --model=runs/my-run interview.m4a recordings/
"""

from __future__ import annotations

import json
import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from deep_speech.commands.cli import BAD_INPUT
from deep_speech.commands.model_flags import define_decoding_flags, define_model_flag, read_model
from deep_speech.core.errors import InputError
from deep_speech.core.files import write_text

if TYPE_CHECKING:
    import numpy as np

    from deep_speech.inference.transcripts import Transcript

logger = logging.getLogger(__name__)

TAKES_FILES = True
REQUIRED = ("model",)


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    flags.DEFINE_enum(
        "format", "txt", ["txt", "json"], "Plain text, or JSON with `file` and `text`.", flag_values=values
    )
    text = "Write one file for each recording into this folder instead of printing. None is ever replaced."
    flags.DEFINE_string("out", None, text, flag_values=values)
    define_decoding_flags(values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.audio.reading import read_audio
    from deep_speech.inference.loading import start_recognizer
    from deep_speech.inference.transcripts import TRUNCATION

    if not files:
        raise InputError("Name the audio files or folders to transcribe, after the flags.")
    if values.nbest and values.format != "json":
        raise InputError("Plain text has room for one text a file. Add --format=json to --nbest.")
    found = [item for name in files for item in _audio_in(Path(name).expanduser())]
    targets = _targets(found, Path(values.out).expanduser(), values.format) if values.out else {}
    is_one_file = len(files) == 1 and not Path(files[0]).expanduser().is_dir()
    recognizer = start_recognizer(read_model(values), values.model, values.precision)
    waiting: deque[Path] = deque()
    failures = []

    def readable() -> Iterator[np.ndarray]:
        for path, _ in found:
            try:
                samples = read_audio(path, recognizer.sample_rate)
            except InputError as error:
                logger.error("%s", error)
                failures.append(path)
            else:
                waiting.append(path)
                yield samples

    results = recognizer.decode_each(readable(), batch_size=values.batch_size, nbest=values.nbest or 1)
    for transcripts in results:
        path = waiting.popleft()
        if transcripts[0].truncated:
            logger.warning(f"{path} {TRUNCATION}.")
        line = _json_line(path, transcripts, values.nbest) if values.format == "json" else transcripts[0].text
        if targets:
            write_text(targets[path], line + "\n")
        else:
            print(line if is_one_file or values.format == "json" else f"{path}\t{line}", flush=True)
    return BAD_INPUT if failures else 0


def _json_line(path: Path, transcripts: list[Transcript], nbest: int | None) -> str:
    fields: dict[str, object] = {"file": str(path), "text": transcripts[0].text}
    if transcripts[0].truncated:
        fields["truncated"] = True
    if nbest:
        fields["nbest"] = [transcript._asdict() for transcript in transcripts]
    return json.dumps(fields, ensure_ascii=False)


def _audio_in(path: Path) -> list[tuple[Path, Path]]:
    """Each recording, with the name under which its text is written."""
    from deep_speech.audio.reading import AUDIO_SUFFIXES

    if not path.is_dir():
        return [(path, Path(path.name))]
    names = sorted(
        file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES
    )
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not visible:
        raise InputError(f"{path} holds no audio files. Name a file itself if its ending is unusual.")
    return [(path / name, name) for name in visible]


def _targets(found: list[tuple[Path, Path]], out: Path, suffix: str) -> dict[Path, Path]:
    sources: dict[Path, Path] = {}
    for path, name in found:
        target = out / name.with_suffix(f".{suffix}")
        if target.exists():  # it may be a transcript that someone typed
            raise InputError(f"{target} exists and is left as it is. Remove it, or name another --out.")
        if sources.setdefault(target, path) != path:
            raise InputError(
                f"{sources[target]} and {path} would both be written to {target}. Give each its own --out."
            )
    out.mkdir(parents=True, exist_ok=True)
    return {path: out / name.with_suffix(f".{suffix}") for path, name in found}
