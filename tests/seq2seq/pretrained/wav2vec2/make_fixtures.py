"""Writes fixtures.tar.xz: tiny random checkpoints that transformers saved, and what it computed with them.

Run it with the Python of benchmarks/requirements.txt. Beside each checkpoint's files, outputs.npz holds, for
each clip of audio.npz on its own, the first layer's output, the encoder's and any logits.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

VOCABULARY = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHS'"]
SIZES = {
    "conv_dim": [8, 8, 8, 8, 8, 8, 12],
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "num_conv_pos_embeddings": 32,
    "num_conv_pos_embedding_groups": 4,
    "vocab_size": len(VOCABULARY),
}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
BUCKETS = {"num_buckets": 16, "max_bucket_distance": 40}
CODEBOOK = {"num_codevectors_per_group": 4, "codevector_dim": 4, "proj_codevector_dim": 4}
CASES = {
    "wav2vec2_ctc": ("Wav2Vec2ForCTC", {"mask_time_prob": 0.0}),
    "wav2vec2_pretraining": ("Wav2Vec2ForPreTraining", LARGE | CODEBOOK),
    "hubert_ctc": ("HubertForCTC", LARGE),
    "hubert_bare": (
        "HubertModel",
        {"feat_proj_layer_norm": False, "conv_bias": True, "num_conv_pos_embeddings": 7},
    ),
    "wavlm_ctc": ("WavLMForCTC", BUCKETS),
    "wavlm_bare": ("WavLMModel", LARGE | BUCKETS),
}


def write_case(folder, kind, changes, clips):
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**SIZES | changes)).eval()
    for name, weight in model.named_parameters():
        spread = 0.3 if weight.dim() == 1 else 1.5 * weight[0].numel() ** -0.5
        weight.normal_(float("norm.weight" in name), spread)
    model.save_pretrained(folder)
    processor = transformers.Wav2Vec2FeatureExtractor()
    processor.save_pretrained(folder)
    if is_ctc := hasattr(model, "lm_head"):
        (folder / "vocab.json").write_text(json.dumps({name: i for i, name in enumerate(VOCABULARY)}))
        tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
        tokenizer.save_pretrained(folder)
    outputs, firsts = {}, []
    model.base_model.encoder.layers[0].register_forward_hook(
        lambda _, __, out: firsts.append(out[0] if isinstance(out, tuple) else out)
    )
    for index, clip in enumerate(clips):
        samples = processor(clip, sampling_rate=16000, return_tensors="pt").input_values
        outputs[f"encoded_{index}"] = model.base_model(samples).last_hidden_state[0].numpy()
        outputs[f"first_{index}"] = firsts[-1][0].numpy()
        if is_ctc:
            outputs[f"logits_{index}"] = logits = model(samples).logits[0].numpy()
            outputs[f"text_{index}"] = tokenizer.decode(logits.argmax(-1))
    np.savez(folder / "outputs.npz", **outputs)


def respell(path, older):
    """Each spelling of the normalised kernel, whichever this release of transformers writes."""
    tensors = load_file(path)
    for pair in (("weight_g", "original0"), ("weight_v", "original1")):
        old, new = pair[0], f"parametrizations.weight.{pair[1]}"
        before, after = (new, old) if older else (old, new)
        tensors = {name.replace(f"conv.{before}", f"conv.{after}"): value for name, value in tensors.items()}
    save_file(tensors, path, {"format": "pt"})


@torch.no_grad()
def main():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    # The longest spans more than one of the extractor's chunks.
    clips = [random.integers(-8, 12, size, np.int8) for size in (23_456, 9_001, 719)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / "audio.npz", *clips)
        for name, (kind, changes) in CASES.items():
            write_case(folder / name, kind, changes, [clip / np.float32(32) for clip in clips])
            respell(folder / name / "model.safetensors", older=name.startswith("wav2vec2"))
        shutil.make_archive(str(Path(__file__).with_name("fixtures")), "xztar", folder)


if __name__ == "__main__":
    main()
