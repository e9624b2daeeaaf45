"""Writes fixtures.tar.xz: tiny random checkpoints that transformers saved, and what it computed with them.

Run it with the Python of benchmarks/requirements.txt. Each Llama has an expected.npz, with tokens and their
logits. `speechllm.npz` holds a whole SpeechLLM in the published form, built from transformers and peft: its
trained weights under our names, and each utterance's loss and greedy tokens.
"""

import tarfile
import tempfile
from pathlib import Path

import numpy as np
import peft
import tokenizers
import torch
import transformers
from torch.nn import functional

WIDTH, CLASSES, ENCODED, RANK, ALPHA = 32, 264, 16, 2, 3
PROMPT, TEXTS = "Say:", ["ab c", "d"]
# The short original length puts a frequency into each of the scaling's three bands.
SCALING = {
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 80,
}
LLAMAS = {
    "tied": {"num_key_value_heads": 2, "tie_word_embeddings": True, "rms_norm_eps": 1e-2},
    "untied": {"num_key_value_heads": 4, "tie_word_embeddings": False},
    "scaled": {
        "num_key_value_heads": 1,
        "tie_word_embeddings": True,
        "eos_token_id": [2, 0],
        "rope_parameters": {"rope_type": "llama3", "rope_theta": 10000.0, **SCALING},
    },
}
OUR_NAMES = {
    "self_attn.q_proj": "self_attention.query",
    "self_attn.k_proj": "self_attention.key",
    "self_attn.v_proj": "self_attention.value",
    "self_attn.o_proj": "self_attention.attention_output",
    "mlp.gate_proj": "feedforward_gate_dense",
    "mlp.up_proj": "feedforward_intermediate_dense",
    "mlp.down_proj": "feedforward_output_dense",
    "base_model.model.model.layers.": "llm.transformer_layer_",
    "base_model.model.lm_head": "llm.output",
    ".lora_A.default.weight": "/down",
    ".lora_B.default.weight": "/up",
}


def randomized(model):
    """Values that bfloat16 holds exactly, which halves the archive."""
    for weight in model.parameters():
        weight.data = (weight + 0.2 * torch.randn_like(weight)).bfloat16().float()
    return model.eval()


def byte_tokenizer():
    symbols = ["<pad>", "<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({name: at for at, name in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(symbols[:3])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def write_llama(folder, settings):
    sizes = {"hidden_size": WIDTH, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=CLASSES, **sizes, **settings)
    model = randomized(transformers.LlamaForCausalLM(config))
    model.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    tokens = torch.randint(CLASSES, (1, 24))
    np.savez(folder / "expected.npz", tokens=tokens[0].int(), logits=model(tokens).logits[0])
    return model


def write_encoder(folder):
    config = transformers.Wav2Vec2Config(
        hidden_size=ENCODED,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    model = randomized(transformers.Wav2Vec2Model(config))
    model.save_pretrained(folder)
    return model


def write_speechllm(path, encoder, llama):
    """One utterance at a time, so that there is no padding to get wrong."""
    adapted = peft.LoraConfig(
        r=RANK, lora_alpha=ALPHA, target_modules=r".*(_proj|lm_head)", init_lora_weights=False
    )
    llama, tokenizer, embed = (
        peft.get_peft_model(llama, adapted).eval(),
        byte_tokenizer(),
        llama.model.embed_tokens,
    )
    first, last, markers = (
        torch.nn.Linear(5 * ENCODED, WIDTH),
        torch.nn.Linear(WIDTH, WIDTH),
        torch.randn(2, WIDTH),
    )
    arrays = {"model/markers": markers}
    for name, layer in {"first": first, "last": last}.items():
        arrays |= {f"projector.{name}/kernel": layer.weight.T, f"projector.{name}/bias": layer.bias}
    for name, weight in llama.named_parameters():
        if weight.requires_grad:
            for theirs, ours in OUR_NAMES.items():
                name = name.replace(theirs, ours)
            arrays[name] = weight.T
    for index, (text, samples) in enumerate(zip(TEXTS, (5000, 9000), strict=True)):
        audio = torch.from_numpy(np.random.default_rng(index).standard_normal(samples, np.float32))
        frames = encoder(functional.layer_norm(audio, audio.shape)[None]).last_hidden_state[0]
        frames = functional.layer_norm(frames, frames.shape)
        vectors = last(first(frames[: len(frames) // 5 * 5].reshape(-1, 5 * ENCODED)).relu()).relu()
        prompt, tokens = (tokenizer.encode(part) for part in (PROMPT, text))
        prefix = torch.cat([markers[:1], vectors, markers[1:], embed(torch.tensor([*prompt, 1]))])
        logits = llama(inputs_embeds=torch.cat([prefix, embed(torch.tensor(tokens))])[None]).logits[0]
        targets = torch.tensor([*tokens, 2])
        arrays[f"loss {index}"] = functional.cross_entropy(logits[-len(targets) :], targets, reduction="sum")
        arrays[f"greedy {index}"] = llama.generate(
            inputs_embeds=prefix[None], max_new_tokens=len(prefix) - 1, do_sample=False, suppress_tokens=[1]
        )[0]
    np.savez(path, **{name: values.detach().numpy() for name, values in arrays.items()})


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


@torch.no_grad()
def main():
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        llamas = {name: write_llama(folder / name, settings) for name, settings in LLAMAS.items()}
        write_speechllm(folder / "speechllm.npz", write_encoder(folder / "encoder"), llamas["tied"])
        with tarfile.open(Path(__file__).with_name("fixtures.tar.xz"), "w:xz") as archive:
            archive.add(folder, ".", filter=without_owner)


if __name__ == "__main__":
    main()
