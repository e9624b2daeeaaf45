"""An encoder's output for each utterance, kept in a folder of HDF5 files.

A kill during a write can ruin a whole HDF5 file, so none is ever changed. Features go into parts, and each
appears whole or not at all. cache.hdf5 records the encoder and links to every entry of every part.
"""

import functools
import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import filelock
import h5py
import numpy as np

from deep_speech.core.errors import InputError
from deep_speech.core.files import file_sha256, replacing
from deep_speech.core.folder import check_version
from deep_speech.core.model import Span
from deep_speech.core.recipe import Base

INDEX, PARTS, LOCK = "cache.hdf5", "part-*.hdf5", ".lock"
FORMAT_VERSION = 1
COMMAND = "deep-speech extract_features --ssl_model=... --manifest=... --feats_cache_dir="


@dataclass(frozen=True)
class Source:
    """What makes the features."""

    encoder: Base  # pinned
    layers: int  # they are the output of this many of its layers
    size: int

    def __str__(self) -> str:
        return f"layer {self.layers} of {self.encoder.name} (SHA-256 {self.encoder.sha256:.12})"

    @property
    def identity(self) -> str:
        """The same for a copy of the encoder under another name."""
        return f"{self.encoder.sha256} {self.layers} {self.size}"


def stored_source(folder: Path) -> Source:
    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} holds no {INDEX}. Make it with `{COMMAND}{folder}`.")
    with _reading(folder / INDEX) as index:
        check_version(folder / INDEX, index.attrs["format_version"], FORMAT_VERSION)
        record = json.loads(index.attrs["source"])
        return Source(Base(**record["encoder"]), record["layers"], record["size"])


class StoredFeatures:
    """Implements `core.model.FeatureCache`, and refuses a folder that another source filled."""

    def __init__(self, folder: Path, source: Source) -> None:
        self.folder, self.source, self.size = folder, source, source.size
        self._audio_digest = functools.cache(_audio_digest)
        if (folder / INDEX).exists() and (found := stored_source(folder)).identity != source.identity:
            raise InputError(
                f"The features in {folder} come from {found}, and these must come from {source}. "
                "Name that encoder, or another folder."
            )

    def key(self, span: Span) -> str:
        """From the file's contents, so that a corpus may move, and an edited recording is a new one."""
        path, start, end = span
        facts = f"{self._audio_digest(path)} {float(start or 0)} {end and float(end)} {self.source.identity}"
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    def missing(self, spans: Iterable[Span]) -> list[Span]:
        """One span for each entry that is not there."""
        with _reading(self.folder / INDEX) as index:
            present = set(index)
        present &= self._links().keys()
        return [span for key, span in {self.key(span): span for span in spans}.items() if key not in present]

    def check(self, spans: Iterable[Span]) -> None:
        if missing := self.missing(spans):
            raise InputError(
                f"{self.folder} lacks the features of {len(missing):,} utterances, such as {missing[0][0]}. "
                f"Add the training and dev manifests with `{COMMAND}{self.folder}`."
            )

    def read(self, span: Span) -> np.ndarray:
        with _reading(self.folder / INDEX) as index:
            return index[self.key(span)][()]

    @contextmanager
    def writing(self) -> Iterator[None]:
        """For `add`. The index takes in every whole part, also those of a process that was killed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.folder / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is writing to {self.folder}. Wait for it to end.") from None
        with lock:
            for unfinished in self.folder.glob(f".{PARTS}.partial"):
                unfinished.unlink()
            self._write_index()
            try:
                yield
            finally:
                self._write_index()

    def add(self, features: Mapping[Span, np.ndarray]) -> None:
        with _writing(self.folder / PARTS.replace("*", uuid.uuid4().hex)) as part:
            for span, values in features.items():
                part.create_dataset(self.key(span), data=values, compression="gzip", shuffle=True)

    def _links(self) -> dict[str, h5py.ExternalLink]:
        links: dict[str, h5py.ExternalLink] = {}
        for path in sorted(self.folder.glob(PARTS)):
            with _reading(path) as part:
                links |= {key: h5py.ExternalLink(path.name, key) for key in part}
        return links

    def _write_index(self) -> None:
        with _writing(self.folder / INDEX) as index:
            index.attrs.update(format_version=FORMAT_VERSION, source=json.dumps(asdict(self.source)))
            index.update(self._links())


def _audio_digest(path: str) -> str:
    try:
        return file_sha256(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


@contextmanager
def _reading(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{path} is damaged or incomplete ({error}). Delete what is damaged, "
            f"and run `{COMMAND}{path.parent}` again."
        ) from None


@contextmanager
def _writing(path: Path) -> Iterator[h5py.File]:
    # Built in memory, as HDF5 cannot recover from a full disk.
    with h5py.File.in_memory() as file:
        yield file
        file.flush()
        image = file.id.get_file_image()
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(image)
    except OSError as error:
        raise InputError(
            f"{path} could not be written: {error.strerror}. Free some disk space, then run the same command."
        ) from None
