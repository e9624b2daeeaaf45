"""Times a training step of the same SpeechLLM, built from transformers and peft, on the CPU."""

import peft
import speechllm_workload as workload
import torch
import transformers
from ds2_workload import make_parser, report_step_time
from torch import nn
from torch.nn import functional


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="float32")
    options = parser.parse_args()

    torch.manual_seed(0)
    llm = transformers.AutoModelForCausalLM.from_pretrained(workload.LLM, dtype=options.precision)
    config, embed = llm.config, llm.get_input_embeddings()
    adapters = peft.LoraConfig(
        r=workload.RANK, lora_alpha=workload.ALPHA, target_modules=r".*(_proj|lm_head)"
    )
    llm, width = peft.get_peft_model(llm, adapters).train(), config.hidden_size
    projector = nn.Sequential(
        nn.Linear(workload.STACKED * workload.ENCODED, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    )
    markers = nn.Parameter(0.1 * torch.randn(1, 2, width))
    weights = [markers, *projector.parameters(), *(each for each in llm.parameters() if each.requires_grad)]
    optimizer = torch.optim.AdamW(weights, workload.LEARNING_RATE, weight_decay=0, fused=True)

    features, tokens = map(torch.from_numpy, workload.random_batch(options.batch, options.seconds))
    prompt = transformers.AutoTokenizer.from_pretrained(workload.LLM).encode(workload.PROMPT)
    text = torch.cat([torch.tensor([[*prompt, config.bos_token_id]]).expand(options.batch, -1), tokens], 1)
    targets = functional.pad(tokens, (0, 1), value=config.eos_token_id)

    def train_step() -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            audio = projector(features.reshape(options.batch, -1, workload.STACKED * workload.ENCODED))
            opening, closing = markers.expand(options.batch, -1, -1).split(1, dim=1)
            inputs = torch.cat([opening, audio, closing, embed(text)], dim=1).to(embed.weight.dtype)
            logits = llm(inputs_embeds=inputs, use_cache=False, logits_to_keep=targets.shape[1]).logits
        loss = functional.cross_entropy(logits.float().flatten(0, 1), targets.flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        return loss.item()

    report_step_time(train_step, options.steps, sum(each.numel() for each in weights), workload.PARAMETERS)


if __name__ == "__main__":
    main()
