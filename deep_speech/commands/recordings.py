"""What `transcribe` and `align` share: finding the recordings, and where each one's result goes."""

import logging
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from deep_speech.commands.cli import BAD_INPUT
from deep_speech.commands.model_flags import read_model
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path, write_text

if TYPE_CHECKING:
    import numpy as np

    from deep_speech.inference.aligning import Alignment
    from deep_speech.inference.recognizer import Recognizer
    from deep_speech.inference.timed import Transcription

logger = logging.getLogger(__name__)

STANDARD_INPUT = "-"


@dataclass
class Recording:
    path: Path  # as the user named it
    name: Path  # of its result, less the format's ending; no two recordings share one
    copy: Path | None = None  # of a pipe
    seconds: float = 0

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        from deep_speech.audio.reading import stream_audio

        return stream_audio(self.copy or self.path, sample_rate)


def define_output_flags(values: flags.FlagValues, formats: Sequence[str], text: str) -> None:
    flags.DEFINE_enum("format", formats[0], formats, text, flag_values=values)
    text = "Write one file for each recording into this folder instead of printing. None is ever replaced."
    flags.DEFINE_string("out", None, text, flag_values=values)


def start_model(values: flags.FlagValues) -> Recognizer:
    from deep_speech.inference.loading import default_model, start_recognizer

    if not values.model:
        values["model"].value = default_model()
    return start_recognizer(read_model(values), values.model, values.precision)


class Job:
    """The recordings of one command line. Making it checks that their results have somewhere to go."""

    def __init__(self, files: Sequence[str], format: str, out: str | None) -> None:
        if not files:
            raise InputError("Name audio files or folders after the flags, or - for standard input.")
        if files.count(STANDARD_INPUT) > 1:
            raise InputError("Standard input can be read only once. Name - once.")
        paths = [user_path(name) for name in files]
        self.recordings = _named_apart([found for path in paths for found in _audio_in(path)])
        self.format, self.status = format, 0
        self._out = user_path(out) if out else None
        self._is_one_file = len(paths) == 1 and not paths[0].is_dir()
        self._printed = sys.stdout
        if self._out:
            self.recordings = list({recording.name: recording for recording in self.recordings}.values())
            for target in map(self._target, self.recordings):
                if target.exists():  # it may be a transcript that someone typed
                    raise InputError(
                        f"{target} exists and is left as it is. Remove it, or name another --out."
                    )
            self._out.mkdir(parents=True, exist_ok=True)
        elif format in ("srt", "vtt") and len(self.recordings) > 1:
            raise InputError("Each recording needs a subtitle file of its own. Name a folder with --out.")

    @contextmanager
    def opened(self) -> Iterator[list[Recording]]:
        """The recordings that can be read. The others are named at once."""
        from deep_speech.audio.reading import audio_seconds

        with tempfile.TemporaryDirectory() as folder:
            readable = []
            for number, recording in enumerate(self.recordings):
                try:
                    _copy_if_pipe(recording, Path(folder, str(number)))
                    recording.seconds = audio_seconds(recording.copy or recording.path)
                    readable.append(recording)
                except InputError as error:
                    self.fail(recording, error)
            yield readable

    @contextmanager
    def progress(self, label: str, seconds: float) -> Iterator[Callable[[float], None]]:
        from deep_speech.core.progress import progress_bar

        done = 0.0
        with progress_bar(label, round(seconds), in_bytes=False) as show:

            def advance(more: float) -> None:
                nonlocal done
                done += more
                show(round(min(done, seconds)))

            yield advance

    def fail(self, recording: Recording, error: InputError) -> None:
        shown = "Standard input" if str(recording.path) == STANDARD_INPUT else str(recording.path)
        logger.error("%s", str(error).replace(str(recording.copy), shown) if recording.copy else error)
        self.status = BAD_INPUT

    def deliver(self, recording: Recording, result: Transcription | Alignment, nbest: bool = False) -> None:
        from deep_speech.inference.formats import render

        name = recording.name.as_posix() if self.format == "ctm" else str(recording.path)
        text = render(result, self.format, name, nbest)
        if self._out:
            # A name that is not UTF-8 cannot stand in a UTF-8 file.
            write_text(self._target(recording), text.encode(errors="replace").decode())
            return
        if self.format == "txt" and not self._is_one_file:
            text = f"{recording.path}\t{text}"
        # A progress bar takes over `sys.stdout`, which is right only if that is the terminal too.
        print(text, end="", file=sys.stdout if self._printed.isatty() else self._printed, flush=True)

    def _target(self, recording: Recording) -> Path:
        assert self._out
        return self._out / f"{recording.name}.{self.format}"


def _copy_if_pipe(recording: Recording, copy: Path) -> None:
    """Decoders seek, and an MP4 may keep its index at the end."""
    is_standard = str(recording.path) == STANDARD_INPUT
    if is_standard and sys.stdin.isatty():
        raise InputError("Standard input is the terminal. Pipe audio into the command, or name a file.")
    if is_standard or recording.path.is_fifo():
        recording.copy = copy
        with sys.stdin.buffer if is_standard else recording.path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)


def _audio_in(path: Path) -> list[Recording]:
    from deep_speech.audio.reading import AUDIO_SUFFIXES

    if not path.is_dir():
        return [Recording(path, Path("stdin" if str(path) == STANDARD_INPUT else path.name))]
    found = (file for file in path.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES and not file.is_dir())
    names = sorted(file.relative_to(path) for file in found)
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not visible:
        raise InputError(f"{path} holds no audio files. Name a file itself if its ending is unusual.")
    return [Recording(path / name, name) for name in visible]


def _named_apart(recordings: list[Recording]) -> list[Recording]:
    """Names lose their ending. Those that would then clash keep it, and if need be take a number."""

    def key(name: Path) -> str:  # some file systems ignore case, and CTM has no spaces
        return "_".join(str(name).casefold().split())

    first_names = {os.path.abspath(each.path): each.name for each in reversed(recordings)}
    stems = Counter(key(name.with_suffix("")) for name in first_names.values())
    names: dict[str, Path] = {}
    taken: set[str] = set()
    for path in dict.fromkeys(os.path.abspath(each.path) for each in recordings):
        stem = first_names[path].with_suffix("")
        name = wanted = stem if stems[key(stem)] == 1 else first_names[path]
        number = 1
        while key(name) in taken:
            name = wanted.with_name(f"{wanted.name}.{(number := number + 1)}")
        if name != stem:
            logger.info("Another recording has the same name as %s, so its result is named %s.", path, name)
        names[path] = name
        taken.add(key(name))
    return [Recording(each.path, names[os.path.abspath(each.path)]) for each in recordings]
