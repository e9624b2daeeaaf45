"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015): fetching it, and making its manifests.

A split's folder holds `<speaker>/<chapter>/`, each with `<speaker>-<chapter>-<n>.flac` files and one
`<speaker>-<chapter>.trans.txt` whose lines are an utterance id, a space and the words.
"""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deep_speech.audio.reading import audio_seconds
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path
from deep_speech.core.progress import progress_bar
from deep_speech.core.registry import suggestion
from deep_speech.corpora.downloads import Resource, download_resources
from deep_speech.corpora.manifest import Manifest, make_manifest, read_manifests
from deep_speech.corpora.saving import check_replaceable, manifest_path, save_manifests
from deep_speech.text.files import read_text

logger = logging.getLogger(__name__)

TRAIN_SPLITS = ("train-clean-100", "train-clean-360", "train-other-500")
DEV_SPLITS = ("dev-clean", "dev-other")
TEST_SPLITS = ("test-clean", "test-other")
MINI_TRAIN_SPLITS = ("train-clean-5",)
MINI_DEV_SPLITS = ("dev-clean-2",)

RESOURCES = {
    split: Resource(number, f"{split}.tar.gz", md5, f"LibriSpeech/{split}")
    for split, number, md5 in (
        ("train-clean-100", 12, "2a93770f6d5c6c964bc36631d331a522"),
        ("train-clean-360", 12, "c0e676e450a7ff2f54aeade5171606fa"),
        ("train-other-500", 12, "d1a0fd59409feb2c614ce4d30c387708"),
        ("dev-clean", 12, "42e2234ba48799c1f50f24a7926300a1"),
        ("dev-other", 12, "c8d0bcc9cca99d4f8b62fcc847357931"),
        ("test-clean", 12, "32fa31d27d2e1cad72775fee3f4849a9"),
        ("test-other", 12, "fb5a50374b501bb3bac4815ee91d3135"),
        ("train-clean-5", 31, "5df7d4e78065366204ca6845bb08f490"),
        ("dev-clean-2", 31, "6d7ab67ac6a1d2c993d050e16d61080d"),
    )
}

# A leading dot marks the companion files that macOS leaves on other file systems.
_TRANSCRIPTS = "*/*/[!.]*.trans.txt"
_AUDIO = "*/*/[!.]*.flac"


def download_splits(
    data_dir: Path, splits: Sequence[str], mirror: str | None = None, checksums: Path | None = None
) -> list[Path]:
    """Returns each split's manifest, after fetching the splits that `data_dir` does not have yet."""
    for split in splits:
        if split not in RESOURCES:
            raise InputError(f"LibriSpeech has no split {split!r}. {suggestion(split, RESOURCES)}")
    data_dir = user_path(data_dir).resolve()
    wanted = [split for split in dict.fromkeys(splits) if not _is_finished(data_dir, split)]
    for split in wanted:
        check_replaceable(manifest_path(data_dir, split))
    folders = download_resources(data_dir, [RESOURCES[split] for split in wanted], mirror, checksums)
    for split, folder in zip(wanted, folders, strict=True):
        save_manifests({split: read_split(folder)}, data_dir)
    return _manifests_of(data_dir, splits)


def find_manifests(data_dir: Path) -> tuple[list[Path], list[Path]]:
    """The training and dev manifests in a folder: LibriSpeech's, else the mini ones, else a user's own."""
    data_dir = user_path(data_dir)
    train = _manifests_of(data_dir, TRAIN_SPLITS) or _manifests_of(data_dir, MINI_TRAIN_SPLITS)
    dev = _manifests_of(data_dir, DEV_SPLITS) or _manifests_of(data_dir, MINI_DEV_SPLITS)
    own_train, own_dev = _manifests_of(data_dir, ["train"]), _manifests_of(data_dir, ["dev"])
    if own_train and not train:  # a corpus is best judged on its own dev set
        return own_train, own_dev or dev
    return train, dev or own_dev


def prepare_librispeech(source: Path) -> dict[str, Manifest]:
    """Manifests by split. `source` is one split, `LibriSpeech/`, or the folder that holds that."""
    source = source.resolve()
    for candidates in (source.glob("LibriSpeech/*"), source.glob("*"), [source]):
        folders = sorted(folder for folder in candidates if any(folder.glob(_TRANSCRIPTS)))
        if folders:
            return {folder.name: read_split(folder) for folder in folders}
    raise InputError(
        f"{source} holds no LibriSpeech split (<split>/<speaker>/<chapter>/*.trans.txt). Name the unpacked "
        "LibriSpeech folder or one split in it, or use --corpus=folder for another layout."
    )


def read_split(folder: Path) -> Manifest:
    """The utterances that have both audio and a transcript, sorted by id. The others are reported."""
    lines: dict[str, dict[str, Any]] = {}
    for record in _transcript_lines(folder):
        first = lines.setdefault(record["id"], record)
        if first is not record:
            raise InputError(
                f"{record['source']}, row {record['row']}: the id {record['id']} is already in "
                f"{first['source']}, row {first['row']}. Remove one of the two."
            )
    audio = set(folder.glob(_AUDIO))
    records = [lines[name] for name in sorted(lines) if lines[name]["path"] in audio]
    if not records:
        raise InputError(f"{folder} holds no FLAC file with a transcript line. Remove it and get it again.")
    transcribed = {record["path"] for record in lines.values()}
    _report_left_out(folder, "transcript lines without audio", transcribed - audio)
    _report_left_out(folder, "audio files without a transcript line", audio - transcribed)
    with progress_bar(f"Measuring {folder.name}", len(records), in_bytes=False) as show:
        for done, record in enumerate(records, start=1):
            record["duration"] = audio_seconds(record["path"])
            show(done)
    return make_manifest(records)


def clean_transcript(text: str) -> str:
    """Lower-case ASCII: accents fall away from their letters, and other characters are dropped."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().strip().lower()


def _transcript_lines(folder: Path) -> Iterator[dict[str, Any]]:
    for source in sorted(folder.glob(_TRANSCRIPTS)):
        for row, line in enumerate(read_text(source).split("\n"), start=1):
            if not line.strip():
                continue
            utterance, *words = line.split()
            yield {
                "id": utterance,
                "path": source.parent / f"{utterance}.flac",
                "transcript": clean_transcript(" ".join(words)),
                "speaker": utterance.partition("-")[0],
                "source": source,
                "row": row,
            }


def _report_left_out(folder: Path, what: str, paths: set[Path]) -> None:
    if paths:
        logger.warning("%s: left out %s: %d, such as %s.", folder, what, len(paths), min(paths).stem)


def _manifests_of(data_dir: Path, splits: Sequence[str]) -> list[Path]:
    """Each split's manifest, if it has one: ours, or where the reference Deep Speech leaves its own."""
    found = []
    for split in splits:
        candidates = [manifest_path(data_dir, split), data_dir / split / "LibriSpeech" / f"{split}.csv"]
        found += [path for path in candidates if path.is_file()][:1]
    return found


def _is_finished(data_dir: Path, split: str) -> bool:
    """Whether a split has a manifest whose audio has not been removed since."""
    manifests = _manifests_of(data_dir, [split])
    if not manifests or not Path(read_manifests(manifests)["path"].iloc[0]).exists():
        return False
    logger.info("%s is already here.", split)
    return True
