"""Write one HTML page about a run or an evaluation.

It shows the training curves, the errors by speaker and duration, the commonest confusions, and the worst
utterances with their audio. It needs no other file and no network. The result is the page's path.

  deep-speech report runs/my-run
  deep-speech report scores --manifest=dev.tsv --out=dev.html
"""

from absl import flags

from deep_speech.core.errors import InputError

TAKES_FILES = True


def define_flags(values: flags.FlagValues) -> None:
    text = (
        "The page, as NAME.html, or a folder for it. By default report.html in the folder that it is about."
    )
    flags.DEFINE_string("out", None, text, flag_values=values)
    text = "Take the audio, speakers and durations from these manifests, by id, as after moving a corpus."
    flags.DEFINE_list("manifest", [], text, flag_values=values)
    flags.DEFINE_bool(
        "audio", True, "Put the audio of the worst utterances into the page.", flag_values=values
    )
    text = "Count and align characters. Scripts that are written without spaces get that anyway."
    flags.DEFINE_bool("characters", False, text, flag_values=values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    if len(files) != 1:
        raise InputError("Name one folder: that of a run, or the --out of `evaluate` or `score`.")
    from deep_speech.reports.page import report

    print(report(files[0], values.out, values.manifest, values.audio, values.characters))
    return 0
