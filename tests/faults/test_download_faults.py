"""`download`, against a server on the loopback interface that misbehaves."""

import io
import tarfile
from pathlib import Path

import pytest

from deep_speech.corpora import downloads, transfers
from deep_speech.corpora.manifest import read_manifests
from tests.mirror import build_mirror, serving, write_checksums, write_noise_split


@pytest.fixture
def mirror(command, tmp_path, monkeypatch):
    checksums = build_mirror(write_noise_split(tmp_path / "source"), tmp_path / "served")
    with serving(tmp_path / "served") as server:
        monkeypatch.setattr(downloads, "OPENSLR", server.url)  # no slip in a test may reach the real one
        monkeypatch.setattr(transfers, "RETRY_WAITS", (0, 0))
        flags = [f"--mirror={server.url}", f"--checksums={checksums}", "--data_dir=data", "--dev_only"]
        server.download = lambda: command("download", "--corpus=mini_librispeech", *flags)
        yield server


@pytest.mark.parametrize(("fault", "starts"), [("cut", [0, 5000]), ("corrupt", [0, 0])])
def test_a_cut_download_is_resumed_and_a_corrupt_one_fetched_again(mirror, fault, starts):
    mirror.faults = [(fault, 5000)]
    assert mirror.download()[0] == 0
    assert [start for _, start in mirror.gets] == starts
    paths = list(map(Path, read_manifests([Path("data/dev-clean-2.tsv")])["path"]))
    assert len(paths) == 2
    assert all(path.read_bytes() == next(Path("source").rglob(path.name)).read_bytes() for path in paths)


def test_an_archive_with_a_path_outside_its_folder_is_refused(mirror, tmp_path):
    with tarfile.open(mirror.root / "resources/31/dev-clean-2.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("LibriSpeech/dev-clean-2/../../../escaped"), io.BytesIO())
    write_checksums(mirror.root)
    status, _, errors = mirror.download()
    assert (status, "escaped" in errors) == (2, True)
    assert not [*tmp_path.rglob("escaped"), *tmp_path.rglob("*.tsv")]
