import time
from itertools import islice

import numpy as np
import pytest

from parlab import images, network, recorded
from parlab.echo import echo
from parlab.lessons.data_echoing import training as _experiment
from parlab.lessons.data_echoing.pipeline import augment, batch, decode, held_out, read, unbatch
from parlab.lessons.data_echoing.timestamps import Timestamps
from parlab.lessons.data_echoing.training import PLACES, TARGET, Variant, count_to_target, time_steps


def test_a_pass_gives_training_images_once_each_with_their_labels():
    def key(image):
        return np.rint((image - image.min()) * 255).astype(np.uint8).tobytes()

    labels = {key(image): label for image, label in zip(*images.load())}
    seen = {key(image[1:-1, 1:-1]): label for image, label in decode(islice(read(), 156))}
    assert len(seen) == 156 * 64 and seen.items() <= labels.items()


def test_training_and_held_out_images_are_centred_alike():
    pixels, _ = next(batch(augment(decode(read()))))
    assert pixels.min() == held_out("test")[0].min()
    assert abs(held_out("test")[0].mean()) < 0.02


def test_augment_gives_the_nine_shifts():
    image = np.arange(900).reshape(30, 30)
    crops = [crop for crop, _ in augment([(image, 0)] * 200)]
    assert {crop.shape for crop in crops} == {(28, 28)}
    assert {crop[0, 0] for crop in crops} == set(image[:3, :3].flat)


def test_batching_loses_nothing():
    batches = list(batch((np.full((28, 28), i), i) for i in range(130)))
    assert [len(labels) for _, labels in batches] == [64, 64, 2]
    assert [(image[0, 0], label) for image, label in unbatch(batches)] == [(i, i) for i in range(130)]


def test_read_sleeps_once_for_each_file(monkeypatch):
    sleeps = []
    monkeypatch.setattr(time, "sleep", sleeps.append)
    list(islice(read(0.5), 3))
    assert sleeps == [0.5] * 3
    with pytest.raises(ValueError, match="delay"):
        read(-1)


def test_timestamps_tell_making_from_using(monkeypatch):
    clock = [0]
    monkeypatch.setattr("parlab.lessons.data_echoing.timestamps.perf_counter", lambda: clock[0])

    def slow():
        for item in "ab":
            clock[0] += 5
            yield item

    times = Timestamps()
    for _ in times.using(echo(times.making(slow()), 2)):
        clock[0] += 1
    assert times.made == [(0, 5), (7, 12)]
    assert times.used == [(5, 6), (6, 7), (12, 13), (13, 14)]
    assert (times.echoed, times.seconds) == ([False, True, False, True], 14)


@pytest.mark.parametrize(("place", "low", "high"), [(PLACES[0], 40, 63), (PLACES[1], 16, 16), (PLACES[2], 64, 64)])
def test_the_place_decides_how_many_images_in_a_batch_differ(place, low, high):
    variant = Variant(4, place)
    pixels, _ = next(variant.downstream(variant.upstream(0, 0), 0))
    assert low <= len({image.tobytes() for image in pixels}) <= high


def test_the_timed_run_repeats_the_counted_one():
    variant = Variant(4, PLACES[0], 256)
    run = count_to_target(variant, 0.2, 0, "test")
    assert run.reached and run.fresh == run.steps * 64 / 4 + 64  # the buffer holds echoes of one more file
    _, parameters = time_steps(variant, 0.2, 0, run.steps, 0)
    assert network.accuracy(parameters, *held_out("test")) == run.accuracy >= TARGET


def test_a_run_that_cannot_learn_misses(monkeypatch):
    assert not count_to_target(Variant(), 0, 0, "test", max_fresh=500).reached
    monkeypatch.setattr(_experiment, "MAX_STEPS", 20)
    assert not count_to_target(Variant(8), 0, 0, "test").reached


@pytest.mark.slow
def test_the_recorded_grid_matches_todays_code():
    variant = Variant(4, PLACES[0], 1024)
    [row] = recorded.load("echo_grid").where(tuned=True, **vars(variant))
    fresh = [count_to_target(variant, row["rate"], seed, "test").fresh for seed in range(5)]
    assert np.median(fresh) == pytest.approx(np.median(row["fresh"][:5]), rel=0.3)  # rounding differs between CPUs
