import itertools

import numpy as np
import pytest

from deep_speech.ctc.alignment import state_classes, viterbi


def collapsed(path, blank):
    return [label for label, _ in itertools.groupby(path) if label != blank]


@pytest.mark.parametrize("seed", range(40))
def test_viterbi_finds_the_path_that_brute_force_does(seed):
    random = np.random.default_rng(seed)
    frames, blank = random.integers(1, 7), seed % 3
    labels = random.choice([label for label in range(3) if label != blank], random.integers(0, 5)).tolist()
    log_probs = np.log(random.dirichlet(np.ones(3), frames))
    paths = [path for path in itertools.product(range(3), repeat=frames) if collapsed(path, blank) == labels]
    found = viterbi(log_probs, labels, blank)
    if paths:
        best = max(paths, key=lambda path: log_probs[range(frames), path].sum())
        assert tuple(state_classes(labels, blank)[found]) == best
    else:
        assert found is None


def test_a_label_that_the_model_rules_out_is_still_placed():
    log_probs = np.where(np.eye(3)[[2, 0, 2, 2]], 0, -np.inf)
    assert collapsed(state_classes([0, 1], 2)[viterbi(log_probs, [0, 1], 2)], 2) == [0, 1]
