"""Times a LoRA step of Whisper in transformers with peft: in bfloat16 where the processor has it."""

import peft
import torch
import transformers
import whisper_workload as whisper
from ds2_workload import make_parser, report_step_time

DENSE_LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
FRAMES = 3000


def main() -> None:
    options = make_parser(__doc__).parse_args()
    base = transformers.WhisperForConditionalGeneration.from_pretrained(whisper.MODEL)
    adapters = peft.LoraConfig(r=whisper.RANK, lora_alpha=whisper.RANK, target_modules=DENSE_LAYERS)
    model = peft.get_peft_model(base, adapters).train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-4, fused=True)

    features, tokens = map(torch.from_numpy, whisper.random_batch(options.batch, options.seconds))
    features = torch.nn.functional.pad(features.mT, (0, FRAMES - features.shape[1]), value=-1)
    ids = base.generation_config
    prefix = [ids.lang_to_id["<|en|>"], ids.task_to_id["transcribe"], ids.no_timestamps_token_id]
    labels = torch.tensor([[*prefix, *row, ids.eos_token_id] for row in tokens.tolist()])

    def train_step() -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = model(input_features=features, labels=labels, use_cache=False).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        return loss.item()

    report_step_time(train_step, options.steps, sum(map(torch.numel, trained)), whisper.PARAMETERS)


if __name__ == "__main__":
    main()
