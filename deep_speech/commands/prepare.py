"""Make manifests for a corpus that is already on disk.

Writes <split>.tsv into --out for each split, and prints its utterances and hours. The audio stays where it
is. A file in --out that this command did not write is never replaced.
"""

from absl import flags

from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path

REQUIRED = ("source", "out")
CORPORA = ["folder", "librispeech", "gigaspeech", "kaldi", "common_voice"]
SUBSETS = ["XS", "S", "M", "L", "XL"]


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_enum(
        "corpus",
        CORPORA[0],
        CORPORA,
        "The layout. folder: audio beside .txt files of the same name, or with a table of transcripts. "
        "librispeech: the LibriSpeech folder, the folder that holds it, or one split. "
        "gigaspeech: the folder with GigaSpeech.json and audio/. "
        "kaldi: a folder with wav.scp and text, or the folder that holds several. "
        "common_voice: one language of a release, with clips/ and its tables.",
        flag_values=values,
    )
    flags.DEFINE_string("source", None, "The folder that holds the corpus.", flag_values=values)
    flags.DEFINE_string("out", None, "The folder for the manifests.", flag_values=values)
    flags.DEFINE_enum(
        "subset",
        SUBSETS[-1],
        SUBSETS,
        "GigaSpeech's training subset.",
        case_sensitive=False,
        flag_values=values,
    )


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.corpora import common_voice
    from deep_speech.corpora.folder import prepare_folder
    from deep_speech.corpora.gigaspeech import SPLITS, prepare_gigaspeech
    from deep_speech.corpora.kaldi import prepare_kaldi
    from deep_speech.corpora.librispeech import prepare_librispeech
    from deep_speech.corpora.saving import check_replaceable, manifest_path, save_parts

    source, out = user_path(values.source), user_path(values.out)
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Give --source the folder that holds the corpus.")
    if values.corpus == "gigaspeech":
        for split in SPLITS:  # now, rather than after minutes of reading
            check_replaceable(manifest_path(out, split))
        parts = prepare_gigaspeech(source, values.subset)
    elif values["subset"].present:
        raise InputError("--subset chooses a part of GigaSpeech. Add --corpus=gigaspeech, or leave it out.")
    elif values.corpus == "common_voice":
        for split in common_voice.SPLITS:  # the release's own tables have these names
            check_replaceable(manifest_path(out, split))
        parts = common_voice.prepare_common_voice(source)
    else:
        readers = {"folder": prepare_folder, "librispeech": prepare_librispeech, "kaldi": prepare_kaldi}
        parts = iter(readers[values.corpus](source).items())
    for saved in save_parts(parts, out):
        print(f"{saved.path}: {saved.utterances:,} utterances, {saved.seconds / 3600:.2f} hours")
    return 0
