"""Exports the kinds of network that the ordinary tests leave out. Each is tiny, and checks itself.

python -m benchmarks.export_variants [NAME...]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import deep_speech
from deep_speech.core.backend import start_tensorflow
from deep_speech.core.recipe import Recipe, Search
from seq2seq.pretrained.speechllm.recipes import SPEECHLLM_E2E
from seq2seq.pretrained.wav2vec2.recipes import WAV2VEC2_CTC
from seq2seq.pretrained.whisper.recipes import WHISPER_LORA
from tests.inference.exports.tiny import MELS, attention_recipe, pretrained_recipe, random_model
from tests.support import small_recipe


def variants(bases: Path) -> dict[str, tuple[Recipe, list[str]]]:
    def ctc(features: str = "log_mel", **changes: str) -> tuple[Recipe, list[str]]:
        return attention_recipe(Search(), replace(MELS, kind=features), decoder="none", **changes), ["litert"]

    gentle = {"model.lora_rank": 2, "model.lora_alpha": 0.5}  # stronger random adapters silence it
    whisper = pretrained_recipe(WHISPER_LORA, "whisper", bases / "a", gentle, base="multilingual")
    wav2vec2 = pretrained_recipe(WAV2VEC2_CTC, "wav2vec2", bases / "b", base="hubert_ctc")
    speechllm = pretrained_recipe(SPEECHLLM_E2E, "speechllm", bases / "c", base="tied", ssl="encoder")
    return {
        "ds2_lstm": (small_recipe("ds2", {"features.kind": "linear", "model.rnn_type": "lstm"}), ["litert"]),
        "transformer": ctc(),
        "rotary": ctc("speechbrain_mel", encoder="conformer", mixer="rotary", conventions="espnet"),
        "hyperbranchformer": ctc(encoder="branchformer", mixer="hyper"),
        "e_branchformer": ctc(
            "espnet_mel", encoder="e_branchformer", mixer="relative", conventions="espnet_legacy"
        ),
        "crdnn": ctc(encoder="crdnn"),
        "sligru": ctc(encoder="crdnn", rnn_type="sligru"),
        "ctc_with_lm": (attention_recipe(decoder="none"), ["saved_model"]),
        "gru_decoder": (attention_recipe(encoder="crdnn", decoder="gru"), ["saved_model"]),
        "bayesian": (attention_recipe(Search(), bayesian=True), ["saved_model"]),
        "hubert": (wav2vec2, ["saved_model", "litert"]),
        "whisper": (whisper, ["folder", "huggingface"]),
        "speechllm": (speechllm, ["saved_model", "folder"]),
    }


def main(names: list[str]) -> int:
    start_tensorflow()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known = variants(folder / "bases")
        for name in names or known:
            recipe, formats = known[name]
            random_model(recipe).write(folder / name)
            for format in formats:
                try:
                    outcome = deep_speech.export_model(folder / name, folder / "out", format)
                except deep_speech.InputError as error:
                    outcome, failures = error, failures + 1
                print(f"{name}, {format}: {outcome}", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
