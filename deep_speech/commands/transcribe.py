"""Turn audio or video files, folders of them, or standard input (-) into text or subtitles.

Recordings may be of any length. txt and json print one line for each file, in the order given; with several
files, a txt line is the path, a tab and the text. A file that cannot be read is named, the others still get
their text, and the status is 2. Without --model, it uses openai/whisper-small.

  deep-speech transcribe interview.m4a
  deep-speech transcribe --model=runs/my-run --format=srt --out=subtitles recordings/
"""

import logging

from absl import flags

from deep_speech.commands.model_flags import define_decoding_flags, define_model_flag
from deep_speech.commands.recordings import Job, define_output_flags, start_model
from deep_speech.core.errors import InputError

logger = logging.getLogger(__name__)

TAKES_FILES = True


def define_flags(values: flags.FlagValues) -> None:
    define_model_flag(values)
    text = "txt, json (with word times and confidences), the subtitle formats srt and vtt, or ctm."
    define_output_flags(values, ["txt", "json", "srt", "vtt", "ctm"], text)
    text = "Give no text for silence and steady noise. Without it, the model hears every sample."
    flags.DEFINE_boolean("skip_silence", True, text, flag_values=values)
    define_decoding_flags(values)


def run(values: flags.FlagValues, files: list[str]) -> int:
    from deep_speech.inference.hearing import CANNOT_TIME_WORDS
    from deep_speech.inference.long_audio import transcribe_streams
    from deep_speech.inference.transcripts import TRUNCATION

    if values.nbest and values.format != "json":
        raise InputError(f"{values.format} has room for one text a file. Add --format=json to --nbest.")
    job = Job(files, values.format, values.out)
    with job.opened() as recordings:
        if not recordings:
            return job.status
        recognizer = start_model(values)
        if values.format == "ctm" and not recognizer.times_words:
            raise InputError(
                f"{CANNOT_TIME_WORDS}. Choose --format=json, srt or vtt for the times of segments."
            )
        with job.progress("Transcribing", sum(recording.seconds for recording in recordings)) as advance:
            results = transcribe_streams(
                recognizer,
                (recording.blocks(recognizer.sample_rate) for recording in recordings),
                recognizer.recipe.search,
                timed=values.format != "txt",
                skip_silence=values.skip_silence,
                batch_size=values.batch_size,
                nbest=values.nbest or 1,
                on_progress=advance,
            )
            for recording, result in zip(recordings, results, strict=True):
                if isinstance(result, InputError):
                    job.fail(recording, result)
                    continue
                if result.truncated:
                    logger.warning(f"{recording.path} {TRUNCATION}.")
                job.deliver(recording, result, nbest=bool(values.nbest))
    return job.status
