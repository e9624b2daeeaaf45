"""The recordings that augmentation mixes into speech."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deep_speech.audio.reading import AUDIO_SUFFIXES, audio_seconds, read_audio
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.recipe import Recipe

logger = logging.getLogger(__name__)


def find_noise(recipe: Recipe) -> list[Path]:
    """The readable recordings that a recipe draws noise from, in a fixed order."""
    if recipe.augmentation.noise_snr is None:
        if recipe.data.noise:
            logger.warning(
                f"This recipe adds no noise, so {recipe.data.noise} is not used. "
                "To use it, add --set='augmentation.noise_snr=[0,15]'."
            )
        return []
    if recipe.data.noise:
        return _recordings_in(user_path(recipe.data.noise))
    from deep_speech.corpora.downloads import NOISE, default_data_dir  # slow to import

    folder = user_path(recipe.data.folder or default_data_dir()) / NOISE.content
    if folder.is_dir():
        return _recordings_in(folder)
    logger.warning(
        f"Training without added noise, since there is none in {folder}. "
        "Get it with `deep-speech download --corpus=noise`, or name a folder of recordings with --noise_dir."
    )
    return []


def _recordings_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a folder of noise recordings with --noise_dir.")
    found, faults = [], []
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in AUDIO_SUFFIXES or path.name.startswith("."):
            continue
        try:
            if not audio_seconds(path):
                raise InputError(f"{path} has no samples.")
            found.append(path)
        except InputError as error:
            faults.append(str(error))
    if not found:
        mend = faults[0] if faults else "Name a folder of audio files with --noise_dir."
        raise InputError(f"{folder} holds no noise that can be read. {mend}")
    if faults:
        logger.warning(f"Leaving out {len(faults)} of the noise recordings. The first: {faults[0]}")
    logger.info(f"Adding noise from the {len(found)} recordings in {folder}.")
    return found


class NoiseRecordings:
    """Reads only the stretch that is asked for, so the recordings may be of any size."""

    def __init__(self, paths: Sequence[Path], sample_rate: int) -> None:
        self._paths, self._sample_rate = paths, sample_rate
        self._seconds: dict[Path, float] = {}
        self._failed: set[Path] = set()

    def stretch(self, samples: int, random: np.random.Generator) -> np.ndarray:
        """float32 [samples] from anywhere in any recording. One that is too short is looped."""
        path, place = self._paths[int(random.integers(len(self._paths)))], random.random()
        try:
            return np.resize(self._read(path, samples / self._sample_rate, place), samples)
        except InputError as error:
            if path not in self._failed:
                self._failed.add(path)
                logger.warning(f"Some utterances go without noise: {error}")
            return np.zeros(samples, np.float32)

    def _read(self, path: Path, seconds: float, place: float) -> np.ndarray:
        if path not in self._seconds:
            self._seconds[path] = audio_seconds(path)
        start = place * (self._seconds[path] - seconds)
        if self._seconds[path] > seconds:
            return read_audio(path, self._sample_rate, start, start + seconds)
        whole = read_audio(path, self._sample_rate)
        return np.roll(whole, int(place * len(whole)))
