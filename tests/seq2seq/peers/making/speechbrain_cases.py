"""One case for each architecture of SpeechBrain's LibriSpeech recipes."""

import copy
from typing import NamedTuple

import torch
from making.common import CLASSES, LOSS_SAMPLES, TRANSCRIPTS, randomize, teach_until_telling, write_results
from making.speechbrain_models import BayesSpeech, Crdnn, TransformerFamily, rnn_lm, transformer_lm
from speechbrain.decoders import scorer
from speechbrain.lobes.features import Fbank
from speechbrain.processing.features import InputNormalization
from speechbrain.utils.checkpoints import torch_save


class Case(NamedTuple):
    model: type
    arguments: tuple
    window: int = 400
    start_and_end: tuple = (1, 2)
    lm: object = None
    searches: object = None


def crdnn_1000_searches(model, lm):
    """Yields our changes to the recipe's search, and the peer's options."""
    scorers = [scorer.RNNLMScorer(lm, 1.25), scorer.CoverageScorer(CLASSES)]
    options = {"beam_size": 6, "temperature": 1.25, "max_attn_shift": 240}
    changes = ["beam_size=6"]
    yield changes, {**options, "scorer": scorer.ScorerBuilder({"rnnlm": 0.5, "coverage": 1.5}, scorers)}
    yield [*changes, "lm_weight=0", "coverage_weight=0"], options


def crdnn_5000_searches(model, lm):
    for window in (200, 12):
        scorers = scorer.ScorerBuilder(
            {"transformerlm": 0.8, "coverage": 1.5, "ctc": 0.4},
            [scorer.TransformerLMScorer(lm), scorer.CoverageScorer(CLASSES)],
            [scorer.CTCScorer(model.heads[0], 0, 2, window)],
        )
        yield (
            ["beam_size=5", f"ctc_window={window}"],
            {"beam_size": 5, "max_attn_shift": 300, "scorer": scorers},
        )


def transformer_searches(model, lm):
    scorers = scorer.ScorerBuilder(
        {"transformerlm": 0.6, "ctc": 0.4},
        [scorer.TransformerLMScorer(lm, 1.15), scorer.CTCScorer(model.heads[0], 0, 2)],
    )
    yield ["beam_size=6"], {"beam_size": 6, "temperature": 1.15, "scorer": scorers}


_SEARCHED = {"lm": transformer_lm, "searches": transformer_searches}
CASES = {
    "crdnn_1000": Case(Crdnn, ("LSTM", 2, False), 400, (0, 0), rnn_lm, crdnn_1000_searches),
    "crdnn_1000_sligru": Case(Crdnn, ("SLiGRU", 2, False), 400, (0, 0)),
    "crdnn_5000": Case(Crdnn, ("LSTM", 1, True), lm=transformer_lm, searches=crdnn_5000_searches),
    "transformer": Case(TransformerFamily, ("transformer", "regularMHA", 0.0), **_SEARCHED),
    "bayesspeech": Case(BayesSpeech, ("transformer", "regularMHA", 0.0)),
    "conformer_small": Case(TransformerFamily, ("conformer", "RelPosMHAXL", 0.0), **_SEARCHED),
    "conformer_large": Case(TransformerFamily, ("conformer", "RoPEMHA", 0.1), 512),
    "branchformer_large": Case(TransformerFamily, ("branchformer", "RelPosMHAXL", 0.1), 512),
    "hyperconformer_8m": Case(TransformerFamily, ("conformer", "hypermixing", 0.0)),
    "hyperbranchformer_13m": Case(TransformerFamily, ("branchformer", "hypermixing", 0.1)),
}

# The few lines of a published hyperparams.yaml that no weight's shape reveals.
HYPERPARAMS = """\
n_fft: {window}
bos_index: {start}
eos_index: {end}
compute_features: !new:speechbrain.lobes.features.Fbank
    n_fft: !ref <n_fft>
    win_length: {milliseconds}
"""
TRANSFORMER_HYPERPARAMS = """\
nhead: 2
activation: !name:torch.nn.GELU
Transformer: !new:speechbrain.lobes.models.transformer.TransformerASR.TransformerASR
    nhead: !ref <nhead>
    activation: !ref <activation>
    causal: False
"""
LM_HYPERPARAMS = """\
lm_model: !new:speechbrain.lobes.models.transformer.TransformerLM.TransformerLM
    nhead: 4
    activation: !name:torch.nn.GELU
    normalize_before: False
"""


