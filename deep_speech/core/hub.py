"""Folders that may be named by a path or by a name on the Hugging Face hub."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path

logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def local_folder(location: Path | str, patterns: Sequence[str]) -> Path:
    """The folder itself, or a cached copy of the files of `owner/name` that match the patterns."""
    if is_hub_name(location):
        return download(os.fspath(location), patterns)
    path = user_path(location)
    if path.is_dir():
        return path
    if path.exists():
        raise InputError(f"{path} is a file. Name the folder that holds it.")
    raise InputError(f"{path} is not a folder. Check the path.")


def is_hub_name(location: Path | str) -> bool:
    # Under runs/ or a folder that exists, the name is a mistyped path, and stays on this machine.
    owner = Path(location).parent
    return bool(_HUB_NAME.fullmatch(os.fspath(location))) and not (owner.name == "runs" or owner.exists())


def cached(name: str, patterns: Sequence[str], revision: str | None = None) -> Path | None:
    """The copy in the hub's cache, unless it is known to lack a match. The network is not used."""
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=list(patterns), local_files_only=True)
        )
    except errors.LocalEntryNotFoundError, errors.HFValidationError:
        return None


def download(name: str, patterns: Sequence[str], revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download

    logger.info("There is no folder %s, so it is looked for on the Hugging Face hub.", name)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # the transport's errors have no base in common with the hub's
        raise InputError(_explanation(name, revision, error)) from error


def _explanation(name: str, revision: str | None, error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return (
            f"{name} is gated: its owner must grant you access. Accept the terms on its page on the Hugging "
            "Face hub, then log in with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"The Hugging Face hub has no revision {revision} of {name}. Name a local copy of it."
    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    status = cause.response.status_code if isinstance(cause, errors.HfHubHTTPError) else None
    if status in (401, 404) or isinstance(cause, errors.HFValidationError):
        return (
            f"{name} is not a folder, and the Hugging Face hub has no such model. Check the name. "
            "For a private model, log in with `hf auth login` or set HF_TOKEN."
        )
    reason = str(cause or error).strip().partition("\n")[0]
    problem = f"refused it with status {status}" if status else "could not be reached"
    if isinstance(cause, OSError) and cause.filename:
        return f"{name} could not be saved in the hub's cache ({reason}). Free some space, or set HF_HOME."
    return (
        f"{name} is not a folder and is not cached, and the Hugging Face hub {problem} ({reason}). "
        "Check the connection, or name a local copy."
    )
