"""Feeds each parser damaged copies of sound files. Any outcome but a result or an InputError is a finding.

python benchmarks/fuzz_parsers.py [--cases=2000] [--seed=0] [PARSER ...]

A case depends only on its parser, the seed and its number. The status is 1 if anything was found.
"""

import argparse
import faulthandler
import logging
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple, NoReturn

from fuzz_targets import TARGETS

from deep_speech.core.errors import InputError

HANG_SECONDS = 10  # of processor time, for a file that takes a millisecond
MEMORY_BYTES = 6 << 30
_WORD = re.compile(rb'"[^"\n]*"|[\w.+-]+')
_MARKS = [bytes([byte]) for byte in b"\0\t\n\r\"'\\/,;|:#&*!?%@~=<>()[]{}-. \x1a\x80\xff"]
_SPACES = [text.encode() for text in "\ufeff\xa0\u2028\x85\u200f\u0301"]
_VALUES = [
    text.encode()
    for text in (
        *("", "0", "-1", "1e999", "nan", ".inf", "4294967296", "9" * 30, "9" * 5000, "²", "٣", "1_0", "0x"),
        *("null", "true", "[]", "{}", '""', "[[1]]", '{"a": 1}', "[" * 2000, "2024-13-45", "a" * 5000),
        *('"\\u0000"', '"\\ud800"', '"\\U99999999"', "~nobody-at-all/a", "..", "/", "&a [*a]", "!!set {a}"),
        *("!!bool x", "!!binary é", "? [{}]", "<<", "<s>", "</s>", "<unk>", "\\end\\", "İ", "😀"),
    )
]


class Hang(BaseException):
    """No parser's `except Exception` may swallow it."""


class Finding(NamedTuple):
    where: str
    error: str
    name: str
    content: bytes


def mutate(content: bytes, rng: random.Random) -> bytes:
    """One change. Most replace a whole word, so that the file stays sound enough to be read to its end."""
    start = rng.randint(0, len(content))
    stop = min(start + rng.choice([0, 1, 1, 4, 20]), len(content))
    words = list(_WORD.finditer(content))
    match rng.choice(["word"] * 4 + ["mark", "mark", "bytes", "repeat", "lines", "cut", "encode"]):
        case "word" if words:
            start, stop = rng.choice(words).span()
            new = rng.choice(_VALUES) if rng.random() < 0.8 else rng.choice(words)[0]
        case "bytes":
            new = rng.randbytes(stop - start)
        case "repeat":
            new = content[start:stop] * rng.choice([0, 2, 1000])
        case "lines":
            lines = content.split(b"\n")
            lines[rng.randrange(len(lines))] = rng.choice([b"", *lines])
            return b"\n".join(lines)
        case "cut":
            return content[:start]
        case "encode":
            return content.decode(errors="replace").encode(rng.choice(["utf-16", "cp1252"]), "replace")
        case _:
            new = rng.choice(_MARKS + _SPACES)
    return content[:start] + new + content[stop:]


def fuzz(parser: str, cases: int, seed: int, folder: Path) -> tuple[Counter[str], list[Finding]]:
    """How many cases were read, refused and failed, and the shortest failure at each place."""
    files, read, beside = TARGETS[parser]
    beside(folder)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name in files:
        read(folder / name)  # or every case might be refused for a fault of the sample
    outcomes: Counter[str] = Counter()
    findings: dict[str, Finding] = {}
    earlier = signal.signal(signal.SIGPROF, _raise_hang)
    for case in range(cases):
        rng = random.Random(f"{parser} {seed} {case}")
        name, content = rng.choice(list(files.items()))
        for _ in range(rng.choice([1, 1, 2, 4])):
            content = mutate(content, rng)
        (folder / name).write_bytes(content)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            read(folder / name)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except (Exception, Hang) as error:
            outcomes["failed"] += 1
            found = Finding(_place(error), repr(error)[:200], name, content)
            findings[found.where] = min(
                found, findings.get(found.where, found), key=lambda one: len(one.content)
            )
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        (folder / name).write_bytes(files[name])
    signal.signal(signal.SIGPROF, earlier)
    return outcomes, list(findings.values())


def _raise_hang(*_: object) -> NoReturn:
    raise Hang


def _place(error: BaseException) -> str:
    """The kind of error, and the last line of the project's that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if re.search("/(deep_speech|seq2seq)/", frame.filename)] or frames
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("parsers", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    arguments.add_argument("--cases", type=int, default=2000)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    failed = 0
    for parser in options.parsers:
        with tempfile.TemporaryDirectory() as folder:
            outcomes, findings = fuzz(parser, options.cases, options.seed, Path(folder))
        print(f"{parser}: " + ", ".join(f"{outcomes[key]:,} {key}" for key in ("read", "refused", "failed")))
        for where, error, name, content in findings:
            print(f"  {where}: {error}\n    {name}: {content[:400]!r}", flush=True)
        failed += outcomes["failed"]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
