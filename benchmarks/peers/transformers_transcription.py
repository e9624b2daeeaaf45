"""Times greedy transcription in transformers, with a Whisper or a CTC checkpoint."""

import numpy as np
import torch
import transformers
from transcription_workload import SAMPLE_RATE, in_batches, make_parser, report_transcription_time


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32"], default="auto")
    parser.add_argument(
        "--language", help="for Whisper, where detecting it takes a second pass of the encoder"
    )
    options = parser.parse_args()
    fastest = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    dtype = fastest if options.precision == "auto" else getattr(torch, options.precision)
    is_whisper = transformers.AutoConfig.from_pretrained(options.model).model_type == "whisper"
    family = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    model = family.from_pretrained(options.model, dtype=dtype).eval()
    processor = transformers.AutoProcessor.from_pretrained(options.model)

    @torch.inference_mode()
    def transcribe(clips: list[np.ndarray]) -> list[str]:
        padding = "max_length" if is_whisper else "longest"
        inputs = processor(clips, sampling_rate=SAMPLE_RATE, padding=padding, return_tensors="pt").to(dtype)
        if is_whisper:
            return processor.batch_decode(
                model.generate(**inputs, language=options.language), skip_special_tokens=True
            )
        return processor.batch_decode(model(**inputs).logits.argmax(-1))

    report_transcription_time(in_batches(transcribe, options.batch), options.audio)


if __name__ == "__main__":
    main()
