"""Writes fixtures.tar.xz: tiny random Whisper checkpoints that transformers saved, and what it computed.

Run it with the Python of benchmarks/requirements.txt. Each variant is a folder, and beside it an .npz with,
for each clip of audio.npz: the detected language, greedy tokens, and the teacher-forced logits and attention.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import pre_tokenizers

SAMPLES = (9_000, 24_321)
TEXTS = (" ab", " Olá, cd!")
STEPS = 12
VARIANTS = {
    "english": {"languages": ["en", "pt"], "multilingual": False},
    "multilingual": {"languages": ["en", "de", "pt", "zh"]},
    # As large-v3-turbo: more bands, one more language, a renamed token, a shallow decoder, half precision.
    "turbo": {
        "languages": ["en", "de", "pt", "zh", "yue"],
        "no_speech": "nospeech",
        "bands": 128,
        "decoder_layers": 1,
        "dtype": torch.float16,
    },
}


def make_audio():
    random = np.random.default_rng(0)
    times = [np.arange(count) / 16000 for count in SAMPLES]
    sweeps = [np.sin(2 * np.pi * (200 + 900 * row * time) * time) for row, time in enumerate(times, 1)]
    return [(8000 * sweep + 300 * random.standard_normal(len(sweep))).astype(np.int16) for sweep in sweeps]


def write_variant(
    folder,
    languages,
    multilingual=True,
    no_speech="nocaptions",
    bands=80,
    decoder_layers=2,
    dtype=torch.float32,
):
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = transformers.WhisperTokenizer(
        vocab={letter: at for at, letter in enumerate(letters)}, merges=[]
    )
    names = [
        "startoftranscript",
        *languages,
        "translate",
        "transcribe",
        "startoflm",
        "startofprev",
        no_speech,
    ]
    tokenizer.add_tokens([f"<|{name}|>" for name in (*names, "notimestamps")], special_tokens=True)
    ids = {token.strip("<|>"): index for token, index in tokenizer.get_added_vocab().items()}
    end = ids["endoftext"]
    specials = {"decoder_start_token_id": ids["startoftranscript"]}
    specials |= dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), end)
    sizes = {"d_model": 16, "encoder_ffn_dim": 24, "decoder_ffn_dim": 40, "num_mel_bins": bands}
    sizes |= {"encoder_layers": 2, "decoder_layers": decoder_layers, "vocab_size": len(tokenizer)}
    sizes |= {"encoder_attention_heads": 4, "decoder_attention_heads": 2}
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes, **specials))
    for name, weight in model.named_parameters():
        if name != "model.encoder.embed_positions.weight":
            deviation = 0.1 if "conv" in name or weight.ndim == 1 else 0.4
            weight.data = torch.randn(weight.shape) * deviation + ("norm.weight" in name)
        weight.data = weight.data.bfloat16().float()  # which compresses
    prefix = {"no_timestamps_token_id": ids["notimestamps"], "is_multilingual": multilingual}
    if multilingual:
        prefix["lang_to_id"] = {f"<|{code}|>": ids[code] for code in languages}
        prefix["task_to_id"] = {task: ids[task] for task in ("translate", "transcribe")}
    model.generation_config = transformers.GenerationConfig(
        **specials,
        **prefix,
        suppress_tokens=[*range(0, end, 3), *range(end + 1, len(tokenizer))],
        begin_suppress_tokens=[*range(1, end, 3), end],
        alignment_heads=[[decoder_layers - 1, 1], [0, 0]],
    )
    model.to(dtype).save_pretrained(folder)
    transformers.WhisperProcessor(transformers.WhisperFeatureExtractor(bands), tokenizer).save_pretrained(
        folder
    )


@torch.inference_mode()
def compute(folder, clips):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    processor, settings = transformers.WhisperProcessor.from_pretrained(folder), model.generation_config
    task = {"task": "transcribe"} if settings.is_multilingual else {}
    outputs = {}
    for row, (clip, text) in enumerate(zip(clips, TEXTS, strict=True)):
        features = processor(
            clip / np.float32(32768), sampling_rate=16000, return_tensors="pt"
        ).input_features
        middle = [int(model.detect_language(features)), settings.task_to_id["transcribe"]] if task else []
        tokens = processor.tokenizer.encode(text, add_special_tokens=False)
        inputs = [settings.decoder_start_token_id, *middle, settings.no_timestamps_token_id, *tokens]
        forced = model(features, decoder_input_ids=torch.tensor([inputs]), output_attentions=True)
        heads = [forced.cross_attentions[layer][0, head, :, :100] for layer, head in settings.alignment_heads]
        outputs |= {
            f"inputs_{row}": inputs,
            f"logits_{row}": forced.logits[0],
            f"attention_{row}": torch.stack(heads),
            f"greedy_{row}": model.generate(features, max_new_tokens=STEPS, **task)[0],
        }
    return outputs


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    clips = make_audio()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / "audio.npz", *clips)
        for name, variant in VARIANTS.items():
            write_variant(folder / name, **variant)
            np.savez(folder / f"{name}.npz", **compute(folder / name, clips))
        shutil.make_archive(str(Path(__file__).with_name("fixtures")), "xztar", folder)


if __name__ == "__main__":
    main()
