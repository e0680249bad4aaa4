"""The time model: its mechanisms one by one, its promises, and its error on the recorded launches."""

import math
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numba import float32

from parlab import gpu, simt
from parlab.gpu import cuda, estimate, estimate_program, placeholder, to_host, xp
from parlab.gpu.timing import time_launch
from parlab.teaching import time_pictures
from parlab.teaching.budgets import within_time
from parlab.teaching.checker import Wrong
from parlab.timing import SimulatorTimed, measure

N = 2**25


@cuda.jit
def double(x):
    for i in range(cuda.grid(1), len(x), cuda.gridsize(1)):
        x[i] *= float32(2)


@cuda.jit
def double_in_a_while(x):
    i = cuda.grid(1)
    while i < len(x):
        x[i] *= float32(2)
        i += cuda.gridsize(1)


@cuda.jit
def count(keys, counts):
    cuda.atomic.add(counts, keys[cuda.grid(1)], 1)


@cuda.jit
def row_sums(starts, x, out):
    row = cuda.grid(1)
    for j in range(starts[row], starts[row + 1]):
        out[row] += x[j]


@pytest.mark.parametrize(
    ("blocks", "threads", "limit", "occupancy"),
    [(1056, 256, "memory", 1), (33, 256, "latency", 1 / 32), (N // 8, 8, "launch", 1 / 2)],
)
def test_the_launch_decides_the_limit(blocks, threads, limit, occupancy):
    e = estimate(double, blocks, threads, placeholder(N))
    assert (e.limit, e.occupancy, e.warnings) == (limit, occupancy, ())
    assert e.flops == pytest.approx(N, rel=0.02) and e.memory_bytes == pytest.approx(8 * N, rel=0.05)
    assert sum(sum(shares.values()) for shares in e.lines.values()) == pytest.approx(e.seconds)


def test_shared_memory_limits_occupancy():
    e = estimate(double, 10**4, 128, placeholder(N), shared_bytes=48 * 1024)
    assert (e.occupancy, e.occupancy_limit) == (0.25, "shared memory")


@pytest.mark.parametrize("kernel", [double, double_in_a_while])
def test_a_long_loop_over_gigabytes_is_extrapolated_in_little_memory(kernel):
    tracemalloc.start()
    e = estimate(kernel, 2, 64, placeholder(2**32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert e.complete and e.flops == pytest.approx(2**32, rel=0.001) and peak < 50e6


def test_arguments_are_left_as_they_were_and_the_answer_repeats():
    x = np.random.default_rng(0).random(10**5, np.float32)
    before, on_device = x.copy(), cuda.to_device(x)
    assert estimate(double, 40, 64, x) == estimate(double, 40, 64, on_device)
    assert time_launch(double, 40, 64, on_device).measured == gpu.on_gpu
    assert np.array_equal(x, before) and np.array_equal(to_host(on_device), before)


def test_atomics_queue_where_blocks_that_run_together_share_addresses():
    def seconds(keys):
        return estimate(count, 2**14, 256, keys.astype(np.int32), placeholder(2**12, np.int32)).seconds

    in_order = np.arange(2**22) // 2**10
    assert seconds(in_order) > 5 * seconds(np.random.default_rng(0).permutation(in_order))


def test_one_long_row_is_found_and_reported():
    lengths = np.where(np.arange(2**14) == 9001, 10**5, 4)
    e = estimate(row_sums, 2**7, 2**7, np.append(0, lengths.cumsum()), placeholder(2**18), placeholder(2**14))
    assert e.limit == "latency" and e.seconds > 1e-3 and "differ widely" in e.warnings[0]


def test_a_bug_is_reported_and_fails_a_budget():
    e = estimate(count, 100, 32, placeholder(3000, np.int32), placeholder(1, np.int32))
    assert "has a bug" in e.warnings[0]
    with pytest.raises(Wrong, match="cannot be timed"):
        within_time(e, 1.0)


@pytest.mark.slow
def test_an_endless_loop_gives_a_lower_bound():
    @cuda.jit
    def wait(x):
        while x[0] < 2:
            pass

    assert "lower bound" in estimate(wait, 1, 32, placeholder(1)).warnings[0]


def test_the_compiler_hoists_and_drops_what_it_can():
    def kernel_with(varying, used):
        @cuda.jit
        def kernel(x, n):
            i, total = cuda.grid(1), 0.0
            for k in range(n):
                total += math.exp(x[i] + k if varying else x[i])
            x[i] = total if used else 0

        return estimate(kernel, 2**12, 256, placeholder(2**20, np.float64), 100)

    assert kernel_with(True, True).seconds > 2 * kernel_with(False, True).seconds
    assert kernel_with(True, True).instruction_mix["float64"] > 0.6 and kernel_with(True, False).flops == 0


def test_a_program_is_the_sum_of_its_launches_and_later_ones_see_earlier_results():
    @cuda.jit
    def spread(keys):
        keys[cuda.grid(1)] = cuda.grid(1) % 4096

    def program(n):
        keys = xp.zeros(n, np.int32)
        spread[n // 256, 256](keys)
        count[n // 256, 256](keys, xp.zeros(4096, np.int32))

    timed = estimate_program(program, 2**23)
    assert [each.kernel for each in timed.launches] == ["spread", "count"]
    assert (
        timed.seconds < estimate(count, 2**15, 256, placeholder(2**23, np.int32), placeholder(1, np.int32)).seconds / 5
    )
    within_time(timed, timed.seconds)
    with pytest.raises(Wrong, match="Likely cause: try this"):
        within_time(timed, timed.seconds / 2, {timed.slowest.limit: "try this"})


def test_launches_work_again_after_a_program_fails():
    with pytest.raises(ZeroDivisionError):
        estimate_program(lambda: 1 / 0)
    x = xp.ones(4, np.float32)
    double[1, 4](x)
    assert to_host(x).tolist() == [2] * 4


def test_a_placeholder_cannot_be_launched_on():
    with pytest.raises(simt.LaunchError, match="x is a placeholder"):
        simt.trace(double, 1, 32, placeholder(32))
    assert placeholder((2, 3), np.int32, [1, 2]).allocate().tolist() == [[1, 2, 1], [2, 1, 2]]


def test_measure_says_when_it_timed_the_simulator():
    with pytest.warns(SimulatorTimed, match="estimate"):
        measure(lambda: simt.Launch(double, 1, 32, np.ones(32, np.float32)).run(), repeats=1)


def test_the_pictures_draw_the_estimates_own_figures():
    e = estimate(double, 1056, 256, placeholder(N))
    limits = time_pictures.limits(e)
    assert e.limit in limits.get_suptitle()
    widths = [bar.get_width() for bar in limits.axes[0].patches]
    assert np.array(widths) / max(widths) == pytest.approx([each / e.limits[e.limit] for each in e.limits.values()])
    point = time_pictures.roofline(e).axes[0].lines[-1].get_xydata()[0]
    assert point == pytest.approx([e.intensity, e.flops / e.seconds / 1e12])
    marked = [text.get_text() for text in time_pictures.time_by_line(e).axes[0].texts if text.get_weight() == "bold"]
    assert len(marked) == 1 and "*=" in marked[0] and "*=" in e.dearest_line.source


@pytest.mark.slow
def test_the_error_on_held_out_launches(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks/time_model")
    rows = list(__import__("error").compare("held_out", ""))
    del sys.modules["error"], sys.modules["held_out"]  # they hold large arrays
    factors = np.exp(np.abs(np.log([e.seconds / recorded for _, recorded, e, _ in rows])))
    assert np.median(factors) <= 1.25 and np.mean(factors <= 2) >= 0.93
