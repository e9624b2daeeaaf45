import itertools

import numpy as np
import pytest

from deep_speech.audio.statistics import Statistics
from deep_speech.corpora.audit import audit
from deep_speech.corpora.manifest import read_manifests
from deep_speech.pipeline import loading, utterances
from deep_speech.pipeline.dataset import TrainingData
from deep_speech.pipeline.pieces import seconds_that_fit
from deep_speech.text.vocabulary import Vocabulary
from tests.support import demo_rows, small_recipe, write_rows

ROWS, STEPS_PER_EPOCH = 10, 3
STATISTICS = Statistics(np.full(12, -20, np.float32), np.full(12, 4, np.float32))
UNAUGMENTED = {
    "speeds": [],
    **dict.fromkeys(["time_stretch", "frequency_warp", "frequency_masks", "time_masks_per_second"], 0),
}
EVERYTHING = {
    "features": {"kind": "espnet_mel", "normalization": "global"},
    "batching": {"size": 2, "joined": 2},
    "augmentation": {
        "noise_snr": [0, 15],
        "speed_per": "batch",
        "band_drops": [1, 3],
        "chunk_drops": [1, 5],
        "time_warp_frames": 5,
        "mask_style": "espnet",
        "keep_clean": True,
    },
}


@pytest.fixture
def manifest(tmp_path):
    rows, _ = audit(read_manifests([write_rows(tmp_path / "train.tsv", demo_rows("train", ROWS))]))
    return rows.assign(text=rows["transcript"])


@pytest.fixture
def training_data(manifest):
    def build(replicas=1, piece_bytes=1e9, changes=()):
        usual = {"batching.size": 4, "augmentation.speeds": [0.9, 1, 1.1]}
        recipe = small_recipe("ds2_fast", {**usual, **dict(changes)})
        vocabulary, noise = Vocabulary.from_texts(manifest["text"].tolist()), manifest["path"].tolist()[:2]
        return TrainingData(manifest, vocabulary, recipe, replicas, piece_bytes, STATISTICS, noise)

    return build


def read_steps(data, first, count):
    """For each step, its utterances as (tokens, features) without their padding."""
    return [
        [
            (
                tuple(batch.tokens[row, : batch.token_lengths[row]].numpy()),
                batch.features[row, :length].numpy(),
            )
            for batches in step.rounds()
            for batch in batches
            for row, length in enumerate(batch.lengths)
            if length
        ]
        for step in itertools.islice(data.steps(first), count)
    ]


def assert_same(steps, expected, tolerance=0):
    for found, wanted in zip(itertools.chain(*steps), itertools.chain(*expected), strict=True):
        assert found[0] == wanted[0]
        np.testing.assert_allclose(found[1], wanted[1], atol=tolerance, rtol=0)


def test_each_epoch_holds_every_utterance_once_and_augments_it_anew(training_data):
    steps = read_steps(training_data(), 0, 2 * STEPS_PER_EPOCH)
    first, second = (list(itertools.chain(*steps[at : at + STEPS_PER_EPOCH])) for at in (0, STEPS_PER_EPOCH))
    assert len(first) == len(second) == ROWS
    assert dict(first).keys() == dict(second).keys()
    assert not any(np.array_equal(features, dict(second)[tokens]) for tokens, features in first)


def test_a_row_that_reads_again_is_no_longer_listed_as_unreadable(training_data):
    data = training_data()
    data.unreadable[3] = "it was away"
    read_steps(data, 0, STEPS_PER_EPOCH)
    assert not data.unreadable


@pytest.mark.parametrize("changes", [{}, EVERYTHING])
def test_a_later_start_gives_the_same_batches(training_data, changes):
    data = training_data(changes=changes)
    assert_same(read_steps(data, 4, 4), read_steps(training_data(changes=changes), 0, 8)[4:])


def test_a_later_start_reads_no_skipped_audio(training_data, monkeypatch):
    read, real_read = [], utterances.AudioSpans.read
    monkeypatch.setattr(
        utterances.AudioSpans, "read", lambda self, row: read.append(row) or real_read(self, row)
    )
    read_steps(training_data(), 3000, 1)
    assert 0 < len(read) <= 4 * 8  # one batch, and those loaded ahead


@pytest.mark.parametrize(
    ("share", "changes", "is_kept"),
    [
        (1.01, {}, True),
        (1.01, {"augmentation.mask_style": "espnet", "features.normalization": "global"}, True),
        (0.99, {}, False),
        (1.01, {"augmentation.chunk_drops": [0, 2]}, False),
    ],
)
def test_features_that_fit_are_computed_once_and_give_the_same_batches(
    training_data, manifest, monkeypatch, share, changes, is_kept
):
    def within(gigabytes):
        budget = {"augmentation.speeds": [], "run.kept_features_gigabytes": gigabytes}
        return training_data(changes=budget | changes)

    needed = manifest["duration"].sum() * 100 * 12 * 4 / 1e9
    data = within(share * needed)
    steps = read_steps(data, 0, 8)
    assert_same(steps, read_steps(within(0), 0, 8), tolerance=1e-4)
    assert_same(steps[4:], read_steps(within(share * needed), 4, 4))
    monkeypatch.setattr(utterances, "read_audio", lambda *_: utterances.NO_AUDIO)
    assert sum(map(len, read_steps(data, 0, STEPS_PER_EPOCH))) == (ROWS if is_kept else 0)


