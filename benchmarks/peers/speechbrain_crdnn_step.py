"""Times a training step of SpeechBrain's CRDNN with its attention decoder, on the CPU."""

import torch
from attention_workload import WORKLOADS
from ds2_workload import make_parser, report_step_time
from speechbrain.lobes.models.CRDNN import CRDNN
from speechbrain.nnet import RNN, losses
from torch import nn
from torch.nn import functional

WORKLOAD = WORKLOADS["crdnn_1000"]
WIDTH, SIZE, EMBEDDING, DROPOUT = 512, 1024, 128, 0.15


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--precision", choices=["bfloat16", "float32"], default="bfloat16")
    options = parser.parse_args()

    torch.manual_seed(0)
    features, tokens = map(torch.from_numpy, WORKLOAD.random_batch(options.batch, options.seconds))
    whole = torch.ones(options.batch)  # SpeechBrain's lengths are fractions of the longest
    encoder = CRDNN(
        input_size=WORKLOAD.bands,
        dropout=DROPOUT,
        time_pooling=True,
        time_pooling_size=4,
        rnn_class=RNN.LSTM,
        rnn_neurons=SIZE,
        rnn_re_init=True,
        dnn_neurons=WIDTH,
    )
    decoder = RNN.AttentionalRNNDecoder(
        "gru", "location", SIZE, SIZE, 1, WIDTH, EMBEDDING, channels=10, kernel_size=100, dropout=DROPOUT
    )
    embedding = nn.Embedding(WORKLOAD.classes, EMBEDDING)
    ctc_head, output = nn.Linear(WIDTH, WORKLOAD.classes), nn.Linear(SIZE, WORKLOAD.classes)
    weights = list(nn.ModuleList([encoder, decoder, embedding, ctc_head, output]).parameters())
    optimizer = torch.optim.Adadelta(weights, lr=1, rho=0.95, eps=1e-8)

    def train_step() -> float:
        with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bfloat16"):
            memory = encoder(features)
            states, _ = decoder(embedding(functional.pad(tokens, (1, 0))), memory, whole)
            frames, steps = (logits.float().log_softmax(-1) for logits in (ctc_head(memory), output(states)))
        ctc = losses.ctc_loss(frames, tokens, whole, whole, blank_index=0)
        loss = (ctc + losses.nll_loss(steps, functional.pad(tokens, (0, 1)), whole, label_smoothing=0.1)) / 2
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        return loss.item()

    report_step_time(
        train_step, options.steps, sum(weight.numel() for weight in weights), WORKLOAD.parameters
    )


if __name__ == "__main__":
    main()
