"""Open audio files. libsndfile reads what it can, since it opens a file far faster than FFmpeg."""

import os
import re
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import soundfile

BLOCK_FRAMES = 1 << 20
UNKNOWN_FRAMES = 2**63 - 1

# libsndfile shortens a cut-off file without an error, and says so only in its log.
_SHORT_DATA = re.compile(r"\n *(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")
_SPHERE_FRAMES = re.compile(rb"sample_count -i (\d+)")


class BadAudioError(Exception):
    """What is wrong with a file, worded to follow its name."""


class TruncatedError(BadAudioError):
    def __init__(self, evidence: str) -> None:
        super().__init__(f"is truncated or damaged: {evidence}. Copy or export it again")


class AudioSource(Protocol):
    rate: int

    def seconds(self) -> float:
        """The length, having checked that the file really reaches it."""

    def blocks(self, first: int, last: int | None) -> Iterator[np.ndarray]:
        """float32 [frames, channels] blocks from frame `first` up to `last` or the end."""

    def close(self) -> None: ...


def open_with_libsndfile(path: str) -> AudioSource | None:
    """None where libsndfile cannot open the file, or cannot tell its length."""
    # Of an MP3 it only estimates the length, and then stops reading at its estimate.
    if path.lower().endswith(".mp3"):
        return None
    try:
        file = _SequentialFile(os.fsencode(path) if os.name == "posix" else path)
    except soundfile.LibsndfileError, TypeError:  # TypeError: a name ending in .raw
        return None
    never_finished = file.frames == 0 and file.format == "WAV"  # a recorder may have left the size at 0
    if file.format == "MP3" or file.frames == UNKNOWN_FRAMES or never_finished:
        file.close()
        return None
    return _SndfileSource(file, path)


class _SequentialFile(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file, which makes codecs decode again."""

    def seekable(self) -> bool:
        return False

    def advance(self, frames: int) -> None:
        """Moves from the start to a frame. Telephone codecs such as GSM can only read their way there."""
        if super().seekable():
            self.seek(frames)
        else:
            for position in range(0, frames, BLOCK_FRAMES):
                self.read(min(frames - position, BLOCK_FRAMES), dtype="int16")


class _SndfileSource:
    def __init__(self, file: soundfile.SoundFile, path: str) -> None:
        self._file = file
        self._path = path
        self.rate: int = file.samplerate

    def seconds(self) -> float:
        frames = self._file.frames
        if self._file.format == "FLAC" and frames:
            list(self.blocks(frames - 1, frames))
        else:
            self._check_declared_size()
        return frames / self.rate

    def blocks(self, first: int, last: int | None) -> Iterator[np.ndarray]:
        self._check_declared_size()
        frames = self._file.frames
        remaining = (frames if last is None else min(last, frames)) - first
        try:
            if first and remaining > 0:
                self._file.advance(first)
            while remaining > 0:
                block = self._file.read(min(remaining, BLOCK_FRAMES), dtype="float32", always_2d=True)
                if not len(block):
                    break
                remaining -= len(block)
                yield block
        except soundfile.LibsndfileError:
            pass  # reported below, as frames that remain
        if remaining > 0:
            raise TruncatedError(f"it does not decode to the {frames / self.rate:.2f} s that it declares")

    def close(self) -> None:
        self._file.close()

    def _check_declared_size(self) -> None:
        kind = self._file.format
        if kind == "FLAC":
            return
        if kind == "NIST":
            with open(self._path, "rb") as file:
                declared = _SPHERE_FRAMES.search(file.read(1024))
            if declared and int(declared[1]) > self._file.frames * self._file.channels:
                raise TruncatedError(f"it holds {self._file.frames} of {int(declared[1])} samples")
            return
        log = self._file.extra_info
        short = _SHORT_DATA.search(log)
        if short and int(short[1]) > int(short[2]) and not _is_placeholder(int(short[1])):
            raise TruncatedError(f"it holds {short[2]} of {short[1]} bytes")
        # Live recorders often omit the end mark, so its absence alone proves nothing.
        if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
            raise TruncatedError("it ends in the middle of an Ogg page")


def _is_placeholder(size: int) -> bool:
    """A program that writes to a pipe cannot go back to fill in sizes, and declares the most it can."""
    return 0x7F00_0000 <= size <= 0x8000_0000 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF or size >= 1 << 62
