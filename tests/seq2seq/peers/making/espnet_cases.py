"""ESPnet's GigaSpeech models, tiny and without dropout, in the layout of a packed model."""

import copy

import numpy as np
import torch
from espnet.nets.batch_beam_search import BatchBeamSearch
from espnet.nets.scorers.ctc import CTCPrefixScorer
from espnet2.asr.ctc import CTC
from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
from espnet2.asr.encoder.conformer_encoder import ConformerEncoder
from espnet2.asr.encoder.e_branchformer_encoder import EBranchformerEncoder
from espnet2.asr.espnet_model import ESPnetASRModel
from espnet2.asr.frontend.default import DefaultFrontend
from espnet2.layers.global_mvn import GlobalMVN
from espnet2.lm.espnet_model import ESPnetLanguageModel
from espnet2.lm.seq_rnn_lm import SequentialRNNLM
from espnet2.utils.yaml_no_alias_safe_dump import yaml_no_alias_safe_dump
from making.common import CLASSES, LOSS_SAMPLES, TRANSCRIPTS, randomize, teach_until_telling, write_results

_NO_DROPOUT = {"dropout_rate": 0.0, "positional_dropout_rate": 0.0}
_ENCODER = {"output_size": 16, "attention_heads": 2, "linear_units": 24, "num_blocks": 2, **_NO_DROPOUT}
_ENCODER |= {"input_layer": "conv2d", "pos_enc_layer_type": "rel_pos"}
_CONFORMER = {**_ENCODER, "macaron_style": True, "use_cnn_module": True, "cnn_module_kernel": 7}
_CONFORMER |= {"selfattention_layer_type": "rel_selfattn", "activation_type": "swish"}
_E_BRANCHFORMER = {**_ENCODER, "rel_pos_type": "latest", "use_ffn": True, "macaron_ffn": True}
_E_BRANCHFORMER |= {"cgmlp_linear_units": 20, "cgmlp_conv_kernel": 7, "merge_conv_kernel": 7}

# The encoder, its settings and the LM weight of each search. A Conformer without rel_pos_type is legacy.
CASES = {
    "gigaspeech_conformer": ("conformer", {**_CONFORMER, "rel_pos_type": "latest"}, []),
    "gigaspeech_conformer_legacy": ("conformer", _CONFORMER, [0]),
    "gigaspeech_e_branchformer": ("e_branchformer", _E_BRANCHFORMER, [0, 0.3]),
}
_PIECES, _STATISTICS = "data/en_token_list/bpe_unigram40/bpe.model", "exp/asr_stats/train/feats_stats.npz"
_LM = {"nlayers": 2, "unit": 12}


@torch.no_grad()
def write_case(name, folder, waves, pieces):
    print(name, end=" ")
    encoder, encoder_conf, lm_weights = CASES[name]
    source = folder / "source"
    symbols = ["<blank>", "<unk>", *map(pieces.id_to_piece, range(3, CLASSES)), "<sos/eos>"]
    text = {"token_list": symbols, "token_type": "bpe", "bpemodel": _PIECES}
    config = {
        **text,
        "frontend": "default",
        "frontend_conf": {"n_fft": 512, "hop_length": 256, "fs": "16k"},
        "normalize": "global_mvn",
        "normalize_conf": {"stats_file": _STATISTICS},
        "encoder": encoder,
        "encoder_conf": encoder_conf,
        "decoder": "transformer",
        "decoder_conf": {"attention_heads": 2, "linear_units": 28, "num_blocks": 2, **_NO_DROPOUT},
        "model_conf": {"ctc_weight": 0.3, "lsm_weight": 0.1, "length_normalized_loss": False},
    }
    _made(source / _PIECES).write_bytes(pieces.serialized_model_proto())
    model = randomize(_build(config, waves, _made(source / _STATISTICS)), 0)
    lm = (
        randomize(ESPnetLanguageModel(SequentialRNNLM(CLASSES, **_LM), CLASSES), 1)
        if any(lm_weights)
        else None
    )
    tokens = [[symbols.index(piece) for piece in pieces.encode(line, out_type=str)] for line in TRANSCRIPTS]

    def losses():
        return (_loss(model, wave, [ids]) for wave, ids in zip(waves, tokens, strict=True))

    def run_searches():
        return [
            {
                "changes": ["beam_size=6", f"lm_weight={weight}"],
                "results": [_search(model, lm, weight, wave) for wave in waves],
            }
            for weight in lm_weights
        ]

    searches = teach_until_telling(model, losses, run_searches)
    _save(source / "exp/asr_train", config, model, "valid.acc.ave_10best.pth")
    if lm:
        _save(source / "exp/lm_train", {**text, "lm": "seq_rnn", "lm_conf": _LM}, lm, "20epoch.pth")
    case = {"recipe": name.removesuffix("_legacy"), "changes": [], "tokens": tokens, "searches": searches}
    outputs = [_outputs(model, lm, wave, ids) for wave, ids in zip(waves, tokens, strict=True)]
    cut = torch.cat([wave[:, :LOSS_SAMPLES] for wave in waves[1:]])
    loss = {"samples": LOSS_SAMPLES, "value": float(_loss(copy.deepcopy(model).train(), cut, tokens[1:]))}
    write_results(folder, {**case, "loss": loss}, outputs)


