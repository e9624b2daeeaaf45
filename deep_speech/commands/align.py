"""Time a known transcript, or cut a long recording with its text into a training manifest.

The text of `talk.mp3` is `talk.txt` beside it, unless --text names another file. Words keep your spelling
and punctuation. Text that was not heard, and speech that is not in the text, are reported and kept out of
the manifest.

  deep-speech align --format=srt talk.mp3
  deep-speech align --model=facebook/wav2vec2-base-960h --manifest=train.tsv chapters/
"""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from deep_speech.commands.model_flags import define_decoding_flags, define_model_flag
from deep_speech.commands.recordings import STANDARD_INPUT, Job, Recording, define_output_flags, start_model
from deep_speech.core.errors import InputError
from deep_speech.core.files import user_path

if TYPE_CHECKING:
    from deep_speech.inference.aligning import Alignment

logger = logging.getLogger(__name__)

TAKES_FILES = True
MISMATCHES_SHOWN = 10
QUOTED_CHARACTERS = 60


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    flags.DEFINE_string(
        "text", None, "The transcript of the one recording, as plain text.", flag_values=values
    )
    text = "JSON has `words`, `segments` and `mismatches`."
    define_output_flags(values, ["json", "srt", "vtt", "ctm"], text)
    text = "Write the utterances of all recordings to this new manifest, instead of printing times."
    flags.DEFINE_string("manifest", None, text, flag_values=values)
    text = "The longest utterance in the manifest."
    flags.DEFINE_float("max_seconds", 15, text, lower_bound=1, flag_values=values)
    text = (
        "Leave a phrase out of the manifest if the model heard more than this share of its letters otherwise."
    )
    flags.DEFINE_float("max_cer", 0.15, text, lower_bound=0, upper_bound=1, flag_values=values)
    define_decoding_flags(values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.inference.cutting import utterances
    from deep_speech.inference.long_audio import align_stream

    _check_flags(values, files)
    job = Job(files, values.format, values.out)
    if values.text and len(job.recordings) > 1:
        raise InputError(
            "--text is the text of one recording. Put each text beside its recording, as NAME.txt."
        )
    for recording in job.recordings:
        _read_text(recording, values.text)
    rows: list[dict[str, Any]] = []
    with job.opened() as recordings:
        if not recordings:
            return job.status
        if values.manifest and any(recording.copy for recording in recordings):
            raise InputError("A manifest points at audio files, and a pipe is none. Save it to a file.")
        recognizer, seconds = start_model(values), sum(recording.seconds for recording in recordings)
        with job.progress("Aligning", seconds) as advance:
            for recording in recordings:
                read, text = (
                    partial(recording.blocks, recognizer.sample_rate),
                    _read_text(recording, values.text),
                )
                try:
                    alignment = align_stream(
                        recognizer, read, text, values.batch_size, lambda done: advance(done / 2)
                    )
                    _report(recording, alignment)
                except InputError as error:
                    job.fail(recording, error)
                    continue
                if values.manifest:
                    rows += [
                        {"path": recording.path, "transcript": said, "start": start, "end": end}
                        | {"duration": round(end - start, 3)}
                        for said, start, end in utterances(alignment, values.max_seconds, values.max_cer)
                    ]
                if values.out or not values.manifest:
                    job.deliver(recording, alignment)
    if values.manifest:
        _write_manifest(rows, user_path(values.manifest), seconds)
    return job.status


def _check_flags(values: flags.FlagValues, files: list[str]) -> None:
    if values.nbest:
        raise InputError("An alignment has one text, which is yours. Leave out --nbest.")
    if texts := [name for name in files if name.lower().endswith(".txt")]:
        raise InputError(f"{texts[0]} is not a recording. Name it with --text={texts[0]}")
    if not values.manifest:
        if typed := [flag for flag in ("max_seconds", "max_cer") if values[flag].present]:
            raise InputError(f"--{typed[0]} shapes a manifest. Add --manifest=FILE.")
        return
    manifest = user_path(values.manifest)
    if manifest.exists():
        raise InputError(f"{manifest} exists and is left as it is. Remove it, or name another --manifest.")
    if values["format"].present and not values.out:
        raise InputError("With --manifest, times are not printed. Add --out=DIR to get them too.")
    manifest.parent.mkdir(parents=True, exist_ok=True)


def _read_text(recording: Recording, named: str | None) -> str:
    from deep_speech.inference.aligning import MAX_CHARACTERS, check_text
    from deep_speech.text.files import read_text

    path = user_path(named) if named else recording.path.with_suffix(".txt")
    if not named and (str(recording.path) == STANDARD_INPUT or not path.is_file()):
        raise InputError(f"{recording.path} has no transcript. Save it as {path}, or name it with --text.")
    if path.is_file() and path.stat().st_size > 4 * MAX_CHARACTERS:
        raise InputError(
            f"{path} is over the limit of {MAX_CHARACTERS:,} characters. Align it chapter by chapter."
        )
    check_text(text := read_text(path), str(path))
    return text


def _report(recording: Recording, alignment: Alignment) -> None:
    from deep_speech.inference.subtitles import clock

    if not alignment.agrees_anywhere:
        raise InputError(
            f"Nothing in the text of {recording.path} was heard in it. "
            "Check that the two belong together, and that the model knows their language."
        )
    mismatches = alignment.mismatches
    largest = sorted(mismatches, key=lambda each: -len(each.text + each.heard))[:MISMATCHES_SHOWN]
    for start, _, line, text, heard, _ in sorted(largest):
        logger.warning(
            f"{recording.path} at {clock(start)}: line {line} has {_quoted(text)}, "
            f"but the model heard {_quoted(heard)}."
        )
    if len(mismatches) > len(largest):
        logger.warning(f"{len(mismatches) - len(largest)} smaller mismatches are listed only in the JSON.")


def _quoted(text: str) -> str:
    return f'"{text[:QUOTED_CHARACTERS]}{"..." * (len(text) > QUOTED_CHARACTERS)}"' if text else "nothing"


def _write_manifest(rows: list[dict[str, Any]], path: Path, seconds: float) -> None:
    from deep_speech.corpora.manifest import make_manifest, write_manifest

    if not rows:
        raise InputError(
            f"No phrase matched its audio well enough, so {path} was not written. "
            "Use a better model, or raise --max_cer."
        )
    write_manifest(make_manifest(rows), path)
    kept = sum(row["duration"] for row in rows)
    logger.info(f"{path} holds {len(rows):,} utterances: {kept / 60:.1f} of {seconds / 60:.1f} minutes.")
