"""Finding and reading the files of another toolkit's folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from deep_speech.audio.statistics import Statistics
from deep_speech.core.errors import InputError
from deep_speech.core.recipe.tokens import Layout
from deep_speech.text.subwords import Subwords

MAX_TOKENIZER_BYTES = 64 << 20
_DEPTH = 4  # of ESPnet's data/<language>_token_list/<kind>/bpe.model


def below(folder: Path, pattern: str) -> list[Path]:
    """The matches in `folder` and a few levels down, so that naming a huge folder costs little."""
    return [path for depth in range(_DEPTH) for path in sorted(folder.glob("*/" * depth + pattern))]


def only(paths: Iterable[Path], folder: Path, what: str, mend: str) -> Path:
    """Links to one file count once."""
    found = list({path.resolve(): path for path in paths if path.is_file()}.values())
    if not found:
        raise InputError(f"{folder} holds no {what}. {mend}")
    if len(found) > 1:
        first, second = (path.relative_to(folder) for path in found[:2])
        raise InputError(f"{folder} holds more than one {what}, such as {first} and {second}. {mend}")
    return found[0]


def read_subwords(path: Path, layout: Layout, symbols: Sequence[str] | None = None) -> Subwords:
    if path.stat().st_size > MAX_TOKENIZER_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TOKENIZER_BYTES >> 20} MiB for a tokenizer.")
    try:
        return Subwords(path.read_bytes(), layout, symbols)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def feature_statistics(mean: np.ndarray, deviation: np.ndarray) -> Statistics:
    return Statistics(mean, np.maximum(deviation, np.float32(1e-10)))  # the floor of both peers
