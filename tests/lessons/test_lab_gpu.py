"""Lab 09a. The solution's own three answers are compared with their stored tiers by nbval."""

import inspect
from copy import deepcopy

import numpy as np
import pytest
from numba import float32

from course_kernels import from_lesson
from parlab import check, gpu
from parlab.gpu import cuda, to_host, xp
from parlab.lessons.lab_gpu import race
from parlab.teaching.checker import Wrong
from parlab.teaching.shared import kmeans
from recordings import lab_gpu as experiments
from recordings.kmeans_kernels import BY_TIER, add_up, add_up_privately, assign, assign_from_registers, move, program

POINTS = np.random.default_rng(0).random((300, 49), np.float32)
LABELS = np.arange(300, dtype=np.int32) % 16
ASSIGNING = POINTS, POINTS[:16].copy(), LABELS
ADDING = POINTS, LABELS, np.zeros((16, 49), np.float32), np.ones(16, np.int32)
CASES = {
    "l09a_assign": (assign, 2, 256, ASSIGNING),
    "l09a_add_up": (add_up, 2, 256, ADDING),
    "l09a_move": (move, 16, 49, (*ADDING[2:], POINTS[:16].copy())),
    "l09a_add_up_privately": (add_up_privately, 2, 256, ADDING),
    "l09a_add_up_columns": (add_up_privately, 2, 256, (np.asfortranarray(POINTS), *ADDING[1:])),
    "l09a_assign_from_registers": (assign_from_registers, 2, 256, (np.asfortranarray(POINTS), *ASSIGNING[1:])),
}


def arguments(name):
    return deepcopy(CASES[name][3])


def test_the_timed_kernels_are_those_of_the_solution():
    for kernel, *_ in CASES.values():
        in_the_lesson = from_lesson("09a")[kernel.py_func.__name__]
        assert inspect.getsource(kernel.py_func).strip() == inspect.getsource(in_the_lesson.py_func).strip()


def test_each_version_is_well_inside_its_tier():
    for tier, answer in BY_TIER.items():
        seconds = race.modelled(answer).seconds
        assert race.TIERS.tier(seconds / 1.5) == race.TIERS.tier(seconds * 1.5) == tier


def test_no_single_idea_reaches_the_top_tier():
    for answer in program(assign_from_registers, add_up), program(assign, add_up_privately, order="F"):
        assert race.modelled(answer).seconds > 1.5 * race.TIERS.excellent


@pytest.mark.parametrize("name", experiments.WITH_CUPY)
def test_the_array_versions_are_right(name):
    for problem in kmeans.problems():
        problem.verify(experiments.WITH_CUPY[name](*problem.case.values()))
    race.verify(experiments.WITH_CUPY[name](*race.job(2), 1))


def test_the_timed_job_is_verified():
    centres, labels = race.one_copy().expected
    for result in (centres + 0.1, labels), (centres, np.append(labels, 0 * labels)):
        with pytest.raises(Wrong, match="timed job is wrong"):
            race.verify(result)


@pytest.mark.filterwarnings("ignore:this timed the simulator")
def test_the_experiment_times_every_version(monkeypatch):
    few = kmeans.features()[:1000]
    monkeypatch.setattr(race, "one_copy", lambda: kmeans.Problem("a small job", few, few[:4], iterations=1))
    rows = experiments.time_versions(copies=1, iterations=1, repeats=1)
    assert [row["version"] for row in rows] == [*BY_TIER, *experiments.WITH_CUPY]
    assert all(row["kernel_seconds"] > 0 and row["modelled_seconds"] > 0 for row in rows[: len(BY_TIER)])


# Answers for tests/test_exercises.py to try


@cuda.jit
def add_without_atomics(points, labels, sums, counts):
    for i in range(cuda.grid(1), labels.size, cuda.gridsize(1)):
        for f in range(sums.shape[1]):
            sums[labels[i], f] += points[i, f]
        counts[labels[i]] += 1


@cuda.jit
def add_without_a_guard(points, labels, sums, counts):
    cuda.atomic.add(counts, labels[cuda.grid(1)], 1)


