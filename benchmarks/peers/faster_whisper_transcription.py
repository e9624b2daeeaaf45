"""Times greedy transcription in faster-whisper, in int8. `--model` is a folder from its converter."""

import os

import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel
from transcription_workload import SAMPLE_RATE, in_batches, make_parser, report_transcription_time


def main() -> None:
    options = make_parser(__doc__).parse_args()
    threads = int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))
    pipeline = BatchedInferencePipeline(
        WhisperModel(options.model, "cpu", compute_type="int8", cpu_threads=threads)
    )

    def transcribe(clips: list[np.ndarray]) -> list[str]:
        """Its batches come from the spans of one recording. `multilingual` detects each span's language."""
        ends = np.cumsum([len(clip) for clip in clips]) / SAMPLE_RATE
        spans = [{"start": start, "end": end} for start, end in zip([0, *ends], ends, strict=False)]
        segments, _ = pipeline.transcribe(
            np.concatenate(clips),
            language="en",  # saves it a separate pass of the encoder
            multilingual=True,
            beam_size=1,
            temperature=0,
            clip_timestamps=spans,
            batch_size=len(clips),
        )
        return [segment.text for segment in segments]

    report_transcription_time(in_batches(transcribe, options.batch), options.audio)


if __name__ == "__main__":
    main()
