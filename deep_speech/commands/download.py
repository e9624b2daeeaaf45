"""Download LibriSpeech, its language-model text, or noise for augmentation.

Prints the path of each split's manifest, or of the text or the noise folder. Running it again resumes a
download that was cut off, and skips what is finished. The three --*_only flags combine.
"""

from absl import flags

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path

CORPORA = ["librispeech", "mini_librispeech", "librispeech_lm", "noise"]
PARTS = ("train", "dev", "test")


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "data_dir",
        None,
        "Where the data goes. By default deep-speech/ in $XDG_CACHE_HOME, or else in ~/.cache.",
        flag_values=values,
    )
    flags.DEFINE_enum("corpus", CORPORA[0], CORPORA, "What to download.", flag_values=values)
    for part in PARTS:
        flags.DEFINE_bool(f"{part}_only", False, f"Only the {part} splits.", flag_values=values)
    define_source_flags(values)


def define_source_flags(values: flags.FlagValues) -> None:
    """The flags of every verb that downloads."""
    flags.DEFINE_string(
        "mirror",
        None,
        "A server to use instead of OpenSLR, with the same paths: URL/resources/12/dev-clean.tar.gz.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "checksums",
        None,
        "A file as md5sum writes it, whose sums replace the published ones for the archives that it names. "
        "A mirror alone never changes the expected sums.",
        flag_values=values,
    )


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.corpora import downloads, librispeech

    data_dir = user_path(values.data_dir or downloads.default_data_dir()).resolve()
    checksums = user_path(values.checksums) if values.checksums else None
    split_corpora: dict[str, dict[str, tuple[str, ...]]] = {
        "librispeech": {
            "train": librispeech.TRAIN_SPLITS,
            "dev": librispeech.DEV_SPLITS,
            "test": librispeech.TEST_SPLITS,
        },
        "mini_librispeech": {"train": librispeech.MINI_TRAIN_SPLITS, "dev": librispeech.MINI_DEV_SPLITS},
    }
    splits_by_part = split_corpora.get(values.corpus, {})
    parts = [part for part in PARTS if values[f"{part}_only"].value]
    for part in parts:
        if part not in splits_by_part:
            raise InputError(f"--corpus={values.corpus} has no {part} split. Leave out --{part}_only.")
    if splits_by_part:
        splits = [split for part in parts or splits_by_part for split in splits_by_part[part]]
        paths = librispeech.download_splits(data_dir, splits, values.mirror, checksums)
    else:
        resource = {"librispeech_lm": downloads.LIBRISPEECH_LM, "noise": downloads.NOISE}[values.corpus]
        paths = downloads.download_resources(data_dir, [resource], values.mirror, checksums)
    print(*paths, sep="\n")
    return 0