@torch.no_grad()
def write_case(name, folder, waves, pieces):
    print(name, end=" ")
    case = CASES[name]
    model, lm = randomize(case.model(*case.arguments), 0), case.lm and randomize(case.lm(), 1)
    start, end = case.start_and_end
    bands = Fbank(n_fft=case.window, win_length=case.window // 16, n_mels=model.bands)
    normalizer = InputNormalization(norm_type="global")
    for wave in waves:
        normalizer(bands(wave), torch.ones(1))
    normalizer.eval()
    features = [normalizer(bands(wave), torch.ones(1)) for wave in waves]
    tokens = [pieces.encode(text) for text in TRANSCRIPTS]

    def losses():
        return (_loss(model, case, one, [ids]) for one, ids in zip(features, tokens, strict=True))

    def run_searches():
        return [
            {"changes": changes, "results": [_search(model, case, one, options) for one in features]}
            for changes, options in (case.searches(model, lm) if lm else ())
        ]

    searches = teach_until_telling(model, losses, run_searches)
    if case.lm is rnn_lm:
        # This limit changes the second utterance's result, and would leave the third with none at all.
        changes, options = next(case.searches(model, lm))
        results = [_search(model, case, one, options | {"max_attn_shift": 24}) for one in features[:2]]
        assert results != searches[0]["results"][:2] and all(result["ended"] for result in results)
        searches.append({"changes": [*changes, "attention_shift=24"], "results": results})
    if case.model is BayesSpeech:
        model.vary()
    outputs = []
    for one, ids in zip(features, tokens, strict=True):
        inputs = torch.tensor([[start, *ids]])
        outputs.append({"features": one, **_outputs(model, one, inputs)})
        if lm:
            outputs[-1]["lm"] = (lm(inputs)[0] if case.lm is rnn_lm else lm(inputs)).log_softmax(-1)
    cut = normalizer(bands(torch.cat([wave[:, :LOSS_SAMPLES] for wave in waves[1:]])), torch.ones(2))

    source = folder / "source"
    source.mkdir(parents=True)
    if case.model is BayesSpeech:  # which was published only as the output of a run
        torch_save(torch.nn.ModuleList([model[0], model[2], model[3]]), source / "model.ckpt")
        torch_save(model[1], source / "Transformer.ckpt")
    else:
        torch_save(model, source / "asr.ckpt")
    normalizer._save(source / "normalizer.ckpt")
    (source / "tokenizer.ckpt").write_bytes(pieces.serialized_model_proto())
    described = HYPERPARAMS.format(window=case.window, milliseconds=case.window // 16, start=start, end=end)
    described += TRANSFORMER_HYPERPARAMS * (case.model is not Crdnn)
    (source / "hyperparams.yaml").write_text(described + LM_HYPERPARAMS * (case.lm is transformer_lm))
    if lm:
        torch_save(lm, source / "lm.ckpt")
    training = model if case.model is BayesSpeech else copy.deepcopy(model).train()  # for BatchNorm
    loss = {"samples": LOSS_SAMPLES, "value": float(_loss(training, case, cut, tokens[1:]))}
    results = {"tokens": tokens, "loss": loss, "searches": searches}
    write_results(folder, {"recipe": name, "changes": model.changes, **results}, outputs)


def _outputs(model, features, inputs):
    memory, decoded = model(features, inputs)
    ctc, classifier = model.heads
    return {
        "memory": memory,
        "ctc": ctc(memory).log_softmax(-1),
        "decoder": classifier(decoded).log_softmax(-1),
    }


def _loss(model, case, features, tokens):
    def padded(rows):
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        return ids, torch.tensor([len(row) / ids.shape[1] for row in rows])

    start, end = case.start_and_end
    outputs = _outputs(model, features, padded([[start, *row] for row in tokens])[0])
    targets = padded([[*row, end] for row in tokens])
    ctc, attention = model.losses(outputs["ctc"], outputs["decoder"], padded(tokens), targets)
    assert ctc > 0
    return model.ctc_weight * ctc + (1 - model.ctc_weight) * attention


def _search(model, case, features, options):
    start, end = case.start_and_end
    memory, _ = model(features, torch.tensor([[1]]))
    searcher = model.searcher(
        bos_index=start, eos_index=end, min_decode_ratio=0, max_decode_ratio=1, **options
    )
    (tokens,), _, (score,), _ = searcher(memory, torch.ones(1))
    return {
        "tokens": tokens,
        "score": float(score),
        "ended": len(tokens) + 1 < memory.shape[1] and bool(score > -1e3),
    }
