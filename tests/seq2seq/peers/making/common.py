"""What the cases of both peers share: audio, text, random weights and the files of a case."""

import io
import json

import numpy as np
import sentencepiece
import torch

CLASSES = 40
SENTENCE = "THE QUICK BROWN FOX JUMPS OVER A LAZY DOG AND THEN IT'S TIME FOR TEA ON NO OTHER DAY"
# One for each utterance. They are short, so that CTC can align them at 64 ms a frame.
TRANSCRIPTS = ("A FOX", "THE DOG", "IT'S TEA")
LOSS_SAMPLES = 15_000  # the loss is of the last two utterances cut alike, since padding leaks in the peers


def synthetic_audio():
    """16-bit tones that change every 80 ms, over faint noise. The lengths are no multiples of a hop."""
    random = np.random.default_rng(0)
    utterances = []
    for samples in (11_111, 16_400, 21_903):
        steps = np.arange(samples) // 1280
        pitches, levels = random.uniform(100, 7000, (3, 20)), random.uniform(0, 0.2, (3, 20))
        tones = levels[:, steps] * np.sin(2 * np.pi * np.cumsum(pitches[:, steps], 1) / 16000)
        utterances.append((32767 * (tones.sum(0) + random.normal(0, 0.02, samples))).astype(np.int16))
    return utterances


def train_pieces():
    """A unigram model in capitals with SentencePiece's own special ids, as both peers' recipes train."""
    random, model = np.random.default_rng(0), io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(random.choice(SENTENCE.split(), 6)) for _ in range(200)]),
        model_writer=model,
        vocab_size=CLASSES,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


@torch.no_grad()
def randomize(module, seed):
    """Every weight, scale, bias and BatchNorm statistic."""
    generator = torch.Generator().manual_seed(seed)
    statistics = [(name, values) for name, values in module.named_buffers() if ".running_" in name]
    for name, values in [*module.named_parameters(), *statistics]:
        draws = torch.randn(values.shape, generator=generator)
        if name.endswith("running_var"):
            draws = 0.5 + draws.abs()
        elif name.endswith("weight") and (values.ndim == 1 or "norm" in name.split(".")[-2]):
            draws = 1 + 0.2 * draws
        elif values.ndim == 1 or name.endswith("bias"):
            draws = 0.2 * draws
        else:
            is_stacked = "_gen." in name  # HyperMixing keeps a matrix for each head
            draws = draws / (values.shape[-1] if is_stacked else values[0].numel()) ** 0.5
        values.copy_(_coarse(draws))
    return module.eval()


def teach_until_telling(model, losses, run_searches):
    """Random weights never end a sentence, or end it at once. A few steps of training mend that.

    They stop once every search takes several steps, ends by itself and depends on the audio, which is long
    before the model is sure of anything. `losses()` yields one for each utterance.
    """
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for steps in range(0, 200, 5):
        searches = run_searches()
        results = [result for search in searches for result in search["results"]]
        is_varied = all(len({str(one["tokens"]) for one in search["results"]}) > 1 for search in searches)
        if is_varied and all(len(result["tokens"]) >= 3 and result["ended"] for result in results):
            print(f"after {steps} steps:", [result["tokens"] for result in results])
            return searches
        for _ in range(5):
            with torch.enable_grad():
                optimizer.zero_grad()
                sum(losses()).backward()
            optimizer.step()
        for values in model.parameters():
            values.copy_(_coarse(values))
    raise RuntimeError("The searches never came to tell anything.")


def _coarse(values):
    """So that they compress."""
    return (128 * values).round() / 128


def write_results(folder, case, outputs):
    """`outputs` has, for each utterance, named tensors with a batch axis of one."""
    (folder / "case.json").write_text(json.dumps({**case, "transcripts": TRANSCRIPTS}, indent=1))
    arrays = {
        f"{name}_{index}": np.ascontiguousarray(values[0].numpy())
        for index, named in enumerate(outputs)
        for name, values in named.items()
    }
    np.savez(folder / "outputs.npz", **arrays)
