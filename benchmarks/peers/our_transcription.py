"""Times the toolkit's greedy transcription, with its default precision and batches."""

from transcription_workload import make_parser, report_transcription_time

import deep_speech


def main() -> None:
    options = make_parser(__doc__).parse_args()
    recognizer = deep_speech.load(options.model)
    report_transcription_time(
        lambda clips: list(recognizer.transcribe_each(clips, beam_size=1, batch_size=options.batch)),
        options.audio,
    )


if __name__ == "__main__":
    main()
