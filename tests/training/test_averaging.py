import numpy as np
import pytest

from deep_speech.training.averaging import KeptEpochs


@pytest.mark.parametrize("seed", range(4))
def test_the_mean_is_that_of_the_most_accurate_epochs_and_of_the_later_among_equals(tmp_path, seed):
    random = np.random.default_rng(seed)
    accuracies = random.integers(7, size=12) / 6
    kernels = random.standard_normal((12, 3, 2), np.float32)
    for step, accuracy in enumerate(accuracies):
        KeptEpochs(tmp_path, 4).offer(
            {"kernel": kernels[step], "scale": kernels[step, 0, 0, ...]}, step, accuracy
        )
        assert len(list(tmp_path.iterdir())) == min(step + 1, 4)
    best, kept = sorted(np.argsort(accuracies, kind="stable")[-4:]), KeptEpochs(tmp_path, 4)
    assert kept.steps() == best
    np.testing.assert_allclose(kept.mean()["kernel"], kernels[best].mean(0), atol=1e-6)
    assert (kept.mean()["scale"].shape, kept.mean()["scale"].dtype) == ((), np.float32)


def test_without_accuracies_the_last_are_kept_and_what_a_kill_leaves_is_ignored(tmp_path):
    for step in (9, 10, 11):
        KeptEpochs(tmp_path, 3).offer({"bias": np.full(1, step, np.float32)}, step, None)
    (tmp_path / ".step-12.safetensors.partial").write_bytes(b"half")
    kept = KeptEpochs(tmp_path, 2)  # as if killed before the displaced file was dropped
    assert (kept.steps(), kept.mean()["bias"]) == ([10, 11], 10.5)
    kept.forget_after(9)
    assert kept.steps() == [9]
