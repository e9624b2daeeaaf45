"""How long each of many audio files is, or what is wrong with it.

Run as a program, it checks one share of a long list. It therefore imports little.
"""

import json
import math
import os
import subprocess
import sys
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from deep_speech.core.errors import InputError
from deep_speech.corpora.remembered import recall, remember

Measure = Callable[[str], float]  # the seconds in a file; raises InputError if it is unreadable

# Change these names along with any change in what the checks accept or measure.
STORES = {False: "audio-headers-1", True: "audio-samples-1"}
# File times are coarse, so a file that has only just changed might change again and look the same.
SETTLED_SECONDS = 3


class Recording(NamedTuple):
    path: str  # as the file system spells it
    seconds: float
    fault: str = ""
    kind: Literal["missing", "unreadable"] = "unreadable"


def check_recordings(paths: list[str], decode: bool) -> list[Recording]:
    """Opens only the files that have changed since they last passed. Faults are never remembered."""
    keys = [os.fsencode(path) for path in paths]
    stamps = {key: stamp for key in keys if (stamp := _stamp(key))}
    known, learned = recall(STORES[decode], stamps), {}
    recordings = []
    for path, key in zip(paths, keys, strict=True):
        if key in known:
            recordings.append(Recording(path, float(known[key])))
            continue
        recordings.append(recording := measure_recording(path, lambda found: _seconds(found, decode)))
        if key in stamps and not recording.fault:
            learned[key] = str(recording.seconds).encode()
    remember(STORES[decode], stamps, learned)
    return recordings


def check_in_process(paths: list[str], decode: bool) -> list[Recording]:
    """The same in a process of its own, since soundfile opens only one file at a time in each.

    multiprocessing would either fork TensorFlow's threads or run the user's script again.
    """
    # A notebook may have added a Path, which imports ignore, or left the folder that it found us in.
    folders = [*(entry for entry in sys.path if isinstance(entry, str)), str(Path(__file__).parents[2])]
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps([paths, decode]).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"},
    )
    if done.returncode:
        raise ChildProcessError(
            f"The check of {paths[0]} and the {len(paths) - 1:,} files after it ended with status "
            f"{done.returncode}. {done.stderr.decode(errors='replace')[-1000:]}"
        )
    return [Recording(*fields) for fields in json.loads(done.stdout.splitlines()[-1])]


def measure_recording(written: str, measure: Measure) -> Recording:
    # macOS decomposes the accents in file names, while editors compose those in a manifest.
    spellings = (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written))
    path = next(filter(os.path.exists, dict.fromkeys(spellings)), None)
    if path is None:
        return Recording(written, math.nan, f"{written} does not exist.", "missing")
    try:
        return Recording(path, measure(path))
    except InputError as error:
        return Recording(path, math.nan, str(error))


def _stamp(path: bytes) -> bytes | None:
    """The change time moves with every write and every chmod, and no copying tool can set it back."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return None
    return b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _seconds(path: str, decode: bool) -> float:
    from deep_speech.audio import reading  # a process that finds everything remembered never needs it

    if decode:
        reading.check_samples(path)
    return reading.audio_seconds(path)


if __name__ == "__main__":
    print(json.dumps(check_recordings(*json.load(sys.stdin))))