@pytest.mark.parametrize(("replicas", "piece_bytes", "rounds"), [(3, 1e9, 1), (1, 1, 4), (2, 1, 2)])
def test_splitting_a_batch_does_not_change_its_utterances(training_data, replicas, piece_bytes, rounds):
    split = training_data(replicas, piece_bytes)
    assert (split.rounds_at_most(), split.overflow() > 1) == (rounds, piece_bytes == 1)
    assert_same(read_steps(split, 0, 4), read_steps(training_data(), 0, 4), tolerance=1e-4)


@pytest.mark.parametrize("changes", [{}, EVERYTHING])
@pytest.mark.parametrize("rows_in_group", [1, 3])
def test_groups_of_rows_give_what_the_whole_piece_does(
    training_data, manifest, monkeypatch, changes, rows_in_group
):
    monkeypatch.setattr(loading, "SECONDS_IN_GROUP", 1000)
    whole = read_steps(training_data(changes=changes), 0, 4)
    monkeypatch.setattr(loading, "SECONDS_IN_GROUP", rows_in_group * manifest["duration"].min())
    assert_same(read_steps(training_data(changes=changes), 0, 4), whole, tolerance=1e-4)


def test_the_clean_copy_is_clean_and_is_counted(training_data, manifest):
    doubled = training_data(changes=EVERYTHING)
    plain = {"features": EVERYTHING["features"], "augmentation": UNAUGMENTED}
    (clean,), (both,) = read_steps(training_data(changes=plain), 0, 1), read_steps(doubled, 0, 1)
    assert_same([both[2:4], both[6:]], [clean], tolerance=1e-4)
    for (tokens, features), copy in zip(both[:2] + both[4:6], clean, strict=True):
        assert tokens == copy[0]
        assert np.abs(features[:20] - copy[1][:20]).max() > 0.1
    step, shortest = next(doubled.steps(0)), manifest.nsmallest(4, "duration")
    assert step.round_count == doubled.rounds_at_most() == 2
    assert step.audio_seconds == pytest.approx(2 * shortest["duration"].sum())
    assert step.mean_tokens == np.mean([len(tokens) for tokens, _ in both])
    fitting = [
        seconds_that_fit(small_recipe("ds2_fast", {"augmentation.keep_clean": keep}), 9, 1e9)
        for keep in (False, True)
    ]
    assert fitting[0] == pytest.approx(2 * fitting[1])


def test_the_whole_chain_is_the_same_however_a_step_is_split(training_data):
    split, whole = (
        [
            sorted(step, key=lambda row: (row[0], len(row[1]), row[1].sum()))
            for step in read_steps(training_data(*shape, changes=EVERYTHING), 0, 3)
        ]
        for shape in ((3, 1), (1, 1e9))
    )
    assert_same(split, whole, tolerance=1e-4)


@pytest.mark.parametrize(("style", "fill"), [("plain", 0), ("espnet", 5)])
def test_masks_come_before_normalisation_in_one_style_only(training_data, style, fill):
    masks = {"time_masks": 1, "time_mask_min_frames": 7, "time_mask_frames": 7, "ramp_steps": 0}
    augmentation = {**UNAUGMENTED, **masks, "mask_style": style}
    data = training_data(changes={"features": EVERYTHING["features"], "augmentation": augmentation})
    assert [(features == fill).all(axis=1).sum() for _, features in read_steps(data, 0, 1)[0]] == [7] * 4


@pytest.mark.parametrize("per", ["utterance", "batch"])
def test_a_stretch_per_batch_gives_its_utterances_one_tempo(training_data, per):
    def frames(stretch):
        augmentation = UNAUGMENTED | {"time_stretch": stretch, "stretch_per": per}
        steps = read_steps(training_data(changes={"augmentation": augmentation}), 0, 2)
        return np.array([[len(features) for _, features in step] for step in steps])

    plain = frames(0)
    tempos = frames(0.5) / plain  # [steps, utterances]
    rounding = 1 / plain.min()
    assert (np.ptp(tempos, axis=1).max() <= rounding) == (per == "batch")
    assert np.ptp(tempos[:, 0]) > rounding


def test_elements_are_samples_and_token_scores(training_data, manifest):
    classes = Vocabulary.from_texts(manifest["text"].tolist()).size
    third = manifest.sort_values("duration", kind="stable").iloc[2]
    elements = 3 * (round(third.duration * 16000) + len(third.text) * classes)
    plans = [training_data(changes={"batching.elements": budget}).plan for budget in (elements - 1, elements)]
    assert [len(plan.batches(0)[0]) for plan in plans] == [3, 4]
