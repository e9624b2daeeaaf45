"""Times a training step of SpeechBrain's recurrent or Transformer language model, on the CPU."""

import torch
from ds2_workload import report_step_time
from lm_workload import read_workload
from speechbrain.lobes.models.RNNLM import RNNLM
from speechbrain.lobes.models.transformer.TransformerLM import TransformerLM
from speechbrain.nnet import losses
from torch import nn
from torch.nn import functional


def main() -> None:
    options, workload, tokens = read_workload(__doc__)
    torch.manual_seed(0)
    if options.recipe == "rnn_lm":
        lm = RNNLM(workload.classes, dropout=0, rnn_neurons=2048)
    else:
        lm = TransformerLM(workload.classes, 768, 12, d_ffn=3072, dropout=0, activation=nn.GELU)
    inputs, targets = (functional.pad(torch.from_numpy(tokens), sides, value=1) for sides in ((1, 0), (0, 1)))
    optimizer = torch.optim.Adam(lm.parameters(), lr=1e-4, betas=(0.9, 0.98), eps=1e-9)

    def train_step() -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            logits = lm(inputs)
        loss = losses.nll_loss(logits.float().log_softmax(-1), targets, torch.ones(options.batch))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(lm.parameters(), 5)
        optimizer.step()
        return loss.item()

    # PyTorch's LSTM has two biases that are only ever added together.
    sizes = (weight.numel() for name, weight in lm.named_parameters() if "bias_hh" not in name)
    report_step_time(train_step, options.steps, sum(sizes), workload.parameters)


if __name__ == "__main__":
    main()
