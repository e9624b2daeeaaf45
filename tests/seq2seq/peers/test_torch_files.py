import collections
import os
import pickle
import zipfile

import numpy as np
import pytest

from deep_speech.core.errors import InputError
from seq2seq.torch_files import read_torch

FORMATS = ["zip.pt", "stream.pt"]


def write_zip(path, pickled, numbers=b"", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("archive/data.pkl", pickled)
        archive.writestr("archive/data/0", numbers)
    return path


def one_tensor(offset, shape, strides, size=6):
    """The pickle of {"w": a view of `size` floats}."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI%d\ntQ" % size
    view = b"".join(pickle.dumps(part, 0).removesuffix(b".") for part in (offset, shape, strides))
    return b"(Vw\nctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"tRd."


@pytest.mark.parametrize("name", FORMATS)
def test_it_reads_what_pytorch_wrote(peers, name):
    whole = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    wanted = {
        "whole": whole,
        "permuted": whole.transpose(2, 0, 1),
        "part": whole[1, 1:, ::2],
        "repeated": np.stack([whole[0, 0]] * 2),
        "empty": whole[:0],
        "scalar": np.array(7),
        "parameter": whole[0],
        "float16": (whole / 4).astype(np.float16),
        "bfloat16": whole / 4,
        "float64": (whole / 4).astype(np.float64),
    }
    found = read_torch(peers / "formats" / name)
    assert found.keys() == wanted.keys()
    for key, values in wanted.items():
        np.testing.assert_array_equal(found[key], values, strict=True)


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_would_run_code_is_refused_and_does_nothing(tmp_path, protocol, zipped):
    mark, path = tmp_path / "ran", tmp_path / "asr.ckpt"
    for call in (Calls(os.mkdir, (str(mark),)), Calls(exec, (f"import os; os.mkdir({str(mark)!r})",))):
        pickled = pickle.dumps(collections.OrderedDict(w=call), protocol)
        write_zip(path, pickled) if zipped else path.write_bytes(pickled)
        with pytest.raises(InputError, match=r"asr\.ckpt asks for \w+\.(mkdir|exec), which is not a tensor"):
            read_torch(path)
        assert not mark.exists()
        pickle.loads(pickled)  # whereas an ordinary reader runs it
        mark.rmdir()


@pytest.mark.parametrize(
    "name",
    ["torch load", "torch.storage _load_from_bytes", "collections OrderedDict.fromkeys", "numpy ndarray"],
)
def test_names_near_the_allowed_ones_are_refused(tmp_path, name):
    pickled = b"\x80\x04c" + name.replace(" ", "\n").encode() + b"\n."
    with pytest.raises(InputError, match=f"asks for {name.replace(' ', '.')},"):
        read_torch(write_zip(tmp_path / "x", pickled))


def test_a_view_is_read_exactly_when_it_lies_within_its_storage(tmp_path):
    random, numbers, outcomes = np.random.default_rng(0), np.arange(6, dtype=np.float32), set()
    for _ in range(200):
        offset, *strides = random.integers(-1, 4, 3).tolist()
        shape = tuple(random.integers(1, 4, 2).tolist())
        places = offset + np.tensordot(strides, np.indices(shape), 1)
        path = write_zip(tmp_path / "x", one_tensor(offset, shape, tuple(strides)), numbers.tobytes())
        outcomes.add(fits := min(offset, *strides) >= 0 and places.max() < 6 and places.size <= 6)
        if fits:
            np.testing.assert_array_equal(read_torch(path)["w"], places)
        else:
            with pytest.raises(InputError, match="damaged"):
                read_torch(path)
    assert len(outcomes) == 2


@pytest.mark.parametrize(
    ("pickled", "reason"),
    [
        (one_tensor(0, (2**40,), (0,)), "beyond its storage"),
        (one_tensor(0, (7,), (1,), size=7), "24 bytes for 7 numbers"),
        (one_tensor(0, (2, 3), (1,)), "impossible"),
        (one_tensor(0.5, (2,), (1,)), "impossible"),
        (b"Nr\xff\xff\xff\x7f.", "more objects than it holds"),
        (pickle.dumps([1, 2]), "no dictionary"),
    ],
)
def test_false_claims_are_refused(tmp_path, pickled, reason):
    with pytest.raises(InputError, match=reason):
        read_torch(write_zip(tmp_path / "x", pickled, bytes(24)))


def test_an_archive_that_would_swell_is_refused(tmp_path):
    path = write_zip(tmp_path / "x", one_tensor(0, (1,), (1,), 10**5), bytes(4 * 10**5), zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="compressed"):
        read_torch(path)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_was_cut_short_is_refused(peers, tmp_path, name):
    content, path = (peers / "formats" / name).read_bytes(), tmp_path / name
    for size in range(0, len(content), 37):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="Fetch it again"):
            read_torch(path)


def test_a_pointer_of_git_lfs_is_explained(tmp_path):
    (path := tmp_path / "asr.ckpt").write_text("version https://git-lfs.github.com/spec/v1\nsize 5\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_torch(path)
