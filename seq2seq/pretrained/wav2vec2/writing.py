"""A fine-tuned model as one checkpoint, in the layout that transformers saves."""

import re
from pathlib import Path

from deep_speech.core.bases import CONFIG, TOKENIZER_JSON, Checkpoint
from deep_speech.core.recipe import Features
from deep_speech.core.tensors import Arrays
from deep_speech.core.tokenizer import Tokenizer
from seq2seq.pretrained.wav2vec2 import names
from seq2seq.pretrained.wav2vec2.alphabet import tokenizer_files
from seq2seq.pretrained.weights import open_tensors, reordered, write_checkpoint

CLASSES = {"hubert": "HubertForCTC", "wav2vec2": "Wav2Vec2ForCTC", "wavlm": "WavLMForCTC"}
# They describe the base's own tokenizer, and would override the new one's settings.
STALE_FILES = (TOKENIZER_JSON, "added_tokens.json", "special_tokens_map.json", "processor_config.json")


def write_ctc_checkpoint(
    base: Checkpoint, features: Features, tokenizer: Tokenizer, weights: Arrays, folder: Path
) -> None:
    """Without `weights`, it is a copy of the base."""
    tensors, prefix = open_tensors(base), f"{base.model_type}."
    if not weights:
        write_checkpoint(base, folder, tensors)
        return
    arrays = {f"{names.HEAD}.weight": weights["head/kernel"].T, f"{names.HEAD}.bias": weights["head/bias"]}
    for path, values in weights.items():
        if (inner := path.removeprefix(f"{names.ENCODER_SCOPE}.")) != path:
            arrays[prefix + names.their_name(inner)] = reordered(inner, values)
    for name in tensors:
        if not re.fullmatch(names.HEADS, name) and (full := prefix + name.removeprefix(prefix)) not in arrays:
            arrays[full] = tensors[name]
    config = base.config | {
        "architectures": [CLASSES[base.model_type]],
        "vocab_size": tokenizer.size,
        "pad_token_id": tokenizer.blank,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    preprocessor = {
        "feature_extractor_type": "Wav2Vec2FeatureExtractor",
        "processor_class": "Wav2Vec2Processor",
        "feature_size": 1,
        "padding_value": 0.0,
        "sampling_rate": features.sample_rate,
        "do_normalize": features.normalization == "utterance",
        "return_attention_mask": True,  # as it was fine-tuned
    }
    files = {CONFIG: config, "preprocessor_config.json": preprocessor, **tokenizer_files(tokenizer)}
    write_checkpoint(base, folder, arrays, files)
    for name in STALE_FILES:
        (folder / name).unlink(missing_ok=True)
