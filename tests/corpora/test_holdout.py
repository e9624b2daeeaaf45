import random

import pytest

from deep_speech.core.errors import InputError
from deep_speech.corpora import holdout
from deep_speech.corpora.manifest import make_manifest


def hold_out(manifest, seed):
    is_held, sentence = holdout.hold_out(manifest, seed)
    return manifest[~is_held], manifest[is_held], sentence


def corpus(speakers, recordings, seconds=10, folder="/corpus"):
    rng = random.Random(0)
    return make_manifest(
        {
            "id": f"{recording}-{segment}",
            "path": f"{folder}/{recording}.wav",
            "transcript": "hi",
            "duration": seconds * rng.uniform(0.5, 1.5),
            "speaker": f"s{recording % speakers}" if speakers else "",
        }
        for recording in range(recordings)
        for segment in range(3)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("speakers", "column"), [(40, "speaker"), (3, "path"), (0, "path")])
def test_a_tenth_is_held_out_in_whole_groups(speakers, column, seed):
    manifest = corpus(speakers, 200)
    train, dev, sentence = hold_out(manifest, seed)
    assert sorted([*train["id"], *dev["id"]]) == sorted(manifest["id"])
    assert set(train[column]).isdisjoint(dev[column])
    assert dev["duration"].sum() / manifest["duration"].sum() == pytest.approx(0.1, abs=0.02)
    assert ("speakers" if column == "speaker" else "recordings") in sentence


@pytest.mark.parametrize("speakers", [0, 40])
def test_only_the_seed_changes_the_split(speakers):
    def dev_ids(manifest, seed):
        return set(hold_out(manifest, seed)[1]["id"])

    moved = corpus(speakers, 200, folder="/moved").sample(frac=1, random_state=0, ignore_index=True)
    assert dev_ids(corpus(speakers, 200), 1) == dev_ids(moved, 1) != dev_ids(moved, 2)


def test_large_corpora_give_up_five_hours():
    _, dev, _ = hold_out(corpus(500, 1000, seconds=300), 1)
    assert dev["duration"].sum() / 3600 == pytest.approx(5, abs=0.3)


def test_two_recordings_are_the_least():
    assert [len(part) for part in hold_out(corpus(0, 2), 1)[:2]] == [3, 3]
    with pytest.raises(InputError, match="--eval_data_dir"):
        hold_out(corpus(0, 1), 1)


@pytest.mark.parametrize("speakers", [0, 12])
def test_rows_without_a_duration_are_as_if_absent(speakers):
    manifest = corpus(speakers, 40)
    manifest.loc[[0, 1, 2, 3, 30], "duration"] = float("nan")
    usable = manifest.dropna(subset="duration").reset_index(drop=True)
    for seed in range(5):
        (_, dev, sentence), (_, wanted, same) = hold_out(manifest, seed), hold_out(usable, seed)
        assert (dev["id"].tolist(), sentence) == (wanted["id"].tolist(), same)
