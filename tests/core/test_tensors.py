import numpy as np
import pytest

from deep_speech.core.errors import InputError
from deep_speech.core.tensors import lazy_tensors, write_tensors


def test_lazy_arrays_are_those_of_the_file_that_was_opened(tmp_path):
    write_tensors(tmp_path / "weights", {"kernel": np.arange(3.0)}, {"step": 1})
    arrays, notes = lazy_tensors(tmp_path / "weights")
    write_tensors(tmp_path / "weights", {"kernel": np.zeros(3)}, {"step": 2})
    assert (arrays["kernel"].tolist(), notes) == ([0, 1, 2], {"step": 1})


def test_a_file_that_is_cut_short_once_open_is_named(tmp_path):
    write_tensors(tmp_path / "weights", {"kernel": np.arange(3.0)})
    arrays, _ = lazy_tensors(tmp_path / "weights")
    (tmp_path / "weights").write_bytes(b"")
    with pytest.raises(InputError, match="weights cannot be read"):
        arrays["kernel"]
