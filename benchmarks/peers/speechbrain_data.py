"""A manifest as a SpeechBrain dataset that spells in characters, and SpeechBrain's features."""

from collections.abc import Callable
from pathlib import Path

import torch
from pipeline_workload import read_utterances
from speechbrain.dataio.dataio import read_audio
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.lobes.features import Fbank
from speechbrain.processing.features import InputNormalization
from torch import Tensor

SYMBOLS = ["", "", "", *"abcdefghijklmnopqrstuvwxyz' "]  # after the blank, the start and the end


def make_dataset(manifest: Path) -> DynamicItemDataset:
    """From the shortest utterance to the longest. The audio is read each time."""
    dataset = DynamicItemDataset({row.path: row._asdict() for row in read_utterances(manifest)})
    dataset.add_dynamic_item(read_audio, takes="path", provides="audio")
    dataset.add_dynamic_item(
        lambda text: torch.tensor([SYMBOLS.index(symbol) for symbol in text]), takes="text", provides="tokens"
    )
    dataset.set_output_keys(["id", "audio", "text", "tokens"])
    return dataset


def make_features(bands: int) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """From audio [B, N] to normalised log-mel bands [B, T, F]. Lengths are shares of the longest."""
    filterbank, normalize = Fbank(n_mels=bands), InputNormalization(norm_type="sentence")
    return lambda audio, shares: (normalize(filterbank(audio), shares), shares)
