"""The work that speed.py times, as data.

A command is a template. A name in braces is one of speed.py's flags, an input that a function of
speed_inputs.py makes, `precision` (the peers' fastest) or `repeat` (from 1, which serves as a seed).
A word that ends in .py is a script in peers/.
"""

from typing import NamedTuple


class System(NamedTuple):
    name: str
    command: str
    cores: int | None = None  # None takes the row's

    @property
    def is_peer(self) -> bool:
        return not self.name.startswith(OURS)


class Row(NamedTuple):
    work: str
    figure: str  # the key of the seconds that are compared: of a system's closing JSON, or measure.py's
    systems: list[System]  # the others are compared with the first
    flags: str = ""  # for all of them
    repeats: int = 1  # the figure is the median over this many processes
    cores: int | None = None  # None takes all


OURS = "deep-speech"
_AN4 = "--train_data_dir={an4}/train.tsv --eval_data_dir={an4}/dev.tsv"
_TRN = "{transcripts}/ref.trn {transcripts}/hyp.trn"
_AUTOCAST = "--precision={precision}"


def _ours(arguments: str, variant: str = "", cores: int | None = None) -> System:
    return System(f"{OURS}, {variant}" if variant else OURS, f"{{python}} {arguments}", cores)


def _peer(name: str, arguments: str) -> System:
    return System(name, f"{{peer_python}} {arguments}")


def _start(work: str, arguments: str, figure: str = "seconds", repeats: int = 1) -> Row:
    return Row(f"Start-up: {work}", figure, [_ours(arguments)], repeats=repeats)


def _time_to_wer(recipe: str, peer: str, script: str) -> Row:
    systems = [
        _ours(f"-m deep_speech train --recipe={recipe} {_AN4}"),
        _peer(peer, f"{script} --train={{an4}}/train.tsv --dev={{an4}}/dev.tsv {_AUTOCAST}"),
    ]
    flags = "--wer_threshold=0.23 --seed={repeat}"
    return Row(f"`{recipe}` to WER 0.23 on AN4", "process_seconds", systems, flags, repeats=3)


def _step(work: str, batch: int, seconds: int, *systems: System, steps: int = 3, repeats: int = 1) -> Row:
    flags = f"--batch={batch} --seconds={seconds} --steps={steps}"
    return Row(work, "step_seconds", list(systems), flags, repeats)


def _ds2_step(batch: int, seconds: int, *more: System, steps: int) -> Row:
    systems = [
        _ours("our_ds2_step.py"),
        _peer("PyTorch", f"torch_ds2_step.py {_AUTOCAST}"),
        System("stock tf-keras", "{python} keras_ds2_step.py"),
    ]
    return _step(f"`ds2` training step, {batch} × {seconds} s", batch, seconds, *systems, *more, steps=steps)


def _attention_step(recipe: str, batch: int, seconds: int, script: str) -> Row:
    ours = _ours(f"our_attention_step.py --recipe={recipe} --precision=auto")
    peer = _peer("SpeechBrain", f"{script} {_AUTOCAST}")
    return _step(f"`{recipe}` training step, {batch} × {seconds} s", batch, seconds, ours, peer)


def _lm_step(recipe: str) -> Row:
    ours = _ours(f"our_lm_step.py --recipe={recipe} --precision=auto")
    peer = _peer("SpeechBrain", f"speechbrain_lm_step.py --recipe={recipe} {_AUTOCAST}")
    return _step(f"`{recipe}` training step, 8 × 40 tokens", 8, 10, ours, peer)


def _search(recipe: str, settings: str, peer: System) -> Row:
    script = f"our_search.py --recipe={recipe} --runs=5"
    alike = [_ours(f"{script} {_AUTOCAST}", "in the peer's precision")] if _AUTOCAST in peer.command else []
    return Row(
        f"`{recipe}` search, {settings}, 12 s, 40 steps", "search_seconds", [_ours(script), *alike, peer]
    )


def _transcription(model: str, *peers: System) -> Row:
    systems = [_ours(f"our_transcription.py --model={model}"), *peers]
    return Row(f"{model.partition('/')[2]}, greedy, LibriSpeech", "seconds", systems, "--audio={clips}")


def _pipeline(work: str, cores: int, *more: System) -> Row:
    peers = [_peer("SpeechBrain", "speechbrain_pipeline.py"), _peer("Lhotse", "lhotse_pipeline.py")]
    systems = [_ours("our_pipeline.py"), *more, *peers]
    flags = "--manifest={librispeech_dev} --passes=3"
    return Row(f"FLAC to batches, {work}", "seconds", systems, flags, repeats=7 if more else 3, cores=cores)


