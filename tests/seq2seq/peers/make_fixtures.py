"""Writes fixtures.tar.xz: tiny models that SpeechBrain and ESPnet saved, and what they computed.

Run it with the Python of benchmarks/requirements.txt. Each case is a folder with
  source/       the files as that toolkit publishes them
  case.json     our recipe, the changes that shrink it alike, and the peer's losses and searches
  outputs.npz   for each utterance, the peer's features, encoder output and log-probabilities
One archive holds them all, because their sinusoid tables and features repeat and so compress away.
"""

import io
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
from making import espnet_cases, speechbrain_cases
from making.common import synthetic_audio, train_pieces


def pack(folder, archive):
    """Without dates or owners."""
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            member.size = path.stat().st_size
            tar.addfile(member, io.BytesIO(path.read_bytes()))


def write_formats(folder):
    """Views, shared storage and every type of number, in both of PyTorch's file formats."""
    folder.mkdir()
    whole = torch.arange(24.0).reshape(2, 3, 4)
    content = {
        "whole": whole,
        "permuted": whole.permute(2, 0, 1),
        "part": whole[1, 1:, ::2],
        "repeated": whole[0, 0].expand(2, 4),
        "empty": whole[:0],
        "scalar": torch.tensor(7),
        "parameter": torch.nn.Parameter(whole[0]),
        **{name: (whole / 4).to(getattr(torch, name)) for name in ("float16", "bfloat16", "float64")},
        "count": 3,
    }
    torch.save(content, folder / "zip.pt")
    torch.save(content, folder / "stream.pt", _use_new_zipfile_serialization=False)


def main():
    torch.set_num_threads(1)
    audio, pieces = synthetic_audio(), train_pieces()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / "audio.npz", *audio)
        write_formats(folder / "formats")
        waves = [torch.from_numpy(samples / np.float32(32768))[None] for samples in audio]
        for peer in (speechbrain_cases, espnet_cases):
            for name in peer.CASES:
                peer.write_case(name, folder / name, waves, pieces)
        pack(folder, Path(__file__).with_name("fixtures.tar.xz"))


if __name__ == "__main__":
    main()
