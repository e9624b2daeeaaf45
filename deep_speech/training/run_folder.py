"""The run folder: which run it holds, who is using it, and what was left out of it."""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import filelock

from deep_speech.core.errors import InputError
from deep_speech.core.files import write_text
from deep_speech.core.folder import (
    BEST,
    HELD_OUT,
    LEARNED,
    LOG,
    RUN_CONTENTS,
    RUN_FILE,
    SKIPPED,
    STATISTICS,
    WEIGHTS,
    has_saved_weights,
)
from deep_speech.corpora.audit import Problem
from deep_speech.corpora.manifest import write_manifest
from deep_speech.training.corpus import Corpus
from deep_speech.training.identity import DATA, RUNS, Identity
from deep_speech.training.workers import ALONE, SAME_COMMAND, Workers

logger = logging.getLogger(__name__)

VISIBLE_SECONDS = 60  # for so long, NFS may hide what another machine has made
DATA_HINT = (
    "That includes the noise, the tokenizer of --tokenizer or --lm, and which rows are unusable: "
    "see its skipped.txt."
)


@contextmanager
def claimed(identity: Identity, workers: Workers = ALONE) -> Iterator[Path]:
    """The folder of this run, which no other job can take meanwhile. Only the chief may write in it."""
    workers.agree(identity.facts, SAME_COMMAND)
    with _locked(identity) if workers.is_chief else nullcontext() as locked:
        folder = Path(workers.from_chief(lambda: str(locked)))
        if workers.count > 1:
            _check_shared(folder, workers)
        yield folder


def _check_shared(folder: Path, workers: Workers) -> None:
    """A copy of the folder, or another of its name, would give a worker other weights or tokens."""
    mark = folder / workers.from_chief(lambda: _leave_mark(folder))
    try:
        deadline = time.monotonic() + VISIBLE_SECONDS
        while not mark.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        sees = workers.gather(mark.exists())
    finally:
        if workers.is_chief:
            mark.unlink()
    if not all(sees):
        raise InputError(
            f"Worker {sees.index(False)} does not see the chief's run folder, {folder}. "
            "Give --model_dir a full path on a file system that all workers share."
        )


def _leave_mark(folder: Path) -> str:
    name = f".chief-{uuid.uuid4().hex}"
    (folder / name).touch()
    return name


@contextmanager
def _locked(identity: Identity) -> Iterator[Path]:
    folder = identity.folder()
    if folder.is_file():
        raise InputError(f"--model_dir={folder} is a file. Name a folder.")
    if not (folder.exists() or identity.recipe.run.model_dir):
        _point_to_near_runs(identity)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another process is training in {folder}. Stop it, or name another --model_dir."
        ) from None
    with lock:
        _make_way(folder, identity)
        identity.write(folder)
        yield folder


def find_trained(identity: Identity) -> Path:
    """The folder of the run to test. Testing trains nothing, so it may search as it likes."""
    runs = {folder: other for folder, other in identity.candidates() if (folder / BEST / WEIGHTS).exists()}
    exact = [folder for folder, other in runs.items() if not identity.differences(other)]
    found = exact or [folder for folder, other in runs.items() if not identity.differences(other, False)]
    if exact or len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"These runs differ only in their search: {_listed(found)}. Pick one with --model_dir."
        )
    others = "".join(
        f" The run in {folder} differs in {_listed(identity.differences(other, False))}."
        for folder, other in list(runs.items())[:3]
    )
    if any(identity.differences(other, False) == [DATA] for other in runs.values()):
        others += f" {DATA_HINT}"
    raise InputError(
        f"--test_only finds no trained model for this command in {identity.recipe.run.model_dir or RUNS}."
        f"{others} Train first by leaving --test_only out, repeat the flags of the run, or give its folder "
        "as --model_dir without --recipe."
    )


def save_split(folder: Path, corpus: Corpus) -> None:
    for name, manifest in (("train", corpus.train), ("dev", corpus.dev)):
        write_manifest(manifest, folder / HELD_OUT / f"{name}.tsv")


def list_skipped(folder: Path, skipped: list[Problem]) -> None:
    write_text(folder / SKIPPED, "".join(f"{problem.location}: {problem.reason}\n" for problem in skipped))


def _point_to_near_runs(identity: Identity) -> None:
    """That changed data or another search starts afresh should not come as a surprise."""
    for folder, other in identity.candidates():
        if other.recipe.data == identity.recipe.data and identity.differences(other) == [DATA]:
            logger.warning(
                f"This run starts afresh, as the data has changed since {folder}. {DATA_HINT} "
                f"To carry on from those weights, add --init_from={folder}."
            )
        elif not identity.differences(other, in_search=False):
            logger.warning(
                f"This run starts afresh, as it decodes the dev set otherwise than {folder}. "
                "To test that run with this search, add --test_only."
            )


def _make_way(folder: Path, identity: Identity) -> None:
    if not (folder / RUN_FILE).exists():
        for name in (*RUN_CONTENTS, WEIGHTS):
            if (folder / name).exists():
                raise InputError(f"{folder} holds {name} but is not a run folder. Name another --model_dir.")
        return
    other = Identity.read(folder)
    differing = identity.differences(other)
    if differing and not has_saved_weights(folder):
        for name in (LOG, STATISTICS, LEARNED):  # that run never got as far as saving any weights
            (folder / name).unlink(missing_ok=True)
    elif differing:
        hint = f" {DATA_HINT}" if DATA in differing else ""
        if not identity.differences(other, in_search=False):
            hint = " To test it with this search, add --test_only."
        raise InputError(
            f"{folder} holds another run, which differs in {_listed(differing)}.{hint} "
            f"Name another --model_dir; to carry on from its weights, add --init_from={folder}."
        )


def _listed(items: list[str] | list[Path]) -> str:
    return ", ".join(map(str, items[:6]))
