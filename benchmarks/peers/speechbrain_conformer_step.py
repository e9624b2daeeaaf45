"""Times a training step of SpeechBrain's small Conformer, on the CPU."""

import torch
from attention_workload import WORKLOADS
from ds2_workload import make_parser, report_step_time
from speechbrain.nnet import losses
from speechbrain_conformer import BLANK, END, START, make_conformer
from torch.nn import functional

WORKLOAD = WORKLOADS["conformer_small"]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()

    features, tokens = map(torch.from_numpy, WORKLOAD.random_batch(options.batch, options.seconds))
    inputs, targets = functional.pad(tokens, (1, 0), value=START), functional.pad(tokens, (0, 1), value=END)
    whole = torch.ones(options.batch)  # SpeechBrain's lengths are fractions of the longest
    model = make_conformer(features.shape[1])
    front_end, body, classifier, ctc_head = model
    weights = list(model.parameters())
    optimizer = torch.optim.Adam(weights, lr=1e-3, betas=(0.9, 0.98), eps=1e-9)

    def train_step() -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            memory, states = body(front_end(features), inputs, whole, pad_idx=BLANK)
            frames, steps = (part.float().log_softmax(-1) for part in (ctc_head(memory), classifier(states)))
        ctc = losses.ctc_loss(frames, tokens, whole, whole, blank_index=BLANK, reduction="batchmean")
        loss = 0.3 * ctc + 0.7 * losses.kldiv_loss(steps, targets, whole, reduction="batchmean")
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        return loss.item()

    parameters = sum(weight.numel() for weight in weights)
    report_step_time(train_step, options.steps, parameters, WORKLOAD.parameters)


if __name__ == "__main__":
    main()
