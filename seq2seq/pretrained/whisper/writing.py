"""A fine-tuned Whisper, merged with its base and written as transformers saves one."""

from pathlib import Path
from typing import Any

from deep_speech.core.bases import CONFIG
from deep_speech.core.tensors import Arrays
from seq2seq.pretrained.weights import open_tensors, reordered, write_checkpoint
from seq2seq.pretrained.whisper.checkpoint import stored_name
from seq2seq.pretrained.whisper.config import WhisperConfig

PREFIX = "model."


def write_whisper(config: WhisperConfig, weights: Arrays, folder: Path) -> None:
    files = config.checkpoint.files
    tensors = open_tensors(files)
    arrays = {
        PREFIX + name.removeprefix(PREFIX): tensors[name] for name in tensors if name != "proj_out.weight"
    }
    for path, values in weights.items():
        if path.endswith("/down"):
            layer = path.removesuffix("/down")
            change = values @ weights[f"{layer}/up"] * (config.lora_alpha / config.lora_rank)
            name = PREFIX + stored_name(f"{layer.removeprefix('lora.')}/kernel")
            arrays[name] = arrays[name] + change.T
        elif not path.endswith("/up"):
            arrays[PREFIX + stored_name(path)] = reordered(path, values)
    settings = _generation_settings(config)
    # faster-whisper's converter and older releases of transformers read config.json's copies.
    stated = files.config | {key: value for key, value in settings.items() if key in files.config}
    generation = files.json("generation_config.json", {}) | settings
    generation.pop(
        "_from_model_config", None
    )  # with it, transformers would drop the keys that are Whisper's own
    write_checkpoint(files, folder, arrays, {CONFIG: stated, "generation_config.json": generation})


def _generation_settings(config: WhisperConfig) -> dict[str, Any]:
    """What makes `generate` use our prefix and bar the tokens that we bar."""
    checkpoint, specials = config.checkpoint, config.checkpoint.specials
    settings: dict[str, Any] = {
        "decoder_start_token_id": specials.start,
        "eos_token_id": specials.end,
        "pad_token_id": specials.end,
        "no_timestamps_token_id": specials.no_timestamps,
        "max_length": checkpoint.sizes.positions,
        "is_multilingual": bool(specials.languages),
        "forced_decoder_ids": None,
    }
    for key in ("suppress_tokens", "begin_suppress_tokens"):
        settings[key] = (config.suppress and checkpoint.generation.get(key)) or []
    markers = range(specials.end + 1, specials.no_timestamps)  # timestamps stay, for long recordings
    settings["suppress_tokens"] = sorted({*settings["suppress_tokens"], *markers})
    if specials.languages:
        settings |= {
            "lang_to_id": {f"<|{code}|>": token for code, token in specials.languages.items()},
            "task_to_id": {"transcribe": specials.transcribe, "translate": specials.transcribe - 1},
            "task": "transcribe",
            "language": config.language and f"<|{config.language}|>",
        }
    return settings
