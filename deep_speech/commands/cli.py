"""The `deep-speech` command: picks a verb, parses its flags, and turns bad input into status 2."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from absl import flags

from deep_speech.core import registry
from deep_speech.core.errors import InputError

BAD_INPUT = 2
HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}


def main(verb: str | None = None, variant: Any = None) -> NoReturn:
    """Entry point of the installed command, and of the scripts, which name their verb.

    `variant` is a verb module that takes the place of the registered one.
    """
    # Results are UTF-8 whatever the locale, and a file name goes out as the bytes that came in.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    # Importing and tracing make millions of objects that stay. Searching them for cycles, then and at
    # exit, would cost a short run about two seconds.
    gc.set_threshold(200_000)
    status = run([verb, *sys.argv[1:]] if verb else sys.argv[1:], variant)
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str], variant: Any = None) -> int:
    """Runs one command line and returns its exit status."""
    if not arguments or arguments[0] in HELP_FLAGS:
        print(_overview())
        return 0 if arguments else BAD_INPUT
    _log_to_stderr()
    try:
        return _run_verb(arguments[0], arguments[1:], variant)
    except BrokenPipeError:
        # The reader left, as `head` does. Python's own flush at exit must not complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, flags.Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run_verb(name: str, arguments: Sequence[str], variant: Any) -> int:
    verb = variant or registry.lookup("verb", name)
    values = flags.FlagValues()
    verb.define_flags(values)
    if HELP_FLAGS.intersection(arguments):
        print(f"deep-speech {name}: {verb.__doc__.strip()}\n{_flag_help(values)}")
        return 0
    _, *positional = values([name, *arguments])
    if positional and not getattr(verb, "TAKES_FILES", False):
        raise InputError(f"{name} takes only flags, written --name=value, but got {positional[0]!r}.")
    if missing := [f"--{flag}" for flag in getattr(verb, "REQUIRED", ()) if not values[flag].value]:
        raise InputError(f"{name} needs {' and '.join(missing)}. See: deep-speech {name} --help")
    return verb.run(values, positional)


def _flag_help(values: flags.FlagValues) -> str:
    lines = []
    for name in values:
        flag = values[name]
        default = "" if flag.default in (None, "", []) else f" (default: {flag.default})"
        text = flags.text_wrap(f"{flag.help}{default}", length=100, indent=" " * 6)
        lines.append(f"\n  --{'[no]' if flag.boolean else ''}{name}\n{text}")
    return "".join(lines)


def _overview() -> str:
    names = registry.names("verb")
    width = max(map(len, names))
    rows = [f"  {name:<{width}}  {registry.lookup('verb', name).__doc__.splitlines()[0]}" for name in names]
    return "\n".join(["usage: deep-speech VERB [--help] [flags]", "", *rows])


class _CurrentStderr(logging.Handler):
    """Looks up `sys.stderr` for each record, so that lines land above a live progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _log_to_stderr() -> None:
    logger = logging.getLogger("deep_speech")
    logger.handlers = [_CurrentStderr()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