def _build(config, waves, statistics):
    frontend = DefaultFrontend(**config["frontend_conf"])
    frames = torch.cat([frontend(wave, _lengths(wave))[0][0] for wave in waves]).numpy()
    np.savez(statistics, count=len(frames), sum=frames.sum(0), sum_square=np.square(frames).sum(0))
    encoder = {"conformer": ConformerEncoder, "e_branchformer": EBranchformerEncoder}[config["encoder"]]
    return ESPnetASRModel(
        CLASSES,
        config["token_list"],
        frontend=frontend,
        normalize=GlobalMVN(statistics),
        encoder=encoder(80, **config["encoder_conf"]),
        decoder=TransformerDecoder(CLASSES, 16, **config["decoder_conf"]),
        ctc=CTC(CLASSES, 16),
        **dict.fromkeys(("specaug", "preencoder", "postencoder", "joint_network")),
        **config["model_conf"],
        report_cer=False,
        report_wer=False,
    )


def _outputs(model, lm, wave, tokens):
    inputs = torch.tensor([[model.sos, *tokens]])
    memory, frames = model.encode(wave, _lengths(wave))
    outputs = {
        "features": model.normalize(*model.frontend(wave, _lengths(wave)))[0],
        "memory": memory,
        "ctc": model.ctc.log_softmax(memory),
        "decoder": model.decoder(memory, frames, inputs, _lengths(inputs))[0].log_softmax(-1),
    }
    return outputs | ({"lm": lm.lm(inputs, None)[0].log_softmax(-1)} if lm else {})


def _loss(model, waves, tokens):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in tokens], True, -1)
    loss, parts, _ = model(waves, _lengths(waves), ids, (ids >= 0).sum(1))
    assert 0 < parts["loss_ctc"] < torch.inf
    return loss


def _search(model, lm, lm_weight, wave):
    search = BatchBeamSearch(
        scorers={"decoder": model.decoder, "ctc": CTCPrefixScorer(model.ctc, model.eos), "lm": lm and lm.lm},
        weights={"decoder": 0.8, "ctc": 0.2, "lm": lm_weight},
        beam_size=6,
        vocab_size=CLASSES,
        sos=model.sos,
        eos=model.eos,
        pre_beam_score_key="full",
    )
    memory = model.encode(wave, _lengths(wave))[0][0]
    best = search(memory)[0]
    tokens = best.yseq[1:-1].tolist()
    return {"tokens": tokens, "score": float(best.score), "ended": len(tokens) + 1 < len(memory)}


def _save(folder, config, module, name):
    _made(folder / "config.yaml").write_text(yaml_no_alias_safe_dump(config, indent=4, sort_keys=False))
    torch.save(module.state_dict(), folder / name)


def _lengths(rows):
    return torch.full((len(rows),), rows.shape[1])


def _made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