@cuda.jit
def add_without_a_loop(points, labels, sums, counts):
    i = cuda.grid(1)
    if i < labels.size:
        for f in range(sums.shape[1]):
            cuda.atomic.add(sums, (labels[i], f), points[i, f])
        cuda.atomic.add(counts, labels[i], 1)


def labels_by_numpy(points, centres, iterations):
    centres = xp.array(centres)
    for _ in range(iterations):
        labels = xp.asarray(np.square(points[:, None] - to_host(centres)).sum(axis=2).argmin(axis=1))
        sums, counts = xp.zeros_like(centres), xp.zeros(len(centres), np.int32)
        add_up[len(points) // 256 + 1, 256](xp.asarray(points), labels, sums, counts)
        move[centres.shape](sums, counts, centres)
    return to_host(centres), to_host(labels)


def sums_by_xp(points, centres, iterations):
    points, centres, labels = xp.asarray(points), xp.array(centres), xp.empty(len(points), np.int32)
    for _ in range(iterations):
        assign[len(points) // 256 + 1, 256](points, centres, labels)
        for k in np.unique(to_host(labels)).tolist():
            centres[k] = points[labels == k].mean(axis=0)
    return to_host(centres), to_host(labels)


def never_cleared(points, centres, iterations):
    points, centres, labels = cuda.to_device(points), cuda.to_device(centres), cuda.device_array(len(points), np.int32)
    sums, counts = xp.full(centres.shape, np.nan, np.float32), xp.zeros(len(centres), np.int32)
    assign[1, 256](points, centres, labels)
    add_up[1, 256](points, labels, sums, counts)
    move[centres.shape](sums, counts, centres)
    return to_host(centres), to_host(labels)


def in_place(points, centres, iterations):
    centres[:], labels = program(assign, add_up)(points, centres, iterations)
    return centres, labels


@cuda.jit
def squared_lengths(centres, lengths):
    k, total = cuda.threadIdx.x, float32(0)
    for f in range(centres.shape[1]):
        total += centres[k, f] ** 2
    lengths[k] = total


@cuda.jit
def assign_and_add(columns, centres, lengths, labels, table):
    i = cuda.grid(1)
    if i < labels.size:
        best, nearest = np.inf, -1
        for k in range(len(centres)):
            score = lengths[k]
            for f in range(len(columns)):
                score -= 2 * columns[f, i] * centres[k, f]
            if score < best:
                best, nearest = score, k
        labels[i] = nearest
        for f in range(len(columns)):
            cuda.atomic.add(table, (nearest, f), columns[f, i])
        cuda.atomic.add(table, (nearest, len(columns)), 1)


def fused_with_division_on_the_host(points, centres, iterations):
    columns, labels = cuda.to_device(np.ascontiguousarray(points.T)), cuda.device_array(len(points), np.int64)
    for _ in range(iterations):
        on_card, lengths = cuda.to_device(centres), cuda.device_array(len(centres), np.float32)
        table = cuda.to_device(np.zeros((len(centres), len(columns) + 1)))
        squared_lengths[1, len(centres)](on_card, lengths)
        assign_and_add[len(points) // 128 + 1, 128](columns, on_card, lengths, labels, table)
        sums, counts = np.hsplit(table.copy_to_host(), [-1])
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres).astype(np.float32)
    return centres, labels.copy_to_host()


def test_a_grid_that_stops_short_of_the_timed_job_is_refused():
    with pytest.raises(Wrong, match="reads only part"):
        race.modelled(program(assign, add_without_a_loop))


@pytest.mark.gpu
def test_a_card_adds_a_measured_time():
    answer = program(assign_from_registers, add_up_privately, order="F")
    answer.__name__ = "kmeans_on_gpu"
    verdict = check(answer)
    assert verdict.data["tier"] == "excellent"
    assert f"measured on {gpu.description}" in verdict.note


WRONG = {
    "kmeans_on_gpu": [
        (program(assign, add_without_atomics), "without an atomic"),
        (program(assign, add_without_a_guard), "beyond the last point"),
        (never_cleared, "do not start from 0"),
        (in_place, "overwrites `centres`"),
        (labels_by_numpy, "works out the distances"),
        (sums_by_xp, "adds up the points"),
    ]
}
RIGHT = {"kmeans_on_gpu": [fused_with_division_on_the_host]}