_WHISPER, _WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
_TRANSFORMERS = "transformers_transcription.py"

ROWS = {
    "ds2_wer": _time_to_wer("ds2_fast", "tuned PyTorch baseline", "torch_baseline.py"),
    "conformer_wer": _time_to_wer("seq2seq_fast", "SpeechBrain", "speechbrain_training.py"),
    "ds2_step": _ds2_step(
        8, 6, System("TensorFlowASR", "{tensorflowasr_python} tensorflowasr_ds2_step.py"), steps=3
    ),
    "ds2_large_step": _ds2_step(32, 12, steps=1),
    "conformer_step": _attention_step("conformer_small", 8, 12, "speechbrain_conformer_step.py"),
    "crdnn_step": _attention_step("crdnn_1000", 4, 3, "speechbrain_crdnn_step.py"),
    "rnn_lm_step": _lm_step("rnn_lm"),
    "transformer_lm_step": _lm_step("transformer_lm"),
    "whisper_step": _step(
        "whisper-tiny LoRA training step, 4 × 6 s in 30 s of context",
        *(4, 6),
        _ours("our_whisper_step.py --context=full"),
        _ours("our_whisper_step.py --context=short", "short context (the default)"),
        _peer("transformers with peft", "peft_whisper_step.py"),
        repeats=3,
    ),
    "speechllm_step": _step(
        "SpeechLLM training step, SmolLM2-135M, 8 × 6 s",
        *(8, 6),
        _ours("our_speechllm_step.py --precision=auto"),
        _peer("transformers with peft", f"peft_speechllm_step.py {_AUTOCAST}"),
    ),
    "conformer_search": _search(
        "conformer_small", "beam 10, CTC 0.4", _peer("SpeechBrain", "speechbrain_search.py --runs=2")
    ),
    "e_branchformer_search": _search(
        "gigaspeech_e_branchformer",
        "beam 20, CTC 0.2",
        _peer("ESPnet", f"espnet_search.py --runs=2 {_AUTOCAST}"),
    ),
    "ctc_search": Row(
        "CTC search with an n-gram LM, beam 32, one core",
        "seconds",
        [_ours("our_ctc_search.py"), System("pyctcdecode", "{pyctcdecode_python} pyctcdecode_search.py")],
        "--log_probabilities={log_probabilities} --lm={ngram}",
        repeats=3,
        cores=1,
    ),
    "whisper": _transcription(
        _WHISPER,
        _peer("transformers", f"{_TRANSFORMERS} --model={_WHISPER} --language=en --batch=16"),
        _peer(
            "faster-whisper, int8", "faster_whisper_transcription.py --model={converted_whisper} --batch=16"
        ),
    ),
    # Padding would change its output in transformers.
    "wav2vec2": _transcription(
        _WAV2VEC2, _peer("transformers", f"{_TRANSFORMERS} --model={_WAV2VEC2} --batch=1")
    ),
    "pipeline": _pipeline("one core", 1),
    "pipeline_two_cores": _pipeline("two cores", 2, _ours("our_pipeline.py", "on one core", cores=1)),
    "scoring": Row(
        "Scoring 20,000 utterances with a report",
        "process_seconds",
        [
            _ours("-m deep_speech score --ref={transcripts}/ref.trn --hyp={transcripts}/hyp.trn --out=out"),
            _peer("jiwer", f"jiwer_scoring.py {_TRN}"),
            System(
                "sclite",
                "sctk sclite -r {transcripts}/ref.trn trn -h {transcripts}/hyp.trn trn "
                "-i rm -o sum pralign -O .",
            ),
            _peer("SpeechBrain", f"speechbrain_scoring.py {_TRN}"),
        ],
        repeats=3,
    ),
    "help": _start("`train --help`", "-m deep_speech train --help", "process_seconds", repeats=3),
    "ds2_start": _start("the first `ds2_fast` step on AN4", f"our_first_step.py --recipe=ds2_fast {_AN4}"),
    "conformer_start": _start(
        "the first `conformer_small` step on AN4",
        f"our_first_step.py --recipe=conformer_small --batch_size=8 {_AN4}",
    ),
    # Of three, as the first may download the model.
    "whisper_start": _start(
        "whisper-tiny on one clip",
        f"-m deep_speech transcribe --model={_WHISPER} {{clip}}",
        "process_seconds",
        repeats=3,
    ),
}
