import numpy as np
import pytest

from deep_speech.audio.augment import distort, resize_cubic
from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Augmentation

ONES = np.ones((200, 40), np.float32)


def distorted(features, config, seed, step=0):
    random, batch_random = np.random.default_rng(seed), np.random.default_rng(0)
    return distort(features, len(features) / 100, step, config, random, batch_random)


def test_masks_are_whole_stripes_of_every_width_up_to_the_limit():
    config = Augmentation(
        frequency_masks=1, frequency_mask_bands=5, time_masks_per_second=0.5, time_mask_frames=9
    )
    widths = []
    for seed in range(200):
        masked = distorted(ONES, config, seed) == 0
        frames, bands = masked.all(axis=1), masked.all(axis=0)
        np.testing.assert_array_equal(masked, frames[:, None] | bands)
        widths.append((frames.sum(), bands.sum()))
    assert [set(axis) for axis in zip(*widths, strict=True)] == [set(range(10)), set(range(6))]
    assert ONES.all()


def test_masks_grow_over_the_ramp():
    config = Augmentation(frequency_masks=1, frequency_mask_bands=10, ramp_steps=99)
    widest = [
        max((distorted(ONES, config, seed, step)[0] == 0).sum() for seed in range(80))
        for step in (0, 49, 500)
    ]
    assert widest == [0, 5, 10]


@pytest.mark.parametrize("seed", range(5))
def test_stretch_and_warp_resample_their_axes(seed):
    frames, bands = np.indices((200, 40), np.float32)
    stretched = distorted(frames, Augmentation(time_stretch=0.2), seed)[:, 0]
    assert 160 <= len(stretched) <= 240
    np.testing.assert_allclose(stretched, np.linspace(0, 199, len(stretched)), atol=0.5)
    warped = distorted(bands, Augmentation(frequency_warp=0.1), seed)[0]
    assert 0 < abs(warped[1] - 1) <= 0.1
    np.testing.assert_allclose(warped, np.minimum(np.arange(40) * warped[1], 39), atol=1e-4)


@pytest.mark.parametrize(
    ("style", "widths", "last_start"),
    [("plain", {3, 4, 5}, 9), ("espnet", {3, 4, 5}, 9), ("speechbrain", {1, 2, 3, 4, 5}, 11)],
)
@pytest.mark.parametrize(
    ("axis", "keys"),
    [
        (1, {"time_masks": 1, "time_mask_min_frames": 3, "time_mask_frames": 5}),
        (0, {"frequency_masks": 1, "frequency_mask_min_bands": 3, "frequency_mask_bands": 5}),
    ],
)
def test_a_style_places_and_fills_its_masks(style, widths, last_start, axis, keys):
    features = np.arange(1, 145, dtype=np.float32).reshape(12, 12)
    fill, config = 72.5 if style == "speechbrain" else 0, Augmentation(mask_style=style, **keys)
    masks = [np.flatnonzero((distorted(features, config, seed) == fill).all(axis)) for seed in range(300)]
    assert set(map(len, masks)) == widths
    assert {mask[0] for mask in masks} == set(range(last_start + 1))
    assert all(len(mask) >= 3 or mask[-1] == 11 for mask in masks)


def test_nothing_happens_before_the_start_step():
    config = Augmentation(time_stretch=0.3, time_masks=9, time_mask_frames=9, spectrogram_start_step=8)
    np.testing.assert_array_equal(distorted(ONES, config, 0, step=7), ONES)
    assert not distorted(ONES, config, 0, step=8).all()


@pytest.mark.parametrize("keeps_ends", [True, False])
@pytest.mark.parametrize(("old", "new"), [(9, 14), (9, 4), (9, 9), (1, 3), (5, 1)])
def test_resizing_equals_cubic_convolution(old, new, keeps_ends):
    def kernel(x):
        return 1.25 * x**3 - 2.25 * x**2 + 1 if x <= 1 else -0.75 * x**3 + 3.75 * x**2 - 6 * x + 3

    features = np.random.default_rng(0).standard_normal((old, 3), np.float32)
    places = [
        t * (old - 1) / max(new - 1, 1) if keeps_ends else (t + 0.5) * old / new - 0.5 for t in range(new)
    ]
    expected = [
        sum(kernel(abs(k - x)) * features[np.clip(k, 0, old - 1)] for k in range(-3, 12) if abs(k - x) < 2)
        for x in places
    ]
    np.testing.assert_allclose(resize_cubic(features, new, keeps_ends), expected, atol=1e-5)


def test_time_warp_moves_one_frame_within_its_reach_and_spares_short_utterances():
    config = Augmentation(time_warp_frames=5)
    features = np.random.default_rng(0).standard_normal((11, 2), np.float32)  # only frame 5 can be the centre
    warps = {
        to: np.concatenate([resize_cubic(features[:5], to, True), resize_cubic(features[5:], 11 - to, True)])
        for to in range(1, 11)
    }
    found = {distorted(features, config, seed).tobytes() for seed in range(100)}
    assert found == {warp.tobytes() for warp in warps.values()}
    np.testing.assert_array_equal(distorted(features[:10], config, 0), features[:10])


@pytest.mark.parametrize(("style", "blurred"), [("speechbrain", True), ("espnet", False)])
def test_only_a_warp_that_comes_last_blurs_the_masks(style, blurred):
    features = np.tile(np.float32([-1, 1]), (60, 1))
    config = Augmentation(time_warp_frames=5, time_masks=2, time_mask_frames=9, mask_style=style)
    values = np.concatenate([distorted(features, config, seed) for seed in range(5)])
    assert (np.abs(values - values.round()).max() > 0.01) == blurred


@pytest.mark.parametrize(
    "keys", [{"noise_snr": (9, 3)}, {"chunk_drops": (2, 1)}, {"time_mask_min_frames": 1}]
)
def test_a_range_that_runs_backwards_is_refused(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        Augmentation(**keys)
