"""Folders that may be named by a path or by a name on the Hugging Face hub."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from deep_speech.core.errors import InputError

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def local_folder(location: Path | str, patterns: Sequence[str]) -> Path:
    """The folder itself, or a cached copy of the files of `owner/name` that match the patterns."""
    path = Path(location).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(f"{path} is a file. Name the folder that holds it.")
    # Under a folder that exists, such as runs/, the name is a mistyped path, and stays on this machine.
    if not _HUB_NAME.fullmatch(os.fspath(location)) or path.parent.exists():
        raise InputError(f"{path} is not a folder. Check the path.")
    from huggingface_hub import snapshot_download

    logger.info("There is no folder %s, so it is looked for on the Hugging Face hub.", location)
    try:
        return Path(snapshot_download(os.fspath(location), allow_patterns=list(patterns)))
    except Exception as error:  # the transport's errors have no base in common with the hub's
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{location} is not a folder, and could not be fetched from the Hugging Face hub ({reason}). "
            "Check the name and the connection, or name a local copy."
        ) from error
